"""DCVAE (Gao et al., 2019), reconstructed: the latent is one word, drawn by way of its cluster."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.noise import Noise
from pcvae.inputs.order import fixed_sample
from pcvae.inputs.packing import Packed
from pcvae.layers.words import WordEmbedding, WordOutput
from pcvae.models.gaussian import BagOfWords
from pcvae.models.latent import Draw, Inference, Latent, Loss, Step
from pcvae.models.sampling import choose
from pcvae.settings.fields import Decoding, Settings

_MOST_REPLIES = 20_000
_NEVER = -1e4  # a logit; minus infinity would put NaN into the KL


class LatentWords(WordEmbedding):
    """What is known of each word before training: its cluster, and its worth as a keyword.
    A WordEmbedding, so that a fine-tune matches its buffers to a new vocabulary by text too."""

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


class WordChoice(NamedTuple):
    """Log-probabilities of the two stages."""

    cluster: Tensor  # (B, K)
    word: Tensor  # (B, V) each word within its own cluster

    def joint(self, clusters: Tensor) -> Tensor:
        return self.cluster.index_select(1, clusters) + self.word  # (B, V)

    def sample(
        self, clusters: Tensor, noise: Noise, temperature: float, pinned: Tensor | None = None
    ) -> Tensor:
        """A cluster and a word of it, (B, 2). A pinned word brings its own cluster."""
        uniform = noise.uniform("codes", 2, self.word)
        cluster = choose(self.cluster, uniform[:, 0], temperature)
        if pinned is not None:
            cluster = torch.where(pinned[:, 0] < 0, cluster, pinned[:, 0])
        within = self.word.masked_fill(clusters != cluster[:, None], _NEVER)
        word = choose(within, uniform[:, 1], temperature)
        if pinned is not None:
            word = torch.where(pinned[:, 1] < 0, word, pinned[:, 1])
        return torch.stack([clusters[word], word], 1)


class WordChooser(nn.Module):
    """A prior or recognition network."""

    def __init__(self, input_size: int, settings: Settings, words: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(input_size, settings.vector_size)
        self.cluster = nn.Linear(settings.vector_size, settings.word_clusters)
        self.word = WordOutput(settings.vector_size, words)

    def forward(self, inputs: Tensor, clusters: Tensor) -> WordChoice:
        hidden = self.hidden(inputs).tanh()
        of_cluster, of_word = self.cluster(hidden), self.word(hidden)
        empty = torch.ones_like(of_cluster[0], dtype=torch.bool).index_fill(0, clusters, False)
        # A softmax over each cluster's words, all at once.
        index, zeros = clusters.expand_as(of_word), torch.zeros_like(of_cluster)
        peaks = zeros.scatter_reduce(1, index, of_word.detach(), "amax", include_self=False)
        of_word = of_word - peaks.gather(1, index)
        totals = zeros.scatter_add(1, index, of_word.exp()).masked_fill(empty, 1)
        return WordChoice(
            of_cluster.masked_fill(empty, _NEVER).log_softmax(1),
            of_word - totals.log().gather(1, index),
        )


class DiscreteCVAE(Latent):
    encodes_replies = True

    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words)
        size, self.size = settings.vector_size, settings.embedding_size
        self.code_sizes = (settings.word_clusters, words)
        self.words = LatentWords(words, self.size)
        self.cluster_embedding = nn.Embedding(settings.word_clusters, self.size)
        nn.init.uniform_(self.cluster_embedding.weight, -0.7, 0.7)
        self.prior = WordChooser(size, settings, words)
        self.recognition = WordChooser(2 * size, settings, words)
        self.bag_of_words = (
            BagOfWords(size + self.size, size, words) if settings.bow_weight else None
        )

    def initialise(self, examples: Examples, embedding: Tensor) -> None:
        self.words.initialise(examples, embedding)

    def forward(self, e_c: Tensor, e_x: Tensor | None, batch: Batch, step: Step) -> Inference:
        assert e_x is not None
        settings, clusters = self.settings, self.words.clusters
        posterior = self.recognition(torch.cat([e_x, e_c], 1), clusters)
        log_q, log_p = posterior.joint(clusters), self.prior(e_c, clusters).joint(clusters)
        q = log_q.exp()
        word = posterior.sample(clusters, step.noise, temperature=1.0)[:, 1]

        keyword, found = self.words.keywords(batch.reply)
        guessing = -(log_q + log_p).gather(1, keyword[:, None])[:, 0] * found
        pretraining = self.training and step.number < settings.keyword_steps
        if pretraining:
            word = torch.where(found, keyword, word)
            h_z = self.embed(word)
        else:
            # Straight through: the drawn word's vector, with the gradient of the expected one.
            table = self.embed(torch.arange(len(clusters), device=word.device))
            expected = q @ table.detach()
            h_z = table.index_select(0, word) + (expected - expected.detach())

        annealed = step.warm_up(settings.kl_warmup_steps, start=settings.keyword_steps)
        losses = {
            "kl": Loss((q * (log_q - log_p)).sum(1), settings.lambda1 * annealed),
            "keyword": Loss(guessing, float(pretraining)),
        }
        if self.bag_of_words is not None:
            bag = self.bag_of_words(torch.cat([e_c, h_z], 1), batch.reply)
            losses["bag_of_words"] = Loss(bag, settings.bow_weight)
        return Inference(h_z, losses, torch.stack([clusters[word], word], 1))

    def draw(self, e_c: Tensor, noise: Noise, decoding: Decoding, pinned: Tensor | None) -> Draw:
        prior = self.prior(e_c, self.words.clusters)
        codes = prior.sample(self.words.clusters, noise, decoding.code_temperature, pinned)
        chances = [stage.gather(1, codes[:, k, None]) for k, stage in enumerate(prior)]
        return Draw(self.embed(codes[:, 1]), codes, torch.cat(chances, 1).exp())

    def embed(self, words: Tensor) -> Tensor:
        """h_z: a word's vector plus its cluster's."""
        return self.words(words) + self.cluster_embedding(self.words.clusters[words])
