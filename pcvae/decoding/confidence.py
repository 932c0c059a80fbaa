"""The chance that a reply is close to what a person would write, fitted on validation data."""

import base64
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from data_prep.context import Context
from pcvae.decoding.generate import Candidate
from pcvae.plans.terms import hashed, masked, word_pairs

CLOSE = 0.25  # the weighted ROUGE from which a reply counts as close

_BITS = 2**20
_SMOOTHING = 0.02  # so that a sample with no miss, or no hit, still has a finite fit


@dataclass(frozen=True)
class Confidence:
    """A logistic regression, times a factor that falls to 0 for a turn unlike any in training.
    Validation data has no such turns, so it cannot teach that."""

    seen_pairs: str  # a bit for each hashed pair of words in the turns that were answered
    usual: float = 1.0  # the familiarity below which the factor falls
    weights: Sequence[float] = ()  # the bias first

    @classmethod
    def knowing(cls, turns: Iterable[str]) -> Self:
        bits = np.zeros(_BITS, bool)
        bits[hashed({pair for turn in turns for pair in word_pairs(masked(turn))}, _BITS)] = True
        return cls(base64.b64encode(np.packbits(bits).tobytes()).decode())

    def fitted(
        self, contexts: Sequence[Context], replies: Sequence[Candidate], overlaps: Sequence[float]
    ) -> Self:
        from sklearn.linear_model import LogisticRegression

        familiar = [self.familiarity(context) for context in contexts]
        rows = [_features(*pair) for pair in zip(replies, familiar, strict=True)]
        close = np.where(np.array(overlaps) >= CLOSE, 1 - _SMOOTHING, _SMOOTHING)
        labels, weights = np.repeat([1, 0], len(rows)), np.concatenate([close, 1 - close])
        fit = LogisticRegression(C=10).fit(rows * 2, labels, sample_weight=weights)
        usual = max(np.percentile(familiar, 10), np.median(familiar) / 2, 0.01)
        return replace(
            self, usual=float(usual), weights=[*fit.intercept_.tolist(), *fit.coef_[0].tolist()]
        )

    def of(self, context: Context, candidates: Sequence[Candidate]) -> list[float]:
        familiar = self.familiarity(context)
        logits = np.array([[1, *_features(each, familiar)] for each in candidates]) @ self.weights
        return (min(1, familiar / self.usual) ** 3 / (1 + np.exp(-logits))).tolist()

    def familiarity(self, context: Context) -> float:
        """The share of the last turn's word pairs, values masked, that training had."""
        return float(self._bits[hashed(word_pairs(masked(context.turns[-1])), _BITS) or [0]].mean())

    @cached_property
    def _bits(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.seen_pairs), np.uint8))

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()


def _features(reply: Candidate, familiarity: float) -> list[float]:
    length = math.log1p(len(reply.text)) / 4
    return [reply.agreement, reply.probability or 0, bool(reply.unsupported), length, familiarity]
