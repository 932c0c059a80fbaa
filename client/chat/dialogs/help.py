"""The keys and commands."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from client.chat.commands import COMMANDS
from client.chat.dialogs.dialog import Dialog

_TYPING = (
    ("Enter", "", "Send"),
    ("Ctrl+J", "", "Add a line; so does Shift+Enter"),
    ("Up, Down", "", "Recall what you sent"),
    ("Tab", "", "Move to the side panel and back"),
    ("F5, F6, F7", "", "Use the panel's first, second or third reply"),
    ("PgUp, PgDn", "", "Scroll the conversation"),
)
_CODEWORDS = (
    "Before it writes, the model's planner picks one codeword from each codebook. "
    "A17:31% is codeword 17 of codebook A, which the planner gave a 31% chance. "
    "Other codewords give other replies to the same message."
)
_PLANS = (
    "Before it writes, the model picks a plan: what kind of reply to give. The side panel "
    "suggests replies from different plans, each with its name and its chance. "
    "A red value is in neither the conversation nor the facts."
)


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f1,q", "dismiss", show=False)]

    def __init__(self, has_plans: bool) -> None:
        super().__init__()
        self._introduction = _PLANS if has_plans else _CODEWORDS

    def compose(self) -> ComposeResult:
        commands = [(key_name(c.key), c.usage, c.meaning) for c in COMMANDS.values()]
        rows = [
            Content.assemble((f"{key:<11}", "bold"), (f"{usage:<20}", "$text-primary"), meaning)
            for key, usage, meaning in (*_TYPING, *commands)
        ]
        text = Content("\n").join([Content(self._introduction), Content(), *rows])
        yield self.frame("Help", "↑↓ scroll · Esc closes", VerticalScroll(Static(text)))


def key_name(key: str) -> str:
    return key.title().replace("Escape", "Esc")
