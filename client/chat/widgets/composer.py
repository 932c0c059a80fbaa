"""Where the user types."""

import re
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from client.chat.commands import as_typed, completions
from pcvae.terminal import printable

MAX_DRAFT_CHARACTERS = 10_000
_PROMPT = "Type a message, or / for commands"


class Composer(TextArea):
    @dataclass
    class Sent(Message):
        text: str

    @dataclass
    class Refused(Message):
        reason: str

    def __init__(self) -> None:
        super().__init__(placeholder=_PROMPT)
        self._drafted = ""  # the suggestion that was last put here
        self.highlight_cursor_line = self.cursor_blink = False
        self._earlier: list[str] = []  # what Up recalls, oldest first
        self._recalled: int | None = None
        self._unsent = ""  # the draft that recalling put aside

    def remember(self, *texts: str) -> None:
        self._earlier = list(dict.fromkeys(reversed([*self._earlier, *texts])))[::-1]
        self._recalled = None

    def begin(self, text: str) -> None:
        """Start a new draft. Up recalls the one it replaces."""
        if self.text:
            self.remember(self.text)
        self._show(text)
        self.focus()

    def take_side(self, is_agent: bool, suggestion: str | None) -> None:
        """A new suggestion replaces the last one, but never what the agent has typed."""
        task = "Paste the customer's message" if suggestion is None else "Write your reply"
        self.placeholder = task if is_agent else _PROMPT
        self.border_subtitle = None if suggestion is None else "Your reply · Enter sends it"
        if (draft := _as_text(as_typed(suggestion or ""))) != self._drafted:
            if self.text in ("", self._drafted):
                self._show(draft)
            self._drafted = draft

    def give_back(self, text: str) -> None:
        """Return text to the draft, ahead of anything typed since."""
        self._show("\n".join(part for part in (text, self.text) if part))

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            # Cleared here, not by the screen, so that the next keys begin a new draft.
            if self.suggestion and len(completions(self.text)) == 1:
                self.type(self.suggestion)
            if text := self.text.strip():
                self.remember(text)
                self.load_text("")
                self.post_message(self.Sent(text))
        elif event.key in ("ctrl+j", "shift+enter", "alt+enter"):
            self.type("\n")
        elif event.key == "tab" and self.suggestion:
            self.type(self.suggestion)
        elif event.key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(-1)
        elif event.key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(+1)
        elif event.is_printable and event.character:
            self.type(event.character)
        else:
            return
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.type(event.text)

    def action_paste(self) -> None:
        self.type(self.app.clipboard)

    def update_suggestion(self) -> None:
        typed = self.text
        matches = completions(typed) if " " not in typed else []
        at_end = self.cursor_at_end_of_text
        self.suggestion = matches[0].name[len(typed) - 1 :] if matches and at_end else ""

    def type(self, text: str) -> None:
        length = len(self.text) - len(self.selected_text) + len(text)
        if length > MAX_DRAFT_CHARACTERS:
            reason = f"That makes {length:,} characters; a message holds {MAX_DRAFT_CHARACTERS:,}."
            self.post_message(self.Refused(f"{reason} Your draft is unchanged."))
        else:
            self.replace(_as_text(text), *self.selection, maintain_selection_offset=False)

    def _recall(self, step: int) -> None:
        end = len(self._earlier)
        position = (end if self._recalled is None else self._recalled) + step
        if 0 <= position <= end:
            if self._recalled is None:
                self._unsent = self.text
            self._recalled = position if position < end else None
            self._show(self._earlier[position] if position < end else self._unsent)

    def _show(self, text: str) -> None:
        self.load_text(_as_text(text))
        self.move_cursor(self.document.end)
        self.update_suggestion()


def _as_text(text: str) -> str:
    return printable(re.sub(r"\r\n?", "\n", text))
