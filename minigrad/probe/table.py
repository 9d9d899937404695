"""Showing results: as text in a terminal, and as HTML in Jupyter."""

from collections.abc import Mapping, Sequence
from html import escape


class Html(str):
    """A cell that is markup already. Any other cell is text."""


class Table:
    """Rows of text under a header. The first `left` columns align left, and numbers right."""

    def __init__(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int, note: str = ""
    ) -> None:
        self.header, self.rows, self.left, self.note = header, rows, left, note

    @staticmethod
    def of(records: Sequence[Mapping[str, str]]) -> "Table":
        """From rows given as column -> text, all aligned left."""
        header = list(dict.fromkeys(column for record in records for column in record))
        rows = [[record.get(column, "") for column in header] for record in records]
        return Table(header, rows, len(header))

    def __repr__(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        rows.insert(1, ["-" * width for width in widths])
        formats = [f"{'<' if i < self.left else '>'}{width}" for i, width in enumerate(widths)]
        lines = ["  ".join(map(format, row, formats)).rstrip() for row in rows]
        return "\n".join([*lines, self.note]).rstrip()

    def _repr_html_(self) -> str:
        def line(tag: str, row: Sequence[str]) -> str:
            cells = (
                f'<{tag} style="text-align:{"left" if i < self.left else "right"};'
                f'white-space:pre-wrap">{_markup(cell)}</{tag}>'
                for i, cell in enumerate(row)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line("td", row) for row in self.rows)
        table = f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
        return as_html(f"{table}<p>{escape(self.note)}</p>" if self.note else table)


def _markup(cell: str) -> str:
    return cell if isinstance(cell, Html) else escape(printable(cell))


def as_html(markup: str) -> str:
    """Jupyter would read a name between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def printable(name: str) -> str:
    """Line breaks and terminal codes in a name are spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)
