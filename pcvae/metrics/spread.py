"""Standard errors: how far a score would move on another test set of the same size."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from data_prep.tokenizer import tokenize
from pcvae.metrics.bleu import bleu_from_statistics, bleu_statistics
from pcvae.metrics.ngrams import Tokens, ngrams

_RESAMPLES = 1000


def standard_errors(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], seed: int = 0
) -> dict[str, float]:
    """The standard errors of `bleu`, `distinct_1` and `distinct_2`; 0 for a single reply."""
    bleu = _bootstrap_bleu(bleu_statistics(hypotheses, references), seed)
    replies = [tokenize(text) for text in hypotheses]
    return {
        "bleu": bleu,
        "distinct_1": _jackknife_distinct(replies, 1),
        "distinct_2": _jackknife_distinct(replies, 2),
    }


def _bootstrap_bleu(statistics: np.ndarray, seed: int) -> float:
    rng, replies = np.random.default_rng(seed), len(statistics)
    draws = (rng.integers(replies, size=replies) for _ in range(_RESAMPLES))
    scores = [bleu_from_statistics(np.bincount(d, minlength=replies) @ statistics) for d in draws]
    return float(np.std(scores, ddof=1))


def _jackknife_distinct(replies: Sequence[Tokens], n: int) -> float:
    """Leave out each reply in turn.

    A bootstrap would copy replies, and a copy adds n-grams but no new ones, which lowers Distinct.
    """
    kinds = [set(ngrams(reply, n)) for reply in replies]
    holders = Counter(ngram for kind in kinds for ngram in kind)
    only_here = np.array([sum(holders[ngram] == 1 for ngram in kind) for kind in kinds])
    sizes = np.array([max(0, len(reply) - n + 1) for reply in replies])
    without = (len(holders) - only_here) / np.maximum(1, sizes.sum() - sizes)  # [replies]
    return float(np.sqrt((len(replies) - 1) * without.var()))
