"""Beside the conversation: the replies that the last message allows, and the codes behind them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from client.chat.codewords import book_name, codeword_name, percent
from client.chat.commands import PICK_KEYS
from client.chat.session import Session
from client.chat.widgets.text import flagged, plain

if TYPE_CHECKING:
    from pcvae.replies.candidate import Candidate

_BAR = 10


class _List(OptionList):
    KEYS = ""  # shown while it has the focus

    def show(self, rows: Iterable[Content | None], highlighted: int | None) -> None:
        self.set_options(rows)
        self.highlighted = highlighted
        self.can_focus = self.option_count > 0
        self.call_after_refresh(self.scroll_to_highlight)
        self.watch_has_focus(self.has_focus)

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.border_subtitle = self.KEYS if has_focus else "Tab" if self.can_focus else None


class Alternatives(_List):
    KEYS = "↑↓ then Enter to use"


class Codewords(_List):
    KEYS = "Enter explores · p pins"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("p", "screen.toggle_pin", show=False)]


class Panel(Vertical):
    _shown: object = None

    def compose(self) -> ComposeResult:
        yield Alternatives()
        yield Codewords()
        yield Static(id="recipe")

    def show(self, session: Session) -> None:
        self.query_one("#recipe", Static).update(_recipe(session))
        state = (tuple(session.alternatives), session.chosen, dict(session.pins), session.model)
        if state != self._shown:  # or the user would lose their place in a list
            self._shown = state
            self._show_alternatives(session)
            self._show_codewords(session)

    def _show_alternatives(self, session: Session) -> None:
        found, chosen = session.alternatives, session.chosen
        row, title = (
            (_suggestion, "Suggestions") if session.plans else (_alternative, "Alternatives")
        )
        if found and found[0].abstained:
            found, chosen = [], None
        rows = [row(n, one, one == chosen) for n, one in enumerate(found, 1)]
        place = found.index(chosen) if chosen else 0 if found else None
        view = self.query_one(Alternatives)
        view.show((part for each in rows for part in (each, None)), place)
        view.border_title = f"{title} ({len(found)})" if found else title

    def _show_codewords(self, session: Session) -> None:
        view = self.query_one(Codewords)
        view.display = bool(
            session.code_sizes and not session.plans and (session.chosen or session.pins)
        )
        view.border_title = "Codewords of this reply" if session.chosen else "Codewords"
        books = range(len(session.code_sizes))
        rows = [_codeword(book, session.chosen, session.pins.get(book)) for book in books]
        view.show(rows, min(view.highlighted or 0, len(rows) - 1) if rows else None)


def _suggestion(number: int, candidate: "Candidate", chosen: bool) -> Content:
    key = PICK_KEYS[number - 1].upper() if number <= len(PICK_KEYS) else f"{number}."
    chance = next(iter(candidate.code_probabilities), candidate.probability or 0.0)
    return Content.assemble(
        (f"{'✓ ' if chosen else ''}{key} ", "bold $text-accent"),
        plain(candidate.plan or "", "bold $text-primary"),
        (
            f" {percent(chance)}{_sure(candidate)}\n",
            "dim",
        ),
        flagged(candidate.text, candidate.unsupported),
    )


def _sure(candidate: "Candidate") -> str:
    return "" if candidate.confidence is None else f" · confidence {percent(candidate.confidence)}"


def _alternative(number: int, candidate: "Candidate", chosen: bool) -> Content:
    row = Content.assemble(
        (f"{'✓ ' if chosen else ''}{number}. ", "bold $text-accent"),
        flagged(candidate.text, candidate.unsupported),
        (_sure(candidate), "dim"),
    )
    codes = [
        Content.assemble((codeword_name(book, code), "$text-primary"), (f":{percent(p)}", "dim"))
        for book, (code, p) in enumerate(
            zip(candidate.codes, candidate.code_probabilities, strict=True)
        )
    ]
    return Content.assemble(row, "\n", Content(" ").join(codes)) if codes else row


def _codeword(book: int, reply: "Candidate | None", pinned: int | None) -> Content:
    pin = "" if pinned is None else f" pinned {codeword_name(book, pinned)}"
    if reply is None or not reply.codes:
        return Content.assemble((book_name(book), "dim"), (pin, "bold $text-accent"))
    code, chance = reply.codes[book], reply.code_probabilities[book]
    filled = round(chance * _BAR)
    return Content.assemble(
        (f"{codeword_name(book, code):<6}{'━' * filled}", "$text-primary"),
        ("─" * (_BAR - filled), "dim"),
        f"{percent(chance):>5}",
        (" pinned" if pinned == code else pin, "bold $text-accent"),
    )


def _recipe(session: Session) -> Content:
    changes = (f"{name}={value}" for name, value in session.changes.items())
    text = " ".join([f"seed={session.seed}", *changes])
    if session.plans:
        text = f"F4 answers as any of {len(session.plans)} plans\n{text}"
    elif len(session.alternatives) == 1 and session.decoding.strategy != "sample":
        text = f"For more replies, try\n/set strategy=sample candidates=8\n{text}"
    return plain(text)
