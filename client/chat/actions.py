"""What each command does."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from client.chat.codewords import codeword_name, parse_codeword
from client.chat.commands import as_typed, parse_command
from client.chat.dialogs.chats import Chats, ConfirmDelete
from client.chat.dialogs.dialog import Dialog
from client.chat.dialogs.editors import Settings, TextEditor
from client.chat.dialogs.help import Help
from client.chat.dialogs.steering import Choice, Codebook, MacroList, Plans
from client.chat.export import export
from client.chat.session import NO_REPLY
from client.chat.store import Chat
from client.chat.themes import find_theme
from client.errors import ChatError
from pcvae.macros.template import Template
from pcvae.recipes.resolve import parse_assignments
from pcvae.terminal import printable

if TYPE_CHECKING:
    from client.chat.screen import ChatScreen

T = TypeVar("T")

_FACTS = 'A text, or JSON such as {"status": "shipped", "driver": "Ann Lee"}'
_WORDING = "The reply to give. {Field} is filled from the facts"


class Actions:
    """A method for each of `COMMANDS`. One that cannot go ahead raises a `PcvaeError`."""

    def __init__(self, screen: "ChatScreen") -> None:
        self.screen, self.session = screen, screen.session

    def obey(self, line: str) -> None:
        command, arguments = parse_command(line)
        method = getattr(self, f"do_{command.name}")
        if command.arguments:
            method(arguments)
        else:
            method()

    def do_help(self) -> None:
        self.screen.app.push_screen(Help(bool(self.session.plans)))

    def do_regenerate(self) -> None:
        async def regenerate() -> None:
            if not await self.session.regenerate():
                self.screen.notice.tell(
                    "These settings give no other reply. Try /set strategy=sample"
                )

        self.screen.make_way()
        self.screen.start_job(regenerate)

    def do_undo(self) -> None:
        if self.screen.unanswered is not None:
            self.screen.cancel_job()
            return
        self.screen.make_way()
        self.screen.composer.give_back(as_typed(self.session.undo()))
        self.screen.find_alternatives()

    def do_cancel(self) -> None:
        if self.screen.job:
            self.screen.cancel_job()
            self.screen.notice.tell("Cancelled.")
        self.screen.set_focus(self.screen.composer)

    def do_copy(self) -> None:
        if self.session.last_reply is None:
            raise ChatError("There is no reply to copy yet.")
        self.screen.app.copy_to_clipboard(printable(self.session.last_reply["content"]))
        self.screen.notice.tell("Sent the reply to your terminal's clipboard.")

    def do_facts(self, text: str) -> None:
        if text:
            self._change(self.session.give_facts, text)
        else:
            apply = partial(self._change, self.session.edit_facts)
            self.screen.app.push_screen(
                TextEditor("Facts", self.session.latest_facts(), _FACTS, apply)
            )

    def do_pick(self, number: str) -> None:
        self.screen.make_way()
        numbered = {str(n): one for n, one in enumerate(self.session.alternatives, 1)}
        if number not in numbered:
            raise ChatError(f"Give an alternative's number; there are {len(numbered)}.")
        self.session.choose(chosen := numbered[number])
        if self.session.is_agent:
            self.screen.composer.begin(as_typed(self.session.draft or ""))
        elif not chosen.abstained:
            self.session.review(chosen.text)

    def do_edit(self, text: str) -> None:
        def apply(text: str) -> None:
            self.session.review(text)
            self.screen.save_and_show()

        if (reply := self.session.last_reply) is None:
            raise ChatError(NO_REPLY)
        self.screen.make_way()
        if text:
            apply(text)
        else:
            draft = "" if reply.get("abstained") else reply["content"]
            self.screen.app.push_screen(TextEditor("Your reply", draft, "The reply to send", apply))

    def do_agent(self) -> None:
        self.session.is_agent = not self.session.is_agent

    def do_as(self, name: str) -> None:
        def answer_as(plan: str) -> None:
            self.screen.start_job(partial(self.session.answer_as, plan))

        self._need_model()
        if not self.session.plans:
            raise ChatError("This model has no named plans. /code explores its codewords, if any.")
        if not self.session.has_prompt:
            raise ChatError(NO_REPLY)
        self.screen.make_way()
        if name:
            answer_as(name.strip("'\""))
        else:
            self._ask(Plans(self.session), answer_as)

    def do_macros(self, name: str) -> None:
        def answer_with(macro: str) -> None:
            self.screen.start_job(partial(self.session.answer_as, macro))

        self._need_model()
        if not (macros := self.session.macros.every()):
            raise ChatError("This model has no macros. /reword adds one.")
        self.screen.make_way()
        if name in macros:
            answer_with(name)
        else:
            self._ask(MacroList(macros.values(), name), answer_with)

    def do_reword(self, text: str) -> None:
        self._need_model()
        apply = partial(self._change_macros, self.session.reword)
        if text:
            apply(text)
        else:
            self.screen.app.push_screen(
                TextEditor("Reword", self.session.wording(), _WORDING, apply)
            )

    def do_ban(self, phrase: str) -> None:
        self._need_model()
        apply = partial(self._change_macros, self.session.macros.ban)
        if phrase:
            apply(phrase)
        else:
            longest = max(Template.of(self.session.wording()).literals, key=len).strip()
            self.screen.app.push_screen(TextEditor("Ban a phrase", longest, "", apply))

    def do_code(self, codeword: str) -> None:
        async def change(book: int, code: int) -> None:
            self.session.adopt(await self.session.variation(book, code))

        book, code = self._codeword(codeword or "A")
        if code is None:
            self.explore(book)
        else:
            self.screen.make_way()
            self.screen.start_job(partial(change, book, code))

    def do_pin(self, codeword: str) -> None:
        book, code = self._codeword(codeword)
        self.screen.make_way()
        code = self.session.codes()[book] if code is None else code
        if self.session.pin(book, code):
            self.screen.start_job(self.session.redraw)
        self.screen.notice.tell(f"Replies use {codeword_name(book, code)} until you /unpin.")

    def do_unpin(self, codeword: str) -> None:
        for book in [self._codeword(codeword)[0]] if codeword else list(self.session.pins):
            self.session.pins.pop(book, None)

    def do_set(self, assignments: str) -> None:
        pairs = re.sub(r"\s*=\s*", "=", assignments).split()
        if not all("=" in pair for pair in pairs):
            raise ChatError("Give KEY=VALUE, as in /set candidates=8. F2 lists the settings.")
        if pairs:
            self._configure(parse_assignments(pairs))
        else:
            self.screen.app.push_screen(Settings(self.session, self._configure))

    def do_seed(self, number: str) -> None:
        self._configure({"seed": number})

    def do_reset(self) -> None:
        self._configure(self.session.checkpoint.settings.decoding().model_dump())

    def do_panel(self) -> None:
        self.screen.panel.display = not self.screen.panel.display
        self.screen.set_focus(self.screen.composer)

    def do_new(self) -> None:
        self._open(Chat())

    def do_chats(self) -> None:
        self.screen.make_way()
        self._ask(Chats(self.session), self._open)

    def do_rename(self, title: str) -> None:
        self.session.chat.title = title

    def do_delete(self) -> None:
        def delete(_: bool) -> None:
            self.session.chat.messages.clear()  # an empty chat has no file
            self.session.chat.save()
            self._open(Chat())

        self.screen.make_way()
        self._ask(ConfirmDelete(self.session.chat.name), delete)

    def do_export(self, target: str) -> None:
        self.screen.notice.tell(f"Exported to {export(self.session.chat, target)}")

    def do_load(self, run: str) -> None:
        if self.screen.model_loading:
            raise ChatError("A model is loading already.")
        self.screen.make_way()
        self.screen.model_loading = True
        self.screen.load(run.strip("'\"") or self.session.run, announce=True)

    def do_theme(self, name: str) -> None:
        if name:
            self.screen.app.theme = find_theme(name, self.screen.app.available_themes)
        else:
            self.screen.app.action_change_theme()

    def do_palette(self) -> None:
        self.screen.app.action_command_palette()

    def do_quit(self) -> None:
        self.screen.app.exit()

    def _change(self, change: Callable[[T], None], value: T) -> None:
        """Change the facts or the settings, and answer the last message again."""
        self.screen.make_way()
        change(value)
        if self.session.has_prompt:
            self.screen.start_job(self.session.redraw)
        self.screen.save_and_show()

    def _change_macros(self, change: Callable[[str], None], text: str) -> None:
        self._change(change, text)
        self.screen.notice.tell(f"Saved. To use it elsewhere: --macros {self.session.macros.path}")

    def _configure(self, choices: dict[str, Any]) -> None:
        self._change(self.session.configure, choices)

    def _need_model(self) -> None:
        if self.screen.model_loading or self.session.model is None:
            raise ChatError("The model has not loaded yet.")

    def _codeword(self, text: str) -> tuple[int, int | None]:
        self._need_model()
        if self.session.plans:
            raise ChatError("This model has named plans in place of codewords. F4 lists them.")
        return parse_codeword(text, self.session.code_sizes)

    def explore(self, book: int) -> None:
        def use(choice: Choice) -> None:
            self.session.adopt(choice.reply)
            if choice.pin:
                self.session.pin(book, choice.reply.codes[book])

        self._need_model()
        self.screen.make_way()
        self._ask(Codebook(self.session, book), use)

    def _ask(self, dialog: Dialog[T], use: Callable[[T], None]) -> None:
        def closed(answer: T | None) -> None:
            # Making way for the dialog may have stopped the search for alternatives.
            self.screen.attempt(partial(use, answer) if answer else self.screen.find_alternatives)

        self.screen.app.push_screen(dialog, closed)

    def _open(self, chat: Chat) -> None:
        self.screen.cancel_job()
        self.session.open(chat)
        sent = (as_typed(m["content"]) for m in chat.messages if m["role"] == "user")
        self.screen.composer.remember(*sent)
        self.screen.transcript.follow()
        self.screen.set_focus(self.screen.composer)
        self.screen.find_alternatives()
