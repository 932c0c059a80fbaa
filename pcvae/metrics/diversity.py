"""How varied a set of replies is. Every figure pools all the replies."""

import math
from collections.abc import Iterable, Sequence

from pcvae.metrics.ngrams import Tokens, count_ngrams


def distinct(token_lists: Iterable[Tokens], n: int) -> float:
    """Distinct-n: unique n-grams over all n-grams, or 0 where there are none."""
    counts = count_ngrams(token_lists, n)
    return len(counts) / max(1, counts.total())


def conditional_bigram_entropy(token_lists: Sequence[Tokens]) -> float:
    """Bits of surprise in the next token, by the MultiWOZ evaluator's formula."""
    words = count_ngrams(token_lists, 1)
    bits = math.fsum(
        count * math.log2(words[bigram[:1]] / count)
        for bigram, count in count_ngrams(token_lists, 2).items()
    )
    return bits / max(1, words.total())
