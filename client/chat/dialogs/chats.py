"""The saved chats, and the questions that renaming and deleting one ask."""

import time
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from client.chat.dialogs.dialog import Dialog, Line
from client.chat.session import Session
from client.chat.store import TITLE_LENGTH, Chat, Entry, saved_chats
from client.chat.widgets.text import plain
from data_prep.errors import PcvaeError
from pcvae.terminal import printable


class Chats(Dialog[Chat]):
    """Closes with the chat to open."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "rename", show=False),
        Binding("d,delete", "delete", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._entries = saved_chats()

    def compose(self) -> ComposeResult:
        keys = "Enter opens · r renames · d deletes · Esc closes"
        yield self.frame("Saved chats", keys, OptionList(compact=True), Static(classes="problem"))

    def on_mount(self) -> None:
        self._show()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        try:
            self.dismiss(Chat.read(self._entries[event.option_index].file))
        except PcvaeError as error:
            self._say(str(error))

    @work
    async def action_rename(self) -> None:
        entry = self._highlighted()
        if entry and (title := await self.app.push_screen_wait(AskTitle(entry.name))):
            try:
                chat = self._session.chat if self._is_open(entry) else Chat.read(entry.file)
                chat.title = title
                chat.save()
                self._reload()
            except PcvaeError as error:
                self._say(str(error))

    @work
    async def action_delete(self) -> None:
        if (entry := self._highlighted()) is None:
            return
        if await self.app.push_screen_wait(ConfirmDelete(entry.name)):
            try:
                entry.file.remove()
                if self._is_open(entry):
                    self._session.open(Chat())
                self._reload()
            except PcvaeError as error:
                self._say(str(error))

    def _is_open(self, entry: Entry) -> bool:
        return entry.file == self._session.chat.file

    def _highlighted(self) -> Entry | None:
        index = self.query_one(OptionList).highlighted
        return None if index is None else self._entries[index]

    def _reload(self) -> None:
        """Rows keep their places, so that the highlight stays on the chat just renamed."""
        places = {entry.file: place for place, entry in enumerate(self._entries)}
        self._entries = sorted(saved_chats(), key=lambda entry: places.get(entry.file, len(places)))
        self._show()

    def _show(self) -> None:
        view = self.query_one(OptionList)
        place = view.highlighted or 0
        view.set_options(self._row(entry) for entry in self._entries)
        view.highlighted = place if self._entries else None
        self._say("" if self._entries else "No chat is saved yet. Each is saved as you go.")

    def _row(self, entry: Entry) -> Content:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.modified))
        size = "cannot be read" if entry.turns is None else f"{entry.turns:,} turns"
        details = [when] * bool(entry.modified) + [size] + ["open now"] * self._is_open(entry)
        return Content.assemble(plain(entry.name, "bold"), "\n", (" · ".join(details), "dim"))

    def _say(self, text: str) -> None:
        line = self.query_one(".problem", Static)
        line.update(plain(text))
        line.display = bool(text)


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
