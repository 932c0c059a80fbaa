"""The GRU encoders and decoder that every variant shares (sections 3.1 and 3.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Packed
from pcvae.models.gru import PackedGRU
from pcvae.models.mlp import MLP
from pcvae.models.words import WordEmbedding, WordOutput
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


class DecoderState(NamedTuple):
    hidden: Tensor  # (layers, B, H)
    condition: Tensor | None  # (B, D)

    def select(self, rows: Tensor) -> "DecoderState":
        condition = None if self.condition is None else self.condition[rows]
        return DecoderState(self.hidden[:, rows], condition)


class Backbone(nn.Module):
    bulk = 1  # a row's memory; batches that only score or generate are divided by this

    def __init__(
        self, settings: Settings, words: int, latent_size: int, encodes_replies: bool
    ) -> None:
        super().__init__()
        self.settings = settings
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

    def reading(self, contexts: Packed, noise: Noise) -> "Backbone":
        """What reads one batch. A GRU keeps nothing of the contexts beyond e_c, so it is itself."""
        return self

    def pretrained_parameters(self) -> list[nn.Parameter]:
        return []

    def encode_context(self, context: Packed) -> Tensor:
        """e_c, (B, D)."""
        return self._encode(self.context_encoder, context)

    def encode_reply(self, reply: Packed) -> Tensor:
        """e_x, (B, D)."""
        return self._encode(self.reply_encoder, reply)

    def reply_loss(self, e_c: Tensor, latent: Tensor, reply: Packed, noise: Noise) -> Tensor:
        """L_G: each reply's negative log-likelihood, summed over its tokens, (B,)."""
        with self._precision(e_c):
            vectors, lookup = self.embed(reply.shifted().tokens)
            states = self.decoder(vectors, lookup, reply, *self.start(e_c, latent)).outputs
            if self.training and (rate := self.settings.dropout):
                keep = noise.uniform("dropout", states.shape[1], e_c) >= rate  # (B, H)
                states = states * keep[reply.rows] / (1 - rate)
            return reply.sum_rows(self.output(states, reply.tokens).to(e_c.dtype))

    def start(self, e_c: Tensor, latent: Tensor) -> DecoderState:
        e_d = self.reconstruct(torch.cat([e_c, latent], 1))  # (B, D)
        hidden = self.first_state(e_d).unflatten(1, (self.decoder.layers, -1)).transpose(0, 1)
        if self.settings.condition_every_step:
            return DecoderState(hidden.tanh(), e_d)
        # The context has no other way in, and a saturated tanh would shut it out for good.
        return DecoderState(hidden, None)

    def step(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        """The last words (B,) to the next words' logits (B, V)."""
        inputs = self.embedding(tokens)
        if state.condition is not None:
            inputs = torch.cat([inputs, state.condition], 1)
        hidden = self.decoder.step(inputs, state.hidden)
        return self.output(hidden[-1]), DecoderState(hidden, state.condition)

    def embed(self, tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        """Vectors and a lookup for PackedGRU. Finding distinct words would stall a GPU."""
        if tokens.is_cuda:
            return self.embedding(tokens), None
        distinct, lookup = tokens.unique(return_inverse=True)
        return self.embedding(distinct), lookup

    def _encode(self, encoder: Encoder, packed: Packed) -> Tensor:
        vectors, lookup = self.embed(packed.tokens)
        with self._precision(vectors):
            return encoder(vectors, lookup, packed).to(vectors.dtype)

    def _precision(self, like: Tensor) -> torch.autocast:
        """Only the backbone trains in bf16: it would blur which codeword is nearest."""
        mixed = self.training and self.settings.precision == "bf16"
        return torch.autocast("cuda" if like.is_cuda else "cpu", torch.bfloat16, enabled=mixed)
