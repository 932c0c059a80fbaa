"""Which model is speaking, and the offer of a better one."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.widgets import Static

from client.chat.session import Session
from client.chat.widgets.text import plain
from pcvae.runs.checkpoint import Checkpoint


class Header(VerticalGroup):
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
