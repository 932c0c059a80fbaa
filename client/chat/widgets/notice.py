"""The line above the draft: what just happened, or what a half-typed command may become."""

from textual.content import Content
from textual.widgets import Static

from client.chat.commands import completions
from client.chat.widgets.text import plain

_LONGEST = 400


class Notice(Static):
    """A message stays until the user's next action, so that there is time to read it."""

    _standing = _message = _hint = Content()

    def tell(self, text: str, style: str = "$text-success") -> None:
        self._message = plain(_shortened(text), style)
        self._show()

    def warn(self, text: str) -> None:
        self.tell(text, "$text-error")

    def stand(self, warning: str) -> None:
        """A warning that other messages do not replace."""
        self._standing = plain(_shortened(warning), "$text-error")
        self._show()

    def clear(self) -> None:
        self.tell("")

    def hint(self, draft: str) -> None:
        match completions(draft):
            case [only]:
                hint = Content.assemble((only.usage, "$text-primary"), f"  {only.meaning}")
            case several:
                hint = plain(" ".join(f"/{command.name}" for command in several), "$text-primary")
        if hint != self._hint:
            self._hint = hint
            self._show()

    def _show(self) -> None:
        parts = [part for part in (self._standing, self._message, self._hint) if part]
        self.update(Content("\n").join(parts))
        self.display = bool(parts)


def _shortened(text: str) -> str:
    """The cause comes first and the cure last, so it is the middle that goes."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
