"""The validation score, which names the best checkpoint and ranks a search's trials."""

from collections.abc import Sequence

import numpy as np

from data_prep.tokenizer import tokenize
from pcvae.decoding.consensus import ngram_rows
from pcvae.metrics.diversity import distinct

_SHUFFLES = 20


def validation_score(replies: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """relevance × √diversity.

    Relevance is the F1 of words and word pairs against the true reply, less the same against
    other contexts' replies, in points of 100: one reply to everything earns 0, and so, on average,
    do random replies. Diversity is Distinct-2 as a share of the references' own, at most 1.
    """
    ours, theirs = ([tokenize(text) for text in texts] for texts in (replies, references))
    count = len(ours)
    rows = ngram_rows([*ours, *theirs], longest=2)
    sizes = np.diff(rows.indptr)

    def mean_f1(shift: int) -> float:
        others = count + np.roll(np.arange(count), shift)
        matches = rows[:count].multiply(rows[others]).sum(1)
        return float(np.mean(2 * matches / np.maximum(sizes[:count] + sizes[others], 1)))

    shifts = {count * k // (_SHUFFLES + 1) for k in range(1, _SHUFFLES + 1)} - {0}
    chance = sum(map(mean_f1, sorted(shifts))) / max(1, len(shifts))
    relevance = round(100 * (mean_f1(0) - chance), 9) + 0.0  # so that equal scores tie exactly
    distinct_2 = distinct(ours, 2)
    diversity = min(1.0, distinct_2 / (distinct(theirs, 2) or 1.0))
    return {
        "score": relevance * diversity**0.5,
        "relevance": relevance,
        "diversity": diversity,
        "distinct_2": distinct_2,
    }
