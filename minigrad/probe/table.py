"""Showing results: as text in a terminal, and as HTML in Jupyter."""

from collections.abc import Mapping, Sequence
from html import escape


class Table:
    """Rows of text under a header. The first `left` columns align left, and numbers right."""

    def __init__(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int, note: str = ""
    ) -> None:
        self.header, self.rows, self.left, self.note = header, rows, left, note

    @staticmethod
    def of(records: Sequence[Mapping[str, str]]) -> "Table":
        """From rows given as column -> text, all aligned left."""
        header = list(records[0])
        return Table(header, [[record[name] for name in header] for record in records], len(header))

    def __repr__(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        rows.insert(1, ["-" * width for width in widths])
        formats = [f"{'<' if i < self.left else '>'}{width}" for i, width in enumerate(widths)]
        lines = ["  ".join(map(format, row, formats)).rstrip() for row in rows]
        return "\n".join([*lines, self.note]).rstrip()

    def _repr_html_(self, cells_are_html: bool = False) -> str:
        def line(tag: str, row: Sequence[str]) -> str:
            texts = row if cells_are_html else [escape(printable(cell)) for cell in row]
            cells = (
                f'<{tag} style="text-align:{"left" if i < self.left else "right"};'
                f'white-space:pre-wrap">{text}</{tag}>'
                for i, text in enumerate(texts)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line("td", row) for row in self.rows)
        table = f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
        return as_html(f"{table}<p>{escape(self.note)}</p>" if self.note else table)


def as_html(markup: str) -> str:
    """Jupyter would read a name between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def printable(name: str) -> str:
    """Line breaks and terminal codes in a name are spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)
