"""What the dialogs share, and the two that ask one question."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from client.chat.store import TITLE_LENGTH
from client.chat.widgets.text import plain
from pcvae.terminal import printable

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def frame(self, title: str, keys: str, *children: Widget) -> Vertical:
        frame = Vertical(*children, classes="frame")
        frame.border_title, frame.border_subtitle = plain(title), keys
        return frame


class Line(Input):
    """An input in which pasted escape codes become text."""

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(printable(text[: self.max_length]).replace("\t", " "), start, end)


class ConfirmDelete(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", show=False),
        Binding("n", "dismiss", show=False),
    ]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._question = plain(f"Delete “{title}”? This cannot be undone.")

    def compose(self) -> ComposeResult:
        yield self.frame("Delete", "y deletes · Esc keeps it", Static(self._question))


class AskTitle(Dialog[str]):
    def __init__(self, title: str) -> None:
        super().__init__()
        self._present = printable(title)

    def compose(self) -> ComposeResult:
        line = Line(self._present, max_length=TITLE_LENGTH, compact=True)
        yield self.frame("Rename", "Enter renames · Esc cancels", line)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
