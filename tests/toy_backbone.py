"""A whole backbone in one module, chosen by `backbone="bag"`. It reads a context as a bag of words,
through a frozen layer that checkpoints leave out, as they would a pretrained base."""

from typing import NamedTuple

import torch
from torch import nn

from pcvae.backbones.gru.spec import GRUSpec
from pcvae.backbones.interface import Backbone
from pcvae.backbones.spec import register_backbone
from pcvae.layers.words import WordEmbedding, WordOutput


class State(NamedTuple):
    condition: torch.Tensor

    def select(self, rows):
        return State(self.condition[rows])


class Bag(Backbone):
    def __init__(self, spec, latent_size):
        super().__init__(spec)
        words, size = len(spec.vocabulary), spec.settings.vector_size
        self.embedding, self.output = WordEmbedding(words, size), WordOutput(size, words)
        self.frozen = nn.Linear(size, size, bias=False)
        self.join = nn.Linear(size + latent_size, size)

    def unsaved(self):
        return {"frozen.weight"}

    def load_unsaved(self):
        values = torch.randn(self.frozen.weight.shape, generator=torch.Generator().manual_seed(7))
        self.frozen.weight = nn.Parameter(values / len(values), requires_grad=False)

    def initialise(self, examples, warn):
        return self.embedding.weight.detach()

    def encode(self, contexts, noise):
        return self

    def encode_context(self, context):
        return self.frozen(context.sum_rows(self.embedding(context.tokens)))

    encode_reply = encode_context

    def start(self, e_c, latent):
        return State(self.join(torch.cat([e_c, latent], 1)))

    def step(self, state, tokens):
        return self.output((state.condition + self.embedding(tokens)).tanh()), state

    def reply_loss(self, e_c, latent, reply, noise):
        logits, _ = self.step(self.start(e_c, latent).select(reply.rows), reply.shifted().tokens)
        return reply.sum_rows(nn.functional.cross_entropy(logits, reply.tokens, reduction="none"))


class BagSpec(GRUSpec):
    def build(self, latent_size, encodes_replies):
        return Bag(self, latent_size)


register_backbone(BagSpec, lambda settings: settings.backbone == "bag")
