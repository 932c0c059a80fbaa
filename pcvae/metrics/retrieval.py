"""Replies taken from the training pairs: two baselines, and extra references."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from data_prep.errors import DataError
from data_prep.tokenizer import tokenize
from pcvae.metrics.embedding import Vectors
from pcvae.metrics.ngrams import without_punctuation

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_NEIGHBOURS = 200  # Contexts searched for different replies.
_CHUNK_CELLS = 2**22  # Similarities held at once: 16 MB.


@dataclass(frozen=True)
class ExtraReferences:
    """The retrieved references of each context, and the label that a report must give them."""

    references: list[list[str]]
    source: str = "retrieved from the training split, unvetted"


def random_replies(replies: Sequence[str], count: int, seed: int = 0) -> list[str]:
    """`count` training replies drawn with replacement: what ignoring the context scores."""
    if len(replies) == 0:
        raise DataError("There are no training replies to draw from. Pass at least one.")
    return [replies[i] for i in np.random.default_rng(seed).integers(len(replies), size=count)]


class Retriever:
    """A tf-idf index of training pairs. A context is one string: its turns, joined by spaces."""

    def __init__(self, contexts: Sequence[str], replies: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

        if len(contexts) != len(replies):
            raise DataError(
                f"The numbers of training contexts ({len(contexts):,}) and replies "
                f"({len(replies):,}) differ. Pass one reply per context."
            )
        if not any(map(_words, contexts)):
            raise DataError("No training context holds a word. Retrieval needs at least one.")
        self._replies = replies
        self._counter = CountVectorizer(analyzer=_words, dtype=np.float32)
        self._counts = self._counter.fit_transform(contexts)  # [pairs, words], sparse
        self._weighting = TfidfTransformer()
        self._tfidf = self._weighting.fit_transform(self._counts)

    def replies(self, contexts: Sequence[str]) -> list[str]:
        """The reply to the training context nearest to each context; the earliest wins a tie."""
        return [self._replies[int(row.argmax())] for row in self._similarities(contexts)]

    def suggestions(self, contexts: Sequence[str], count: int = 3) -> list[list[str]]:
        """Different replies to the nearest training contexts, starting with that of `replies`."""
        return [self._different_replies(row, count) for row in self._similarities(contexts)]

    def extra_references(
        self, contexts: Sequence[str], vectors: Vectors, candidates: int = 1000, keep: int = 10
    ) -> ExtraReferences:
        """NEXUS's extra references (Shen et al. 2018, A.4), without its human judges.

        The nearest `candidates` by tf-idf are reranked, and the replies to the best `keep` are
        returned. A training context that shares no word is never used, so a list may be short.
        """
        if not vectors:
            raise DataError("Extra references need word vectors. Load or derive some.")
        reranker = _Reranker(self._counts, self._counter.vocabulary_, vectors)
        references = []
        for context, row in zip(contexts, self._similarities(contexts), strict=True):
            pairs = _largest_positive(row, candidates)
            best = reranker.order(_words(context), pairs)[:keep] if len(pairs) else pairs
            references.append([self._replies[pair] for pair in best])
        return ExtraReferences(references)

    def _different_replies(self, similarities: np.ndarray, count: int) -> list[str]:
        found: dict[tuple[str, ...], str] = {}
        for _ in range(min(_NEIGHBOURS, len(similarities))):
            nearest = int(similarities.argmax())  # a few passes cost less than one sort
            similarities[nearest] = -1
            found.setdefault(tuple(_words(self._replies[nearest])), self._replies[nearest])
            if len(found) == count:
                break
        return list(found.values())

    def _similarities(self, contexts: Sequence[str]) -> Iterator[np.ndarray]:
        """For each context, its tf-idf cosine with every training context: [pairs]."""
        step = max(1, _CHUNK_CELLS // max(self._tfidf.shape))
        for start in range(0, len(contexts), step):
            counts = self._counter.transform(contexts[start : start + step])
            # Nearly every two contexts share a word, so a dense product beats a sparse one.
            queries = self._weighting.transform(counts).T.toarray(order="C")  # [words, chunk]
            yield from np.ascontiguousarray((self._tfidf @ queries).T)


class _Reranker:
    """Compares contexts by their summed word vectors and by their sets of words."""

    def __init__(self, counts: "csr_matrix", columns: dict[str, int], vectors: Vectors) -> None:
        self._columns, self._vectors = columns, vectors
        self._zero = np.zeros(len(next(iter(vectors.values()))))
        table = [vectors.get(word, self._zero) for word in sorted(columns, key=columns.__getitem__)]
        self._sums = counts @ np.array(table, dtype=np.float64)  # [pairs, dimensions]
        self._lengths = np.linalg.norm(self._sums, axis=1)
        self._holds = counts.sign()  # [pairs, words], 0 or 1
        self._sizes = counts.getnnz(axis=1)

    def order(self, words: list[str], pairs: np.ndarray) -> np.ndarray:
        """The training `pairs`, with the context most like `words` first."""
        total = sum((self._vectors.get(word, self._zero) for word in words), self._zero)
        length, lengths = np.linalg.norm(total), self._lengths[pairs]
        dots = self._sums[pairs] @ total
        cosine = dots / np.where(length * lengths > 0, length * lengths, 1)
        distance = np.sqrt(np.maximum(length**2 + lengths**2 - 2 * dots, 0))

        asked = np.zeros(len(self._columns), dtype=np.float32)
        asked[[self._columns[word] for word in words if word in self._columns]] = 1
        shared = self._holds[pairs] @ asked
        jaccard = shared / (self._sizes[pairs] + len(set(words)) - shared)

        # The paper averages a similarity with two distances; here all three point one way.
        merit = _rescale(cosine) + _rescale(jaccard) + _rescale(-distance)
        return pairs[np.argsort(-merit, kind="stable")]


def _words(text: str) -> list[str]:
    return without_punctuation(tokenize(text))


def _largest_positive(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest positive values, best first, earliest in a tie."""
    floor = np.partition(values, -count)[-count] if count < len(values) else 0
    positions = np.flatnonzero(values >= floor if floor > 0 else values > 0)
    return positions[np.argsort(-values[positions], kind="stable")[:count]]


def _rescale(values: np.ndarray) -> np.ndarray:
    """Stretch to run from 0 to 1. Values that differ only by rounding all become 0."""
    span = np.ptp(values)
    return (values - values.min()) / span if span > 1e-9 else np.zeros(len(values))
