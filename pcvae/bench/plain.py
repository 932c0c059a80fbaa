"""Seq2Seq as stock torch writes it: the baseline for speed, and the tests' reference."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from data_prep.vocabulary import BOS, PAD
from pcvae.backbones.gru.network import GRUBackbone
from pcvae.inputs.packing import Ids
from pcvae.layers.gru import PackedGRU


class PlainSeq2Seq(nn.Module):
    """A backbone's weights and mathematics, on padded batches with logits at every position."""

    def __init__(self, backbone: GRUBackbone) -> None:
        super().__init__()
        backbone = deepcopy(backbone)
        self.every_step = backbone.settings.condition_every_step
        self.embedding = nn.Embedding.from_pretrained(backbone.embedding.weight.data, freeze=False)
        self.encoder = _stock_layers(backbone.context_encoder.gru)
        self.compress = backbone.context_encoder.compress
        self.reconstruct, self.first_state = backbone.reconstruct, backbone.first_state
        self.decoder = _stock_layers(backbone.decoder)
        self.output = backbone.output

    def forward(self, context: Tensor, reply: Tensor) -> Tensor:
        """The mean loss of padded (T, B) batches."""
        states, finals = self.embedding(context), []
        ends = (context != PAD).sum(0) - 1
        rows = torch.arange(context.shape[1], device=reply.device)
        for layer in self.encoder:
            states, _ = layer(states)
            finals.append(states[ends, rows])
        e_d = self.reconstruct(self.compress(torch.cat(finals, 1)))
        joined = self.first_state(e_d)
        first = (joined.tanh() if self.every_step else joined).chunk(len(self.decoder), 1)
        states = self.embedding(torch.cat([torch.full_like(reply[:1], BOS), reply[:-1]]))
        if self.every_step:
            states = torch.cat([states, e_d.expand(len(reply), -1, -1)], 2)
        for layer, initial in zip(self.decoder, first, strict=True):
            states, _ = layer(states, initial[None].contiguous())
        logits = self.output(states).flatten(0, 1)
        total = F.cross_entropy(logits, reply.flatten(), ignore_index=PAD, reduction="sum")
        return total / reply.shape[1]


def padded(sequences: Sequence[Ids]) -> Tensor:
    return pad_sequence([torch.tensor(ids, dtype=torch.long) for ids in sequences], False, PAD)


def _stock_layers(gru: PackedGRU) -> nn.ModuleList:
    """One nn.GRU a layer, since on padding a stack hides its lower layers' last real states."""
    layers = nn.ModuleList()
    for number in range(gru.layers):
        weights = gru.weights(number)
        layer = nn.GRU(weights[0].shape[1], gru.hidden_size, dtype=weights[0].dtype)
        layer.load_state_dict(dict(zip(layer.state_dict(), weights, strict=True)))
        layers.append(layer)
    return layers
