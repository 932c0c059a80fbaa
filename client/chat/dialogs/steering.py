"""Where the user chooses what kind of reply the model gives: by plan, macro or codeword."""

from collections.abc import Collection
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from client.chat.codewords import book_name, codeword_name, percent
from client.chat.dialogs.dialog import Dialog, Line
from client.chat.model import explain
from client.chat.session import Session
from client.chat.store import shortened
from client.chat.widgets.text import flagged, plain
from pcvae.macros.macro import Macro

if TYPE_CHECKING:
    from pcvae.replies.candidate import Candidate

_MOST_SHOWN = 100
_PLAN_EXAMPLE_CHARACTERS = 200
_CODEWORD_EXAMPLE_CHARACTERS = 500


class Search(Dialog[str]):
    """Names with a share and a text each, which typing narrows down."""

    HEADING = ""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move('cursor_up')", show=False, priority=True),
        Binding("down", "move('cursor_down')", show=False, priority=True),
        Binding("pageup", "move('page_up')", show=False, priority=True),
        Binding("pagedown", "move('page_down')", show=False, priority=True),
    ]

    def __init__(self, examples: dict[str, str], typed: str = "") -> None:
        super().__init__()
        self._search = Line(typed, placeholder="Type to search", max_length=80, compact=True)
        self._list = OptionList(compact=True)
        self._list.can_focus = False
        self._examples = examples
        self._chances: dict[str, float] = {}
        self._shown: list[str] = []

    def compose(self) -> ComposeResult:
        yield self.frame(self.HEADING, "↑↓ then Enter · Esc closes", self._search, self._list)

    def on_input_changed(self) -> None:
        wanted = self._search.value.casefold()
        by_name = [name for name in self._chances if wanted in name.casefold()]
        by_example = [name for name in self._chances if wanted in self._examples[name].casefold()]
        self._shown = list(dict.fromkeys(by_name + by_example))[:_MOST_SHOWN]
        self._list.set_options(map(self._row, self._shown))
        self._list.highlighted = 0 if self._shown else None

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._shown[event.option_index])

    def _row(self, name: str) -> Content:
        example = shortened(self._examples[name], _PLAN_EXAMPLE_CHARACTERS)
        return Content.assemble(
            (f"{percent(self._chances[name]):>4} ", "dim"),
            plain(name, "bold $text-primary"),
            plain(f"\n     {example}" if example else "", "dim"),
        )


class Plans(Search):
    """The model's named plans, the likeliest first."""

    HEADING = "Answer as…"

    def __init__(self, session: Session) -> None:
        super().__init__({plan.name: " · ".join(plan.examples) for plan in session.plans})
        self._session = session

    def on_mount(self) -> None:
        self._fill()

    @work
    async def _fill(self) -> None:
        try:
            self._chances = await self._session.plan_probabilities()
        except Exception as error:
            self._search.placeholder = explain(error)
        self.on_input_changed()


class MacroList(Search):
    HEADING = "Answer with a macro"

    def __init__(self, macros: Collection[Macro], typed: str) -> None:
        super().__init__({each.name: each.text for each in macros}, typed)
        self._chances = {each.name: each.share or 0.0 for each in macros}

    def on_mount(self) -> None:
        self.on_input_changed()


class Choice(NamedTuple):
    reply: "Candidate"
    pin: bool


class Codebook(Dialog[Choice]):
    """Its likely codewords, the reply that each gives, and training replies that use it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("p", "choose(True)", show=False)]

    def __init__(self, session: Session, book: int) -> None:
        super().__init__()
        self._session, self._book = session, book
        self._code = session.codes()[book]
        self._replies: list[Candidate] = []

    def compose(self) -> ComposeResult:
        yield self.frame(
            f"Codebook {book_name(self._book)}: the reply with each likely codeword",
            "Enter uses it · p pins it · Esc closes",
            OptionList(compact=True),
            VerticalScroll(Static(id="examples")),
        )

    def on_mount(self) -> None:
        self._fill()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        assert self._session.model
        code = self._replies[event.option_index].codes[self._book]
        texts = self._session.model.responder.codeword_examples(self._book, code)
        lines = [plain(f"• {shortened(text, _CODEWORD_EXAMPLE_CHARACTERS)}") for text in texts]
        none = plain("None were kept with this checkpoint.", "dim")
        heading = f" Training replies that use {codeword_name(self._book, code)} "
        self.query_one(VerticalScroll).border_title = heading
        self.query_one("#examples", Static).update(Content("\n").join(lines) if lines else none)

    def on_option_list_option_selected(self) -> None:
        self.action_choose(pin=False)

    def action_choose(self, pin: bool) -> None:
        if (index := self.query_one(OptionList).highlighted) is not None:
            self.dismiss(Choice(self._replies[index], pin))

    @work
    async def _fill(self) -> None:
        view, book = self.query_one(OptionList), self._book
        try:
            for code in dict.fromkeys([self._code, *await self._session.likely_codes(book)]):
                self._replies.append(reply := await self._session.variation(book, code))
                view.add_options([self._row(reply), None])
                view.highlighted = view.highlighted or 0
        except Exception as error:
            self.query_one("#examples", Static).update(plain(explain(error), "$text-error"))

    def _row(self, reply: "Candidate") -> Content:
        code, chance = reply.codes[self._book], reply.code_probabilities[self._book]
        return Content.assemble(
            ("✓ " if code == self._code else "", "bold $text-accent"),
            (codeword_name(self._book, code), "bold $text-primary"),
            (f":{percent(chance)} ", "dim"),
            flagged(reply.text, reply.unsupported),
        )
