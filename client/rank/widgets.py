"""A line of the ranking grid."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Static

from client.chat.widgets.text import plain
from client.rank.sheet import CRITERIA


class Line(HorizontalGroup):
    """A text, and a cell under each criterion."""

    def compose(self) -> ComposeResult:
        yield Static(classes="text")
        for _ in CRITERIA:
            yield Static(classes="cell")

    def show(self, text: str, cells: Sequence[str], cursor: int | None) -> None:
        self.set_class(cursor is not None, "current")
        self.query_one(".text", Static).update(plain(text))
        for column, cell in enumerate(self.query(".cell").results(Static)):
            here = column == cursor
            cell.set_class(here, "cursor")
            cell.update(plain(f"[{cells[column]}]" if here else cells[column]))
