"""Whether one system's replies are nearer to the team's than another's."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from data_prep.feedback import is_same
from data_prep.tokenizer import tokenize
from pcvae.replies.select import ngram_rows

_LEVEL = 0.05
_LEAST_POINTS = 1.0  # two trainings of one recipe may truly differ by less
_FLIPS = 4000


class Difference(NamedTuple):
    verdict: Literal["better", "same", "worse"]
    points: float  # the newer one's lead
    p_value: float


def match(reply: str | None, true: str) -> float:
    """Points of 100: half for the very text, and half by the F1 of words and pairs of words."""
    if reply is None:
        return 0.0
    rows = ngram_rows([tokenize(reply), tokenize(true)], longest=2)
    f1 = 2 * rows[[0]].multiply(rows[[1]]).sum() / max(1, rows.sum())
    return 50 * (float(f1) + is_same(reply, true))


def paired_test(
    old: Sequence[float], new: Sequence[float], conversations: Sequence[Hashable]
) -> Difference:
    """A randomisation test. The replies of one conversation change sides together."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(conversations))}
    leads = np.bincount(np.array([numbers[c] for c in conversations], int), np.subtract(new, old))
    points, leads, rng = leads.sum() / max(1, len(old)), leads[leads != 0], np.random.default_rng(0)
    flipped = (rng.choice((-1.0, 1.0), len(leads)) @ leads for _ in range(_FLIPS))
    p_value = (1 + sum(abs(each) >= abs(leads.sum()) - 1e-9 for each in flipped)) / (1 + _FLIPS)
    if p_value > _LEVEL or abs(points) < _LEAST_POINTS:
        return Difference("same", float(points), float(p_value))
    return Difference("better" if points > 0 else "worse", float(points), float(p_value))
