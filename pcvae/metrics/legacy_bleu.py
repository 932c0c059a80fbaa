"""Sentence BLEU under `method7` smoothing as NLTK had it up to 3.4.5.

The dialogue CVAE papers report this figure. Later NLTK releases changed the formula twice, so it
is written out here. It is generous: a perfect match scores above 1.
"""

import math
from collections import Counter
from collections.abc import Sequence

from pcvae.metrics.ngrams import Ngram, Tokens, ngrams

BLEU_1 = (1.0, 0.0, 0.0, 0.0)
BLEU_3 = (1 / 3, 1 / 3, 1 / 3)
BLEU_4 = (0.25, 0.25, 0.25, 0.25)


def legacy_bleu(
    hypothesis: Tokens, references: Sequence[Tokens], weights: Sequence[float]
) -> float:
    length = len(hypothesis)
    # A one-token reply made NLTK divide by ln 1, and the papers' scripts scored that 0.
    if length < 2:
        return 0.0
    precisions = [_precision(hypothesis, references, n) for n in range(1, len(weights) + 1)]
    if precisions[0] == 0:
        return 0.0

    # An order with no match gets a stand-in. Each order is then averaged with its neighbours,
    # where the last one's upper neighbour is always the 5-gram precision.
    precisions = [p or 1 / (i + 5 / math.log(length)) for i, p in enumerate(precisions)]
    precisions.append(_precision(hypothesis, references, 5))
    smoothed, log_score = precisions[0] + 1, 0.0
    for i, weight in enumerate(weights):
        smoothed = (smoothed + precisions[i] + precisions[i + 1]) / 3
        log_score += weight * math.log(smoothed)

    closest = min(map(len, references), key=lambda other: (abs(other - length), other))
    return math.exp(min(0.0, 1 - closest / length) + log_score)


def _precision(hypothesis: Tokens, references: Sequence[Tokens], n: int) -> float:
    """The share of the reply's n-grams that match, each clipped to its most in one reference."""
    counts = Counter(ngrams(hypothesis, n))
    matches: Counter[Ngram] = Counter()
    for reference in references:
        matches |= counts & Counter(filter(counts.__contains__, ngrams(reference, n)))
    return matches.total() / max(1, counts.total())
