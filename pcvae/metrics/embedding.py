"""Similarity of two sentences in a space of word vectors: average, greedy and extrema."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pcvae.metrics.ngrams import Tokens

Vectors = Mapping[str, np.ndarray]

_GREEDY_ROWS = 256  # Bounds the word-by-word table of two very long texts.


def embedding_scores(
    hypotheses: Sequence[Tokens], references: Sequence[Sequence[Tokens]], vectors: Vectors
) -> dict[str, float]:
    """Each measure's mean over replies of the best reference's score."""
    best = [
        np.max([similarities(hypothesis, reference, vectors) for reference in group], axis=0)
        for hypothesis, group in zip(hypotheses, references, strict=True)
    ]
    return dict(zip(MEASURES, np.mean(best, axis=0).tolist(), strict=True))


def similarities(first: Tokens, second: Tokens, vectors: Vectors) -> list[float]:
    """One score per entry of `MEASURES`. Unknown words are skipped; no known word scores 0."""
    a, b = (
        np.array([vectors[token] for token in tokens if token in vectors], dtype=np.float64)
        for tokens in (first, second)
    )  # [words, dimensions] each
    return [measure(a, b) if len(a) and len(b) else 0.0 for measure in MEASURES.values()]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1; a zero vector stays zero."""
    lengths = np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True))
    return vectors / np.where(lengths > 0, lengths, 1)


def _average(a: np.ndarray, b: np.ndarray) -> float:
    return float(unit(a.sum(axis=0)) @ unit(b.sum(axis=0)))


def _greedy(a: np.ndarray, b: np.ndarray) -> float:
    a, b = unit(a), unit(b)
    return (_mean_best_match(a, b) + _mean_best_match(b, a)) / 2


def _mean_best_match(a: np.ndarray, b: np.ndarray) -> float:
    starts = range(0, len(a), _GREEDY_ROWS)
    return float(sum((a[i : i + _GREEDY_ROWS] @ b.T).max(axis=1).sum() for i in starts) / len(a))


def _extrema(a: np.ndarray, b: np.ndarray) -> float:
    return float(unit(_furthest_from_zero(a)) @ unit(_furthest_from_zero(b)))


def _furthest_from_zero(words: np.ndarray) -> np.ndarray:
    high, low = words.max(axis=0), words.min(axis=0)
    return np.where(high >= -low, high, low)


MEASURES: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "embedding_average": _average,
    "embedding_greedy": _greedy,
    "embedding_extrema": _extrema,
}
