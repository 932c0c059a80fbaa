"""A few replies that differ, and between them cover what is likely to be wanted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcvae.decoding.generate import Candidate
from pcvae.inputs.tokens import folded, split
from pcvae.metrics.rouge import weighted_rouge

_ALIKE = 0.6  # the weighted ROUGE above which two replies say the same


class Suggestion(NamedTuple):
    reply: str
    plan: str | None
    probability: float  # the plan's; with no plans, the share of candidates that are nearest it
    unsupported: list[str]
    confidence: float | None


def pick(candidates: Sequence[Candidate], count: int, prefer_supported: bool) -> list[Suggestion]:
    """The winner, then each time the reply that most raises the expected overlap of the best one
    with a candidate. Fewer than `count` if the candidates have no more different texts."""
    tokens = [list(map(folded, split(each.text))) for each in candidates]
    overlaps = np.array([[1.0 if a == b else weighted_rouge(a, b) for b in tokens] for a in tokens])
    weights = np.array([each.weight for each in candidates])
    plans = [each.codes if each.probability is not None else n for n, each in enumerate(candidates)]
    chosen = [0]

    def merit(number: int) -> tuple[bool, bool, float]:
        covered = overlaps[[*chosen, number]].max(0) @ weights
        is_fit = not (prefer_supported and candidates[number].unsupported)
        return is_fit, overlaps[number, chosen].max() < _ALIKE, covered

    while len(chosen) < count:
        others = [n for n in range(len(tokens)) if all(tokens[n] != tokens[c] for c in chosen)]
        others = [n for n in others if all(plans[n] != plans[c] for c in chosen)] or others
        if not others:
            break
        chosen.append(max(others, key=merit))
    shares = np.bincount(overlaps[chosen].argmax(0), weights, len(chosen)).tolist()
    return [
        Suggestion(c.text, c.plan, c.probability or share, c.unsupported, c.confidence)
        for c, share in zip((candidates[number] for number in chosen), shares, strict=True)
    ]
