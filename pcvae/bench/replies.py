"""How long replies take."""

from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch

from data_prep.vocabulary import EOS
from pcvae.bench.timing import seconds
from pcvae.decoding.generate import generate
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.responder import Responder
from pcvae.settings.resolve import changed


def reply_times(responder: Responder, examples: Examples) -> dict[str, Any]:
    """One consensus reply from text to text, and the whole split decoded greedily.

    An untrained model stops at once or never. So this one is made never to stop, and is cut at
    the length that nine in ten true replies stay within: more work than a trained one does.
    """
    model, numbers = responder.model, range(len(examples))
    device = next(model.parameters()).device
    model.get_parameter("backbone.output.bias")[EOS] = -torch.inf
    length = int(np.percentile([len(examples.reply(number)) for number in numbers], 90))
    fixed: dict[str, Any] = {"strategy": "greedy", "max_reply_tokens": length}

    turns = [examples.context_texts(number) for number in fixed_sample(len(examples), 31)]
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
