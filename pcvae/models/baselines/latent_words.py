"""What DCVAE knows of each word before it trains: its cluster, and its worth as a keyword."""

import warnings

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.inputs.packing import Packed
from pcvae.layers.words import WordEmbedding

_MOST_REPLIES = 20_000


class LatentWords(WordEmbedding):
    """A WordEmbedding, so that a fine-tune matches its buffers to a new vocabulary by text too."""

    clusters: Tensor  # (V,)
    idf: Tensor  # (V,) 0 for a word that is never a keyword

    def __init__(self, words: int, size: int) -> None:
        super().__init__(words, size)
        self.register_buffer("clusters", torch.zeros(words, dtype=torch.long))
        self.register_buffer("idf", torch.zeros(words))

    @torch.no_grad()
    def initialise(self, examples: Examples, embedding: Tensor) -> None:
        sample = fixed_sample(len(examples), _MOST_REPLIES)
        given = examples.settings.word_vectors is not None
        vectors = embedding.cpu().numpy() if given else _derived_vectors(examples, sample)
        self.weight.copy_(embedding)
        self.clusters.copy_(torch.from_numpy(_k_means(vectors, examples.settings.word_clusters)))
        self.idf.copy_(torch.from_numpy(_keyword_idf(examples, sample)))

    def keywords(self, reply: Packed) -> tuple[Tensor, Tensor]:
        """Each reply's word of highest tf-idf (B,), and whether it has one (B,)."""
        words = len(self.idf)
        counts = self.idf.new_zeros(len(reply) * words).index_add(
            0, reply.rows * words + reply.tokens, self.idf.new_ones(len(reply.tokens))
        )
        scores, keywords = (counts.view(-1, words) * self.idf).max(1)
        return keywords, scores > 0


def _derived_vectors(examples: Examples, sample: list[int]) -> np.ndarray:
    """Untrained embeddings are random, and so would their clusters be."""
    from pcvae.metrics.word_vectors import derive_word_vectors

    vectors = derive_word_vectors(examples.split.references(number)[0] for number in sample)
    absent = np.zeros_like(next(iter(vectors.values())))
    return np.stack([vectors.get(word, absent) for word in examples.vocabulary.words])


def _k_means(vectors: np.ndarray, clusters: int) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # Every worker must find the same clusters, and threads add up their sums in any order.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # an empty cluster is never drawn
        return KMeans(min(clusters, len(vectors)), random_state=0).fit_predict(vectors)


def _keyword_idf(examples: Examples, sample: list[int]) -> np.ndarray:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = examples.vocabulary.words
    present = np.concatenate([np.unique(examples.reply(number)) for number in sample])
    idf = 1 + np.log((1 + len(sample)) / (1 + np.bincount(present, minlength=len(words))))
    # The special tokens start with "<" and clitics with an apostrophe, all but one.
    return idf * [w[0].isalnum() and w not in ENGLISH_STOP_WORDS and w != "n't" for w in words]
