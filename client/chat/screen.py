"""The main screen. It turns keys and commands into calls on the session, and shows the result."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Footer, OptionList

from client.chat.actions import Actions
from client.chat.codewords import book_name
from client.chat.commands import COMMANDS, PICK_KEYS, as_typed, is_command
from client.chat.model import explain
from client.chat.session import Session
from client.chat.widgets.composer import Composer
from client.chat.widgets.panel import Alternatives, Codewords, Panel
from client.chat.widgets.status import Header, Notice, standing
from client.chat.widgets.transcript import Transcript
from client.errors import ChatError
from client.facts import NO_FACTS
from data_prep.errors import PcvaeError
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.find import Place
from pcvae.terminal import printable

WATCH_SECONDS = 5.0  # between looks for a better checkpoint


class ChatScreen(Screen[None]):
    AUTO_FOCUS = "Composer"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (72, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(c.key, f"command('/{c.name}')", c.footer, show=bool(c.footer), priority=True)
            for c in COMMANDS.values()
            if c.key and c.name != "palette"
        ),
        *(
            Binding(key, f"command('/pick {number}')", show=False, priority=True)
            for number, key in enumerate(PICK_KEYS, 1)
        ),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.actions = Actions(self)
        self.header, self.panel, self.notice = Header(), Panel(), Notice()
        self.transcript, self.composer = Transcript(), Composer()
        self.job: asyncio.Task[None] | None = None  # what the model is working on
        self.unanswered: str | None = None  # a message that is sent but not yet in the chat
        self.model_loading = True
        self._macros_problem = ""
        self._told_of_facts: object = None  # the last model that was said not to read facts

    @property
    def busy(self) -> bool:
        return self.model_loading or self.job is not None

    def compose(self) -> ComposeResult:
        yield self.header
        yield Horizontal(Vertical(self.transcript, self.notice, self.composer), self.panel)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.show()
        self.call_after_refresh(self.load, self.session.run)  # torch must not delay the first frame
        self.set_interval(WATCH_SECONDS, self._watch_run)

    def on_unmount(self) -> None:
        if self.job:
            self.job.cancel()

    # What the user does

    @on(Composer.Sent)
    def submit(self, event: Composer.Sent) -> None:
        text = event.text
        if not self.attempt(partial(self.actions.obey if is_command(text) else self._send, text)):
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
        self.attempt(partial(self.actions.explore, event.option_index))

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
        self.attempt(partial(self.actions.obey, line))

    def action_page(self, direction: int) -> None:
        view = self.focused if isinstance(self.focused, Alternatives) else self.transcript
        view.scroll_relative(y=direction * (view.size.height - 1), animate=False, immediate=True)

    def action_toggle_pin(self) -> None:
        book = self.query_one(Codewords).highlighted or 0
        self.action_command(f"/{'unpin' if book in self.session.pins else 'pin'} {book_name(book)}")

    def attempt(self, action: Callable[[], None]) -> bool:
        self.notice.clear()
        try:
            action()
        except PcvaeError as error:
            self.notice.warn(str(error))
            return False
        finally:
            self.save_and_show()
        return True

    def _send(self, text: str) -> None:
        self.make_way()
        if self.session.draft is not None:
            self.session.review(text.removeprefix("/"))
            self.app.copy_to_clipboard(printable(text.removeprefix("/")))
            self.notice.tell("Saved, and sent to your terminal's clipboard.")
            return
        self.unanswered = text.removeprefix("/")
        self.start_job(partial(self.session.send, self.unanswered))
        self.transcript.follow()

    def find_alternatives(self) -> None:
        if self.session.has_prompt and not self.session.alternatives:
            self.start_job(self.session.find_alternatives)

    # The model's work, of which there is one piece at a time

    def make_way(self) -> None:
        """Newer work replaces older, but never a message that waits for its reply."""
        if self.unanswered is not None:
            raise ChatError("Your last message is waiting for its reply. Esc cancels it.")
        self.cancel_job()

    def start_job(self, job: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await job()
                if self.unanswered is not None:
                    self.unanswered = None
                    self.notice.clear()  # of any request to wait for this reply
            except Exception as error:
                self.notice.warn(explain(error))
            self._end_job()
            self.save_and_show()

        self.job = asyncio.create_task(run())

    def cancel_job(self) -> None:
        if self.job:
            self.job.cancel()
        self._end_job()

    def _end_job(self) -> None:
        if self.unanswered is not None:
            self.composer.give_back(as_typed(self.unanswered))
        self.job = self.unanswered = None

    @work
    async def load(self, run: Place, announce: bool = False) -> None:
        try:
            await self.session.load(run)
        except PcvaeError as error:
            self.notice.warn(str(error))
        else:
            self._offer(None)
            if announce:
                self.notice.tell(f"Loaded {standing(self.session.checkpoint)}.")
            if self.job is None:
                self.find_alternatives()
        self.model_loading = False
        self.show()

    @work(exclusive=True, group="watch")
    async def _watch_run(self) -> None:
        better = await self.session.better_checkpoint()
        problem = await asyncio.to_thread(self.session.macros.problem)
        if problem != self._macros_problem:
            self._macros_problem = problem
            self.notice.warn(problem) if problem else self.notice.clear()
        if not self.model_loading:
            self._offer(better)

    def _offer(self, better: Checkpoint | None) -> None:
        if self.app.is_running:
            self.header.offer(better)

    def save_and_show(self) -> None:
        try:
            self.notice.stand("")
            if self.session.chat.save():
                self.notice.tell("Another window changed this chat, so yours goes on as a copy.")
        except PcvaeError as error:
            self.notice.stand(f"The chat is not saved. {error} /export writes it elsewhere.")
        self.show()

    def show(self) -> None:
        if not self.app.is_running:
            return  # work in the background may end while the widgets are being taken down
        self.header.show(self.session, self.model_loading)
        session = self.session
        self.transcript.show(session.chat, session.first_seen(), self.unanswered, session.is_agent)
        self.composer.take_side(session.is_agent, session.draft)
        self.panel.show(self.session)
        if self.session.ignores_facts and self._told_of_facts is not self.session.model:
            self._told_of_facts = self.session.model
            self.notice.tell(NO_FACTS, "$text-warning")
        doing = "waiting for the model to load" if self.model_loading else "replying"
        self.composer.border_title = f"{doing}… Esc cancels" if self.job else None
