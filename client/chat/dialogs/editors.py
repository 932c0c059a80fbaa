"""Editors of what the last reply follows from: the facts, a macro, the seed and the settings."""

from collections.abc import Callable
from typing import Any, ClassVar, get_args

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.events import DescendantFocus
from textual.widgets import Input, Label, Static, TextArea

from client.chat.dialogs.dialog import Dialog, Line
from client.chat.session import Session
from client.chat.widgets.text import plain
from data_prep.errors import PcvaeError
from pcvae.recipes.resolve import parse_assignments
from pcvae.settings.fields import Decoding
from pcvae.terminal import printable


class _Editor(TextArea):
    async def _on_paste(self, event: events.Paste) -> None:
        event.text = printable("\n".join(event.text.splitlines()))


class TextEditor(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "apply", show=False, priority=True),
        Binding("ctrl+j,shift+enter", "add_line", show=False, priority=True),
    ]

    def __init__(self, title: str, text: str, hint: str, apply: Callable[[str], None]) -> None:
        super().__init__()
        self._editor = _Editor(printable(text), placeholder=hint, compact=True)
        self._editor.cursor_blink = self._editor.highlight_cursor_line = False
        self._heading, self._apply = title, apply

    def compose(self) -> ComposeResult:
        keys = "Enter applies · Ctrl+J adds a line · Esc closes"
        yield self.frame(self._heading, keys, self._editor, Static(classes="problem"))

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


class Settings(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False, priority=True),
        Binding("down", "app.focus_next", show=False, priority=True),
        Binding("f2", "dismiss", show=False),
    ]

    def __init__(self, session: Session, apply: Callable[[dict[str, Any]], None]) -> None:
        super().__init__()
        self._session, self._apply = session, apply

    def compose(self) -> ComposeResult:
        rows = [
            HorizontalGroup(Label(name), Line(value, name=name, max_length=500, compact=True))
            for name, value in self._values().items()
        ]
        form = VerticalScroll(*rows, Static(id="meaning"), can_focus=False)
        yield self.frame("Settings", "Enter applies · Esc closes", form)

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        self._explain(_meaning(str(event.widget.name)))

    @on(Input.Submitted)
    @on(Input.Blurred)
    def apply_line(self, event: Input.Submitted | Input.Blurred) -> None:
        name = str(event.input.name)
        if event.value == self._values()[name] or not self.is_active:
            return
        try:
            self._apply(parse_assignments([f"{name}={event.value}"]))
            self._explain(_meaning(str(self.focused.name)) if self.focused else "")
        except PcvaeError as error:
            # Late, so that it outlasts the meaning of a line that has just taken the focus.
            self.call_after_refresh(self._explain, str(error), "$text-error")
        event.input.value = self._values()[name]
        event.input.select_all()

    def _values(self) -> dict[str, str]:
        values = {"seed": self._session.seed, **self._session.decoding.model_dump()}
        return {name: str(value) for name, value in values.items()}

    def _explain(self, text: str, style: str = "") -> None:
        self.query_one("#meaning", Static).update(plain(text, style))


def _meaning(name: str) -> str:
    if name == "seed":
        return "The same seed and settings give the same replies."
    field = Decoding.model_fields[name]
    choices = ", ".join(each for each in get_args(field.annotation) if isinstance(each, str))
    return str(field.description).replace("`", "") + (f" One of {choices}." if choices else "")
