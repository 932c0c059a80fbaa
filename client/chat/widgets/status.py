"""The lines above and below the conversation: which model speaks, and what just happened."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Static

from client.chat.commands import completions
from client.chat.session import Session
from client.chat.widgets.text import plain
from pcvae.runs.checkpoint import Checkpoint

_LONGEST = 400


class Header(VerticalGroup):
    """Which model is speaking, and the offer of a better one."""

    def compose(self) -> ComposeResult:
        with HorizontalGroup():
            yield Static(id="run")
            yield Static(id="facts")
        yield Static(id="offer")

    def show(self, session: Session, loading: bool) -> None:
        state = "loading… · " if loading else "" if session.model else "not loaded · "
        facts = f"{state}{session.checkpoint.settings.model} · {standing(session.checkpoint)}"
        self.query_one("#run", Static).update(plain(session.run.name))
        self.query_one("#facts", Static).update(plain(facts))

    def offer(self, better: Checkpoint | None) -> None:
        bar = self.query_one("#offer", Static)
        bar.display = better is not None
        if better:
            bar.update(plain(f"New best: {standing(better)}. Ctrl+L or /load takes it."))


def standing(checkpoint: Checkpoint) -> str:
    step, score = checkpoint.progress.step, checkpoint.progress.score
    validation = "not validated" if score is None else f"validation score {score:.2f}"
    return f"step {step:,} · {validation}"


class Notice(Static):
    """What just happened, or what a half-typed command may become. A message stays until the
    user's next action, so that there is time to read it."""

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
