"""The model's named plans, the likeliest first, to choose what kind of reply it gives."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList

from client.chat.codewords import percent
from client.chat.dialogs.dialog import Dialog, Line
from client.chat.errors import explain
from client.chat.session import Session
from client.chat.store import shortened
from client.chat.widgets.text import plain

_EXAMPLE_CHARACTERS = 200


class Plans(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"move('{action}')", show=False, priority=True)
        for key, action in (
            ("up", "cursor_up"),
            ("down", "cursor_down"),
            ("pageup", "page_up"),
            ("pagedown", "page_down"),
        )
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._search = Line(placeholder="Type to search", max_length=80, compact=True)
        self._list = OptionList(compact=True)
        self._list.can_focus = False
        self._examples = {plan.name: " · ".join(plan.examples) for plan in session.plans}
        self._chances: dict[str, float] = {}
        self._shown: list[str] = []

    def compose(self) -> ComposeResult:
        yield self.frame("Answer as…", "↑↓ then Enter · Esc closes", self._search, self._list)

    def on_mount(self) -> None:
        self._fill()

    def on_input_changed(self) -> None:
        wanted = self._search.value.casefold()
        by_name = [name for name in self._chances if wanted in name.casefold()]
        by_example = [name for name in self._chances if wanted in self._examples[name].casefold()]
        self._shown = list(dict.fromkeys(by_name + by_example))
        self._list.set_options(map(self._row, self._shown))
        self._list.highlighted = 0 if self._shown else None

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._shown[event.option_index])

    @work
    async def _fill(self) -> None:
        try:
            self._chances = await self._session.plan_probabilities()
        except Exception as error:
            self._search.placeholder = explain(error)
        self.on_input_changed()

    def _row(self, name: str) -> Content:
        example = shortened(self._examples[name], _EXAMPLE_CHARACTERS)
        return Content.assemble(
            (f"{percent(self._chances[name]):>4} ", "dim"),
            plain(name, "bold $text-primary"),
            plain(f"\n     {example}" if example else "", "dim"),
        )
