"""What the dialogs share."""

from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input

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
