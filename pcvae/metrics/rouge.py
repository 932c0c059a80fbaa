"""Weighted ROUGE F1, the measure of suggested replies in SimSR and STAR (Towle and Zhou 2023)."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from statistics import fmean

from data_prep.tokenizer import tokenize
from pcvae.metrics.inputs import check_aligned
from pcvae.metrics.ngrams import Ngram, Tokens, ngrams, without_punctuation
from pcvae.text.tokens import spaced

_WEIGHTS = {1: 1 / 6, 2: 1 / 3, 3: 1 / 2}


def weighted_rouge(a: Tokens, b: Tokens) -> float:
    """ROUGE-1/6 + ROUGE-2/3 + ROUGE-3/2, each an F1, from 0 to 1."""
    total = 0.0
    for weight, ours, theirs in zip(
        _WEIGHTS.values(), _ngram_sets(tuple(a)), _ngram_sets(tuple(b)), strict=True
    ):
        if shared := len(ours & theirs):
            total += weight * 2 * shared / (len(ours) + len(theirs))
    return total


def best_rouge(suggestions: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> float:
    """The mean over contexts of the best suggestion's score against any reference, 0 to 100."""
    check_aligned(suggestions, references)
    return 100 * fmean(
        max((_text_rouge(text, true) for text in texts for true in group), default=0.0)
        for texts, group in zip(suggestions, references, strict=True)
    )


def self_rouge(suggestions: Sequence[Sequence[str]]) -> float | None:
    """The mean score between two suggestions for one context, 0 to 100: lower is more varied.
    None if no context has two."""
    means = [
        fmean(_text_rouge(a, b) for a, b in combinations(texts, 2))
        for texts in suggestions
        if len(texts) > 1
    ]
    return 100 * fmean(means) if means else None


def suggestion_scores(
    suggestions: Sequence[Sequence[str]], references: Sequence[Sequence[str]]
) -> dict[str, float | None]:
    """The scores of up to three suggestions for each context."""
    different = (len({tuple(without_punctuation(_tokens(t))) for t in s}) for s in suggestions)
    return {
        "rouge_at_3": best_rouge(suggestions, references),
        "self_rouge": self_rouge(suggestions),
        "suggestions_differ": fmean(count == 3 for count in different),
    }


def _text_rouge(a: str, b: str) -> float:
    return weighted_rouge(_tokens(a), _tokens(b))


@lru_cache(maxsize=1024)
def _tokens(text: str) -> list[str]:
    return tokenize(spaced(text))


@lru_cache(maxsize=1024)
def _ngram_sets(tokens: tuple[str, ...]) -> list[frozenset[tuple[Ngram, int]]]:
    """Repeats are numbered, so that the intersection of two sets clips their counts."""
    counts = (Counter(ngrams(tokens, n)) for n in _WEIGHTS)
    return [frozenset((gram, i) for gram in count for i in range(count[gram])) for count in counts]
