"""The GRU encoders and decoder that every variant shares (sections 3.1 and 3.2)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pcvae.backbones.interface import Backbone
from pcvae.backbones.spec import BackboneSpec
from pcvae.inputs.examples import Examples
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Packed
from pcvae.layers.gru import PackedGRU
from pcvae.layers.mlp import MLP
from pcvae.layers.words import WordEmbedding, WordOutput
from pcvae.settings.fields import Settings


class Encoder(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        layers, size = settings.gru_layers, settings.hidden_size
        self.gru = PackedGRU(settings.embedding_size, size, layers)
        self.compress = MLP(layers * size, settings.vector_size, settings.mlp_layers)

    def forward(self, vectors: Tensor, lookup: Tensor | None, packed: Packed) -> Tensor:
        final = self.gru(vectors, lookup, packed).final  # (layers, B, H)
        return self.compress(final.transpose(0, 1).flatten(1))  # (B, D)


class GRUState(NamedTuple):
    hidden: Tensor  # (layers, B, H)
    condition: Tensor | None  # (B, D)

    def select(self, rows: Tensor) -> "GRUState":
        condition = None if self.condition is None else self.condition[rows]
        return GRUState(self.hidden[:, rows], condition)


class GRUBackbone(Backbone):
    """It keeps nothing of a context beyond e_c, so it is its own `EncodedContext`."""

    def __init__(self, spec: BackboneSpec, latent_size: int, encodes_replies: bool) -> None:
        super().__init__(spec)
        settings, words = spec.settings, len(spec.vocabulary)
        size, hidden, layers = settings.vector_size, settings.hidden_size, settings.gru_layers
        self.embedding = WordEmbedding(words, settings.embedding_size)
        self.context_encoder = Encoder(settings)
        if encodes_replies:
            self.reply_encoder = Encoder(settings)
        # The first layer's columns for e_c are the paper's undefined projection e'_c.
        self.reconstruct = MLP(size + latent_size, size, settings.mlp_layers)
        self.first_state = nn.Linear(size, layers * hidden)
        step_inputs = settings.embedding_size + (size if settings.condition_every_step else 0)
        self.decoder = PackedGRU(step_inputs, hidden, layers)
        self.output = WordOutput(hidden, words)
        self.output.start_at_zipfs_law()

    def initialise(self, examples: Examples, warn: Callable[[str], None]) -> Tensor:
        if source := self.settings.word_vectors:
            self.embedding.load_vectors(source, self.spec.vocabulary.words, warn)
        return self.embedding.weight.detach()

    def encode(self, contexts: Packed, noise: Noise) -> "GRUBackbone":
        return self

    def encode_context(self, context: Packed) -> Tensor:
        return self._encode(self.context_encoder, context)

    def encode_reply(self, reply: Packed) -> Tensor:
        return self._encode(self.reply_encoder, reply)

    def reply_loss(self, e_c: Tensor, latent: Tensor, reply: Packed, noise: Noise) -> Tensor:
        with self.precision(e_c):
            vectors, lookup = self.embed(reply.shifted().tokens)
            states = self.decoder(vectors, lookup, reply, *self.start(e_c, latent)).outputs
            if self.training and (rate := self.settings.dropout):
                keep = noise.uniform("dropout", states.shape[1], e_c) >= rate  # (B, H)
                states = states * keep[reply.rows] / (1 - rate)
            return reply.sum_rows(self.output(states, reply.tokens).to(e_c.dtype))

    def start(self, e_c: Tensor, latent: Tensor) -> GRUState:
        e_d = self.reconstruct(torch.cat([e_c, latent], 1))  # (B, D)
        hidden = self.first_state(e_d).unflatten(1, (self.decoder.layers, -1)).transpose(0, 1)
        if self.settings.condition_every_step:
            return GRUState(hidden.tanh(), e_d)
        # The context has no other way in, and a saturated tanh would shut it out for good.
        return GRUState(hidden, None)

    def step(self, state: GRUState, tokens: Tensor) -> tuple[Tensor, GRUState]:
        inputs = self.embedding(tokens)
        if state.condition is not None:
            inputs = torch.cat([inputs, state.condition], 1)
        hidden = self.decoder.step(inputs, state.hidden)
        return self.output(hidden[-1]), GRUState(hidden, state.condition)

    def embed(self, tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        """Vectors and a lookup for PackedGRU. Finding distinct words would stall a GPU."""
        if tokens.is_cuda:
            return self.embedding(tokens), None
        distinct, lookup = tokens.unique(return_inverse=True)
        return self.embedding(distinct), lookup

    def _encode(self, encoder: Encoder, packed: Packed) -> Tensor:
        vectors, lookup = self.embed(packed.tokens)
        with self.precision(vectors):
            return encoder(vectors, lookup, packed).to(vectors.dtype)
