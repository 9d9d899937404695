"""Showing results: as text in a terminal, and as HTML in Jupyter."""

import sys
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from html import escape

SPELLED = {"μ": "mu", "σ²": "var", "x̂": "x_hat", "ε": "eps", "γ": "gamma", "β": "beta"}
SPELLED |= {"²": "^2", "√": "sqrt", "−": "-", "·": "*"}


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
        spell = for_console("".join([*map("".join, rows), self.note]))
        rows = [[spell(cell) for cell in row] for row in rows]
        widths = [max(map(_width, column)) for column in zip(*rows)]
        rows.insert(1, ["-" * width for width in widths])

        def padded(column: int, cell: str) -> str:
            gap = " " * (widths[column] - _width(cell))
            return cell + gap if column < self.left else gap + cell

        lines = ["  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows]
        return "\n".join([*lines, spell(self.note)]).rstrip()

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
        note = f'<p style="white-space:pre-wrap">{escape(self.note)}</p>'
        return as_html(table + note if self.note else table)


def as_html(markup: str) -> str:
    """Jupyter would read a name between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def printable(name: str) -> str:
    """Line breaks and terminal codes in a name are spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def for_console(text: str) -> Callable[[str], str]:
    """What makes the parts of a text printable. A pipe on Windows lacks most of Unicode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"

    def escaped(part: str) -> str:
        return part.encode(encoding, "backslashreplace").decode(encoding)

    def spelled(part: str) -> str:
        for symbol, letters in SPELLED.items():
            part = part.replace(symbol, letters)
        return escaped(part)

    return str if escaped(text) == text else spelled


def _width(text: str) -> int:
    """The hat of x̂ is a character that takes no room."""
    return sum(not unicodedata.combining(c) for c in text)
