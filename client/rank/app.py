"""The ranking screen. It never learns which system said what."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content
from textual.widgets import Footer, Static

from client.chat.themes import remembered_theme
from client.chat.widgets.text import plain
from client.rank.store import CRITERIA, Ratings
from data_prep.errors import PcvaeError

_NAMES = list(CRITERIA)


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


class RankApp(App[None]):
    TITLE = "pcvae rank"
    CSS_PATH = "rank.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "confirm", "Next"),
        Binding("backspace", "erase", "Erase"),
        Binding("p", "turn(-1)", "Previous"),
        Binding("s", "turn(1)", "Skip"),
        Binding("q,ctrl+c", "quit", "Quit"),
        Binding("up", "move(-1, 0)", show=False),
        Binding("down", "move(1, 0)", show=False),
        Binding("left,shift+tab", "move(0, -1)", show=False, priority=True),
        Binding("right,tab", "move(0, 1)", show=False, priority=True),
        Binding("pageup", "read(-1)", show=False),
        Binding("pagedown", "read(1)", show=False),
    ]

    def __init__(self, ratings: Ratings) -> None:
        super().__init__()
        self.ratings, self.sheet = ratings, ratings.sheet
        self.theme = remembered_theme(self.available_themes) or self.theme
        self.item = self.row = self.column = 0

    @property
    def replies(self) -> list[str]:
        return self.sheet.shown(self.item, self.ratings.rater)

    def compose(self) -> ComposeResult:
        yield Static(id="progress")
        with VerticalScroll(id="conversation", can_focus=False):
            yield Static(id="turns")
        yield Line(id="heading")
        with VerticalScroll(id="replies", can_focus=False):
            for _ in self.sheet.systems:
                yield Line()
        yield Static(id="question")
        yield Static(id="hint")
        yield Footer()

    def on_mount(self) -> None:
        self._open(next(iter(self._unfinished()), 0))

    def on_key(self, event: events.Key) -> None:
        if event.key not in set("123456789"):
            return
        if int(event.key) > len(self.replies):
            self._show(f"Give a rank from 1 to {len(self.replies)}.")
        elif self._give(int(event.key)):
            self._step(1)
            self._show()

    def action_erase(self) -> None:
        if not self._mark(self.row, self.column):
            self._step(-1)
        if self._give(0):
            self._show()

    def action_move(self, rows: int, columns: int) -> None:
        self.row = (self.row + rows) % len(self.replies)
        self.column = (self.column + columns) % len(_NAMES)
        self._show()

    def action_turn(self, step: int) -> None:
        self._open((self.item + step) % len(self.sheet.items))

    def action_read(self, direction: int) -> None:
        pane = self.query_one("#conversation")
        pane.scroll_relative(y=direction * max(1, pane.size.height - 1), animate=False)

    def action_confirm(self) -> None:
        if gaps := self._gaps():
            self.column, self.row = gaps[0]
            self._show("This reply still needs a rank.")
        elif left := self._unfinished():
            self._open(next((item for item in left if item > self.item), left[0]))
        else:
            self.exit()

    def _open(self, item: int) -> None:
        self.item = item
        self.column, self.row = next(iter(self._gaps()), (0, 0))
        *earlier, last = self.sheet.items[item].context or [""]
        turns = [*(plain(f"– {turn}", "dim") for turn in earlier), plain(f"– {last}", "bold")]
        self.query_one("#turns", Static).update(Content("\n").join(turns))
        self.query_one("#conversation").scroll_end(animate=False)
        self._show()

    def _show(self, warning: str = "") -> None:
        total, done = len(self.sheet.items), len(self.ratings.finished())
        progress = f"Context {self.item + 1} of {total} · {done} finished · {self.ratings.rater}"
        self.query_one("#progress", Static).update(plain(progress))
        self.query_one("#heading", Line).show("Reply", [name.title() for name in _NAMES], None)
        replies = self.replies
        for row, line in enumerate(self.query("#replies Line").results(Line)):
            line.display = row < len(replies)
            if line.display:
                marks = [str(self._mark(row, column) or "·") for column in range(len(_NAMES))]
                line.show(replies[row], marks, self.column if row == self.row else None)
            if row == self.row:
                line.scroll_visible(animate=False)
        name = _NAMES[self.column]
        self.query_one("#question", Static).update(f"{name.title()}: {CRITERIA[name]}")
        hint = self.query_one("#hint", Static)
        hint.set_class(bool(warning), "warning")
        hint.update(plain(warning or self._hint()))

    def _hint(self) -> str:
        if self._gaps():
            return f"Type 1 (best) to {len(self.replies)}. Ties are allowed, and arrows move."
        if self._unfinished():
            return "Saved. Press Enter for the next context."
        return "Every context is ranked and saved. Press Enter to leave."

    def _give(self, mark: int) -> bool:
        try:
            self.ratings.give(self.item, _NAMES[self.column], self.replies[self.row], mark)
        except PcvaeError as error:
            self._show(f"Not saved. {error}")
            return False
        return True

    def _step(self, step: int) -> None:
        """Down a column, then on to the next; it stops at both ends."""
        rows = len(self.replies)
        place = min(max(0, self.column * rows + self.row + step), len(_NAMES) * rows - 1)
        self.column, self.row = divmod(place, rows)

    def _mark(self, row: int, column: int) -> int:
        return self.ratings.mark(self.item, _NAMES[column], self.replies[row])

    def _gaps(self) -> list[tuple[int, int]]:
        rows, columns = range(len(self.replies)), range(len(_NAMES))
        return [(column, row) for column in columns for row in rows if not self._mark(row, column)]

    def _unfinished(self) -> list[int]:
        return sorted(set(range(len(self.sheet.items))) - set(self.ratings.finished()))
