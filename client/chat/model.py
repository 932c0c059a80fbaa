"""The model, behind calls that run in a thread and stop when they are cancelled."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from client.chat.commands import PICK_KEYS
from client.chat.macros import Macros
from client.facts import hide_python_warning
from data_prep.context import Context
from data_prep.errors import PcvaeError
from pcvae.runs.find import Place, find_checkpoint

if TYPE_CHECKING:
    from pcvae.replies.candidate import Candidate

T = TypeVar("T")

_VARIATIONS = 8
_LONG_TOKEN = 20  # characters

_cancelled: ContextVar[threading.Event] = ContextVar("cancelled")


class Request(NamedTuple):
    """Everything that decides which replies are drawn."""

    context: Context
    seed: int
    decoding: Mapping[str, Any]
    pins: Mapping[int, int]
    plan: str | None = None


class Model:
    def __init__(self, run: Place, macros: Path | None = None, device: str = "cpu") -> None:
        from pcvae.replies.responder import Responder

        hide_python_warning()
        checkpoint = find_checkpoint(run)
        self.macros = Macros(checkpoint, macros)
        self.responder = Responder(checkpoint, device, self.macros.current)
        self._longest_turn = self.responder.longest_message
        self.responder.unknown_words("Warm up.")  # the tokeniser's first use is slow
        for module in self.responder.model.modules():
            module.register_forward_pre_hook(_stop_if_cancelled)

    def remarks(self, text: str) -> dict[str, Any]:
        """What the model misses of a user's message, as keys to store with it."""
        settings, unknown = self.responder.settings, self.responder.unknown_words(text)
        found = {
            "unknown_words": [] if settings.copying else unknown,  # it can still copy them
            "unread_tokens": max(0, len(self.responder.vocabulary.read(text)) - self._longest_turn),
        }
        return {key: value for key, value in found.items() if value}

    def tokens_read(self, text: str) -> int:
        """What a turn takes of `context_tokens`, with its end mark."""
        most = self._longest_turn
        end = text[-most * _LONG_TOKEN :]  # a pasted page is not tokenised for every frame
        return min(most, len(self.responder.vocabulary.read(end))) + 1

    async def draw(self, request: Request) -> "list[Candidate]":
        """The different replies, the winner first."""
        context, seed, decoding, pins, plan = request
        drawn = await _ask(self.responder.candidates, context, seed, pins, plan=plan, **decoding)
        distinct: dict[str, Candidate] = {}
        for candidate in drawn:
            distinct.setdefault(candidate.text, candidate)
        return list(distinct.values())

    async def offer(self, request: Request) -> "list[Candidate]":
        """The replies to list: the suggestions of a model with named plans, or else a draw."""
        if not self.responder.plans:
            return await self.draw(request)
        count, decoding = len(PICK_KEYS), request.decoding
        (found,) = await _ask(self.responder.suggestions, [request.context], [0], count, **decoding)
        return found

    async def plan_probabilities(self, request: Request) -> dict[str, float]:
        return await _ask(self.responder.plan_probabilities, request.context)

    async def likely_codes(self, request: Request, before: Sequence[int]) -> list[int]:
        """The planner's favourites in the codebook that follows the codes `before`."""
        codes = await _ask(self.responder.likely_codes, request.context, request.seed, before)
        return codes[:_VARIATIONS]


def explain(error: Exception) -> str:
    """Whatever goes wrong inside the model, the chat must outlive it."""
    if isinstance(error, PcvaeError):
        return str(error)
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
    return f"The model failed ({cause})."


async def _ask(method: Callable[..., T], *arguments: Any, **options: Any) -> T:
    cancelled = threading.Event()
    _cancelled.set(cancelled)
    try:
        return await asyncio.to_thread(method, *arguments, **options)
    finally:
        cancelled.set()


def _stop_if_cancelled(*_: Any) -> None:
    """A thread cannot be stopped from outside, so the model checks before each of its layers."""
    if (cancelled := _cancelled.get(None)) and cancelled.is_set():
        raise InterruptedError
