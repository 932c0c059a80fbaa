"""The main screen. It turns keys and commands into calls on the session, and shows the result."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, ClassVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Footer, OptionList

from client.chat.codewords import book_name, codeword_name, parse_codeword
from client.chat.commands import COMMANDS, is_command, parse_command
from client.chat.dialogs.chats import Chats
from client.chat.dialogs.codebook import Choice, Codebook
from client.chat.dialogs.dialog import ConfirmDelete
from client.chat.dialogs.help import Help
from client.chat.dialogs.settings import Settings
from client.chat.errors import ChatError, explain
from client.chat.export import export
from client.chat.session import Session
from client.chat.store import Chat
from client.chat.themes import find_theme
from client.chat.widgets.composer import Composer
from client.chat.widgets.header import Header, standing
from client.chat.widgets.notice import Notice
from client.chat.widgets.panel import Alternatives, Codewords, Panel
from client.chat.widgets.transcript import Transcript
from data_prep.errors import PcvaeError
from pcvae.runs.find import Place
from pcvae.settings.resolve import parse_assignments
from pcvae.terminal import printable

WATCH_SECONDS = 5.0  # between looks for a better checkpoint


class ChatScreen(Screen[None]):
    AUTO_FOCUS = "Composer"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(c.key, f"command('/{c.name}')", c.footer, show=bool(c.footer), priority=True)
            for c in COMMANDS.values()
            if c.key and c.name != "palette"
        ),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.header, self.panel, self.notice = Header(), Panel(), Notice()
        self.transcript, self.composer = Transcript(), Composer()
        self._job: asyncio.Task[None] | None = None  # what the model is working on
        self._unanswered: str | None = None  # a message that is sent but not yet in the chat
        self._model_loading = True

    @property
    def busy(self) -> bool:
        return self._model_loading or self._job is not None

    def compose(self) -> ComposeResult:
        yield self.header
        yield Horizontal(Vertical(self.transcript, self.notice, self.composer), self.panel)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._show()
        self.call_after_refresh(
            self._load, self.session.run
        )  # torch must not delay the first frame
        self.set_interval(WATCH_SECONDS, self._watch_run)

    def on_unmount(self) -> None:
        if self._job:
            self._job.cancel()

    # What the user does

    @on(Composer.Sent)
    def submit(self, event: Composer.Sent) -> None:
        text = event.text
        if not self._attempt(partial(self._obey if is_command(text) else self._send, text)):
            self.composer.give_back(text)

    @on(Composer.Refused)
    def refuse(self, event: Composer.Refused) -> None:
        self.notice.warn(event.reason)

    @on(Composer.Changed)
    def hint(self) -> None:
        self.notice.hint(self.composer.text)

    @on(OptionList.OptionSelected, "Alternatives")
    def pick(self, event: OptionList.OptionSelected) -> None:
        self.action_command(f"/pick {event.option_index + 1}")

    @on(OptionList.OptionSelected, "Codewords")
    def explore(self, event: OptionList.OptionSelected) -> None:
        self._attempt(partial(self._explore, event.option_index))

    def on_key(self, event: events.Key) -> None:
        """Typing goes to the draft, wherever the focus was left."""
        pins = event.key == "p" and isinstance(self.focused, Codewords)
        if event.character and event.is_printable and not pins:
            self.set_focus(self.composer)
            self.composer.type(event.character)

    def on_paste(self, event: events.Paste) -> None:
        self.set_focus(self.composer)
        self.composer.type(event.text)

    def action_command(self, line: str) -> None:
        self._attempt(partial(self._obey, line))

    def action_page(self, direction: int) -> None:
        view = self.focused if isinstance(self.focused, Alternatives) else self.transcript
        view.scroll_relative(y=direction * (view.size.height - 1), animate=False, immediate=True)

    def action_toggle_pin(self) -> None:
        book = self.query_one(Codewords).highlighted or 0
        self.action_command(f"/{'unpin' if book in self.session.pins else 'pin'} {book_name(book)}")

    # The commands

    def do_help(self) -> None:
        self.app.push_screen(Help())

    def do_regenerate(self) -> None:
        async def regenerate() -> None:
            if not await self.session.regenerate():
                self.notice.tell("These settings give no other reply. Try /set strategy=sample")

        self._make_way()
        self._start(regenerate)

    def do_undo(self) -> None:
        if self._unanswered is not None:
            self._cancel()
            return
        self._make_way()
        self.composer.give_back_message(self.session.undo())
        self._find_alternatives()

    def do_cancel(self) -> None:
        if self._job:
            self._cancel()
            self.notice.tell("Cancelled.")
        self.set_focus(self.composer)

    def do_copy(self) -> None:
        if self.session.last_reply is None:
            raise ChatError("There is no reply to copy yet.")
        self.app.copy_to_clipboard(printable(self.session.last_reply["content"]))
        self.notice.tell("Sent the reply to your terminal's clipboard.")

    def do_pick(self, number: str) -> None:
        self._make_way()
        numbered = {str(n): one for n, one in enumerate(self.session.alternatives, 1)}
        if number not in numbered:
            raise ChatError(f"Give an alternative's number; there are {len(numbered)}.")
        self.session.choose(numbered[number])

    def do_code(self, codeword: str) -> None:
        async def change() -> None:
            assert code is not None
            self.session.adopt(await self.session.variation(book, code))

        book, code = self._codeword(codeword or "A")
        if code is None:
            self._explore(book)
        else:
            self._make_way()
            self._start(change)

    def do_pin(self, codeword: str) -> None:
        book, code = self._codeword(codeword)
        self._make_way()
        code = self.session.codes()[book] if code is None else code
        if self.session.pin(book, code):
            self._start(self.session.redraw)
        self.notice.tell(f"Replies use {codeword_name(book, code)} until you /unpin.")

    def do_unpin(self, codeword: str) -> None:
        for book in [self._codeword(codeword)[0]] if codeword else list(self.session.pins):
            self.session.pins.pop(book, None)

    def do_set(self, assignments: str) -> None:
        if assignments:
            self._configure(parse_assignments(re.sub(r"\s*=\s*", "=", assignments).split()))
        else:
            self.app.push_screen(Settings(self.session, self._configure))

    def do_seed(self, number: str) -> None:
        self._configure({"seed": number})

    def do_reset(self) -> None:
        self._configure(self.session.checkpoint.settings.decoding().model_dump())

    def do_panel(self) -> None:
        self.panel.display = not self.panel.display
        self.set_focus(self.composer)

    def do_new(self) -> None:
        self._open(Chat())

    def do_chats(self) -> None:
        def opened(chat: Chat | None) -> None:
            self._attempt(lambda: self._open(chat) if chat else None)

        self._make_way()
        self.app.push_screen(Chats(self.session), opened)

    def do_rename(self, title: str) -> None:
        self.session.chat.title = title

    def do_delete(self) -> None:
        def delete() -> None:
            self.session.chat.messages.clear()  # an empty chat has no file
            self._open(Chat())

        self._make_way()
        question = ConfirmDelete(self.session.chat.name)
        self.app.push_screen(question, lambda sure: sure and self._attempt(delete))

    def do_export(self, target: str) -> None:
        self.notice.tell(f"Exported to {export(self.session.chat, target)}")

    def do_load(self, run: str) -> None:
        if self._model_loading:
            raise ChatError("A model is loading already.")
        self._make_way()
        self._model_loading = True
        self._load(run.strip("'\"") or self.session.run, announce=True)

    def do_theme(self, name: str) -> None:
        if name:
            self.app.theme = find_theme(name, self.app.available_themes)
        else:
            self.app.action_change_theme()

    def do_palette(self) -> None:
        self.app.action_command_palette()

    def do_quit(self) -> None:
        self.app.exit()

    # Between the commands and the session

    def _attempt(self, action: Callable[[], None]) -> bool:
        self.notice.clear()
        try:
            action()
        except PcvaeError as error:
            self.notice.warn(str(error))
            return False
        finally:
            self._save_and_show()
        return True

    def _obey(self, line: str) -> None:
        command, arguments = parse_command(line)
        getattr(self, f"do_{command.name}")(*[arguments] * bool(command.arguments))

    def _send(self, text: str) -> None:
        self._make_way()
        self._unanswered = text.removeprefix("/")
        self._start(partial(self.session.send, self._unanswered))
        self.transcript.follow()

    def _configure(self, choices: dict[str, Any]) -> None:
        self._make_way()
        self.session.configure(choices)
        if self.session.has_prompt:
            self._start(self.session.redraw)
        self._show()

    def _codeword(self, text: str) -> tuple[int, int | None]:
        if self.session.model is None:
            raise ChatError("The model has not loaded yet.")
        return parse_codeword(text, self.session.code_sizes)

    def _explore(self, book: int) -> None:
        def use(choice: Choice) -> None:
            self.session.adopt(choice.reply)
            if choice.pin:
                self.session.pin(book, choice.reply.codes[book])

        self._make_way()
        dialog = Codebook(self.session, book)
        self.app.push_screen(dialog, lambda choice: choice and self._attempt(partial(use, choice)))

    def _open(self, chat: Chat) -> None:
        self._cancel()
        self.session.chat.save()
        self.session.open(chat)
        self.composer.remember_messages(m["content"] for m in chat.messages if m["role"] == "user")
        self.transcript.follow()
        self.set_focus(self.composer)
        self._find_alternatives()

    def _find_alternatives(self) -> None:
        if self.session.has_prompt:
            self._start(self.session.find_alternatives)

    # The model's work, of which there is one piece at a time

    def _make_way(self) -> None:
        """Newer work replaces older, but never a message that waits for its reply."""
        if self._unanswered is not None:
            raise ChatError("Your last message is waiting for its reply. Esc cancels it.")
        self._cancel()

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await job()
                self._unanswered = None
            except Exception as error:
                self.notice.warn(explain(error))
            self._end_job()
            self._save_and_show()

        self._job = asyncio.create_task(run())

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()
        self._end_job()

    def _end_job(self) -> None:
        if self._unanswered is not None:
            self.composer.give_back_message(self._unanswered)
        self._job = self._unanswered = None

    @work
    async def _load(self, run: Place, announce: bool = False) -> None:
        try:
            await self.session.load(run)
        except PcvaeError as error:
            self.notice.warn(str(error))
        else:
            self.header.offer(None)
            if announce:
                self.notice.tell(f"Loaded {standing(self.session.checkpoint)}.")
            if self._job is None:
                self._find_alternatives()
        self._model_loading = False
        self._show()

    @work(exclusive=True, group="watch")
    async def _watch_run(self) -> None:
        better = await self.session.better_checkpoint()
        if not self._model_loading:
            self.header.offer(better)

    def _save_and_show(self) -> None:
        try:
            if self.session.chat.save():
                self.notice.tell("Another window changed this chat, so yours goes on as a copy.")
        except PcvaeError as error:
            self.notice.warn(f"The chat is not saved. {error} /export writes it elsewhere.")
        self._show()

    def _show(self) -> None:
        self.header.show(self.session, self._model_loading)
        self.transcript.show(self.session.chat, self.session.first_seen(), self._unanswered)
        self.panel.show(self.session)
        doing = "waiting for the model to load" if self._model_loading else "replying"
        self.composer.border_title = f"{doing}… Esc cancels" if self._job else None
