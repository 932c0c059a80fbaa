"""How long replies take.

An untrained model stops at once or never. So it is made never to stop, and is cut at the length
that nine in ten true replies stay within: more work than a trained one does.
"""

from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch

from data_prep.vocabulary import EOS
from pcvae.bench.timing import seconds
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.recipes.resolve import changed
from pcvae.replies.propose import generate
from pcvae.replies.responder import Responder

_CONTEXTS = 31


def reply_times(responder: Responder, examples: Examples) -> dict[str, Any]:
    """One consensus reply from text to text, and the whole split decoded greedily."""
    model, numbers = responder.model, range(len(examples))
    device = next(model.parameters()).device
    _bar_the_end(responder)
    length = int(np.percentile([len(examples.reply(number)) for number in numbers], 90))
    fixed: dict[str, Any] = {"strategy": "greedy", "max_reply_tokens": length}

    turns = [examples.context_texts(number) for number in fixed_sample(len(examples), _CONTEXTS)]
    consensus = partial(responder.reply, seed=0, candidates=16, **fixed)
    times = [seconds(partial(consensus, conversation), device) for conversation in turns]
    greedy = changed(responder.settings.decoding(), {"candidates": 1, **fixed})

    def decode_all() -> None:
        contexts = [examples.split.context(number) for number in numbers]
        generate(model, contexts, greedy, seed=0)

    return {
        "reply_ms": 1000 * median(times),
        "reply_tokens": length,
        "greedy_contexts": len(examples),
        "greedy_seconds": seconds(decode_all, device),
    }


def suggestions_ms(responder: Responder, examples: Examples, length: int) -> float:
    """Three suggestions of `length` tokens, from a whole dialogue and its facts."""
    device = next(responder.model.parameters()).device
    _bar_the_end(responder)
    suggest = partial(responder.suggest, max_reply_tokens=length)
    contexts = map(examples.split.context, fixed_sample(len(examples), _CONTEXTS))
    return 1000 * median(seconds(partial(suggest, context), device) for context in contexts)


def _bar_the_end(responder: Responder) -> None:
    responder.model.get_parameter("backbone.output.bias")[EOS] = -torch.inf
