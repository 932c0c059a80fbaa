"""How long replies take."""

from functools import partial
from statistics import median
from typing import Any

from pcvae.bench.timing import seconds
from pcvae.decoding.generate import generate
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.responder import Responder
from pcvae.settings.resolve import changed


def reply_times(responder: Responder, examples: Examples, **changes: Any) -> dict[str, Any]:
    """One consensus reply from text to text, and the whole split decoded greedily."""
    device = next(responder.model.parameters()).device
    turns = [examples.context_texts(number) for number in fixed_sample(len(examples), 31)]
    consensus = partial(responder.reply, seed=0, strategy="greedy", candidates=16, **changes)
    times = [seconds(partial(consensus, conversation), device) for conversation in turns]
    greedy = changed(responder.settings, {"strategy": "greedy", "candidates": 1, **changes})

    def decode_all() -> None:
        contexts = [examples.context(number) for number in range(len(examples))]
        generate(responder.model, responder.vocabulary, contexts, greedy.decoding(), seed=0)

    return {
        "reply_ms": 1000 * median(times),
        "greedy_contexts": len(examples),
        "greedy_seconds": seconds(decode_all, device),
    }
