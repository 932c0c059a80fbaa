"""A table of text, for a terminal, Markdown or a spreadsheet. Text stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from pcvae.terminal import printable

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>&~|#$]|(?<![^\W_])_|_(?![^\W_])|^[-+]")
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: bool = True  # right-aligns every column but the first

    def transposed(self) -> "Table":
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table(header, rows, self.numeric)

    def markdown(self) -> str:
        rule = ["---", *["---:" if self.numeric else "---"] * (len(self.header) - 1)]
        header, *rows = ([literal(cell) for cell in row] for row in (self.header, *self.rows))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))

    def __rich__(self) -> RichTable:
        table = RichTable(
            box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1)
        )
        for index, name in enumerate(self.header):
            justify: Any = "right" if index and self.numeric else "left"
            table.add_column(Text(printable(name)), justify=justify, overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        return table


def literal(text: str) -> str:
    """One line of Markdown that renders as `text`."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(" ".join(text.split())))


def csv_bytes(rows: Iterable[Sequence[Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return "'" * value.lstrip().startswith(_FORMULA_STARTS) + printable(value)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue().encode()
