"""Word vectors that know where they came from: a file, or the training text itself."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load, save

from data_prep.errors import DataError
from data_prep.tokenizer import tokenize
from data_prep.word_vectors import read_word_vectors
from pcvae.metrics.embedding import unit
from pcvae.metrics.ngrams import Tokens

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_WORDS = 50_000
_WINDOW = 5
_NEIGHBOUR_SMOOTHING = 0.75  # Without it, PMI overrates rare neighbours.


class WordVectors(dict[str, np.ndarray]):
    """A map from token to vector, whose `source` describes it for a report."""

    def __init__(self, vectors: Mapping[str, np.ndarray], source: str) -> None:
        super().__init__(vectors)
        self.source = source

    def to_bytes(self) -> bytes:
        names = np.frombuffer(json.dumps([self.source, *self]).encode(), np.uint8)
        return save({"names": names, "table": np.stack(list(self.values()))})

    @classmethod
    def from_bytes(cls, content: bytes) -> "WordVectors":
        stored = load(content)
        source, *words = json.loads(stored["names"].tobytes())
        return cls(dict(zip(words, stored["table"], strict=True)), source)


def load_word_vectors(location: str, texts: Iterable[str]) -> WordVectors:
    """The vectors that a file holds for the tokens of `texts`."""
    words = {token for text in set(texts) for token in tokenize(text)}
    vectors = read_word_vectors(location, words)
    if not vectors:
        raise DataError(
            f"{location} has no vector for any word of these texts. "
            "Use vectors of lower-cased words in the texts' language."
        )
    return WordVectors(vectors, f"{location} ({len(vectors):,} of {len(words):,} words found)")


def derive_word_vectors(texts: Iterable[str], dimensions: int = 100, seed: int = 0) -> WordVectors:
    """Vectors from the training turns: a truncated SVD of their positive PMI."""
    from sklearn.utils.extmath import randomized_svd

    token_lists = [tokenize(text) for text in texts]
    counts = Counter(token for tokens in token_lists for token in tokens)
    words = sorted(counts, key=lambda word: (-counts[word], word))[:_MAX_WORDS]
    ppmi = _positive_pmi(_count_neighbours(token_lists, words))
    if ppmi.nnz == 0:
        raise DataError(
            "The training text is too small to derive word vectors from. "
            "Use more text, or give a file of word vectors."
        )
    left, strengths, _ = randomized_svd(ppmi, min(dimensions, len(words)), random_state=seed)
    table = unit(left * np.sqrt(strengths)).astype(np.float32)  # [words, dimensions]
    # The row of a word with no neighbours is rounding noise, which `unit` has blown up.
    placed = np.flatnonzero(ppmi.sum(axis=1))
    return WordVectors(
        {words[row]: table[row] for row in placed},
        f"derived from the training text (PPMI and SVD, {table.shape[1]} dimensions, "
        f"{len(placed):,} words, seed {seed})",
    )


def _count_neighbours(token_lists: Sequence[Tokens], words: Sequence[str]) -> "csr_array":
    """[words, words]: how often two words lie within `_WINDOW` tokens of each other in a turn."""
    from scipy.sparse import csr_array

    rows = {word: row for row, word in enumerate(words)}
    ids = np.fromiter((rows.get(t, -1) for tokens in token_lists for t in tokens), dtype=np.int32)
    turns = np.repeat(np.arange(len(token_lists)), [len(tokens) for tokens in token_lists])
    counts = csr_array((len(words), len(words)))
    for gap in range(1, _WINDOW + 1):
        left, right = ids[:-gap], ids[gap:]
        kept = (turns[:-gap] == turns[gap:]) & (left >= 0) & (right >= 0)
        counts += csr_array((np.ones(kept.sum()), (left[kept], right[kept])), shape=counts.shape)
    return counts + counts.T


def _positive_pmi(counts: "csr_array") -> "csr_array":
    totals = counts.sum(axis=1)
    weights = totals**_NEIGHBOUR_SMOOTHING
    pairs = counts.tocoo()
    ratios = pairs.data * weights.sum() / (totals[pairs.row] * weights[pairs.col])
    pairs.data = np.log(np.maximum(ratios, 1))
    pairs.eliminate_zeros()
    return pairs.tocsr()
