"""An editor for the latest facts."""

from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static, TextArea

from client.chat.dialogs.dialog import Dialog
from client.chat.widgets.text import plain
from data_prep.errors import PcvaeError
from pcvae.terminal import printable

_EXAMPLE = 'A text, or JSON such as {"status": "shipped", "driver": "Ann Lee"}'


class _Editor(TextArea):
    async def _on_paste(self, event: events.Paste) -> None:
        event.text = printable("\n".join(event.text.splitlines()))


class FactsEditor(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "apply", show=False, priority=True),
        Binding("ctrl+j,shift+enter", "add_line", show=False, priority=True),
    ]

    def __init__(self, facts: str, apply: Callable[[str], None]) -> None:
        super().__init__()
        self._editor = _Editor(printable(facts), placeholder=_EXAMPLE, compact=True)
        self._editor.cursor_blink = self._editor.highlight_cursor_line = False
        self._apply = apply

    def compose(self) -> ComposeResult:
        keys = "Enter applies · Ctrl+J adds a line · Esc closes"
        yield self.frame("Facts", keys, self._editor, Static(classes="problem"))

    def on_mount(self) -> None:
        self._editor.move_cursor(self._editor.document.end)

    def action_add_line(self) -> None:
        self._editor.insert("\n")

    def action_apply(self) -> None:
        try:
            self._apply(self._editor.text)
        except PcvaeError as error:
            self.query_one(".problem", Static).update(plain(str(error)))
        else:
            self.dismiss()
