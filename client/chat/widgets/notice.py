"""The line above the draft: what just happened, or what a half-typed command may become."""

from textual.content import Content
from textual.widgets import Static

from client.chat.commands import completions
from client.chat.widgets.text import plain

_LONGEST = 400


class Notice(Static):
    """A message stays until the user's next action, so that there is time to read it."""

    _message = _hint = Content()

    def tell(self, text: str, style: str = "$text-success") -> None:
        if len(text) > _LONGEST:  # the cause comes first and the cure last
            text = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
        self._message = plain(text, style)
        self._show()

    def warn(self, text: str) -> None:
        self.tell(text, "$text-error")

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
        parts = [part for part in (self._message, self._hint) if part]
        self.update(Content("\n").join(parts))
        self.display = bool(parts)
