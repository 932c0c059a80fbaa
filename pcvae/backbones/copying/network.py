"""The backbone. Attention feeds later layers and never the next step, so training runs each GRU
over whole replies at once."""

import zlib
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_prep.context import Context
from data_prep.dataset import PreparedData
from data_prep.vocabulary import PAD, SPECIALS, UNK
from pcvae.backbones.copying import decoding
from pcvae.backbones.copying.batch import Collation, CopyExamples, Sources, Targets
from pcvae.backbones.copying.decoding import CopyState
from pcvae.backbones.copying.features import read, written
from pcvae.backbones.copying.layers import Attention, DialogueEncoder, Pointer, bag, key_size
from pcvae.backbones.copying.memory import Memory, Queries
from pcvae.backbones.copying.segments import Dialogue
from pcvae.backbones.copying.spec import CopyingSpec
from pcvae.backbones.gru.network import Encoder
from pcvae.backbones.interface import Backbone, Prompts
from pcvae.errors import SettingsError
from pcvae.inputs.examples import Examples
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Packed
from pcvae.layers.gru import PackedGRU
from pcvae.layers.mlp import MLP, standardised
from pcvae.layers.words import WordEmbedding, WordOutput
from pcvae.text.tokens import is_word

_MASKS = 251  # dropout masks that a step's source tokens take in turn
_TINY = 1e-30


class CopyingBackbone(Backbone):
    memory_per_row, spare_rows = 4, 15

    def __init__(self, spec: CopyingSpec, latent_size: int, encodes_replies: bool) -> None:
        super().__init__(spec)
        settings, self.vocabulary = spec.settings, spec.vocabulary
        inputs, size, hidden = settings.embedding_size, settings.vector_size, settings.hidden_size
        layers, self.one_thread_rows = settings.gru_layers, 4096 // hidden
        self.embedding = WordEmbedding(len(self.vocabulary.words), inputs)
        self.encoder = DialogueEncoder(settings)
        self.glance = Attention(2 * hidden, settings)
        asked = 2 * key_size(settings) if settings.asked_fields else 0
        self.compress = MLP(3 * hidden + asked, size, settings.mlp_layers)
        if encodes_replies:
            as_bag = settings.reply_as_bag
            self.reply_encoder = nn.Linear(inputs, size) if as_bag else Encoder(settings)
        self.reconstruct = MLP(size + latent_size, size, settings.mlp_layers)
        self.first_state = nn.Linear(size, layers * hidden)
        widths = [inputs + 2 * key_size(settings) + size, *[hidden] * (layers - 1)]
        self.decoder = nn.ModuleList(PackedGRU(width, hidden, 1) for width in widths)
        self.attention = nn.ModuleList(Attention(hidden, settings) for _ in widths)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(hidden), nn.Linear(hidden, hidden), nn.GELU(), nn.Linear(hidden, hidden)
        )
        self.norm, self.narrow = nn.LayerNorm(hidden), nn.Linear(hidden, inputs)
        self.output = WordOutput(inputs, len(self.vocabulary))
        self.output.start_at_zipfs_law()
        self.pointer = Pointer(settings) if settings.copying else None

    def load_unsaved(self) -> None:
        words = self.vocabulary.words[: len(self.vocabulary)]
        tables = torch.from_numpy(decoding.describe(words, self.vocabulary, len(words)).T.copy())
        tables[0, : len(SPECIALS)] = torch.arange(len(SPECIALS))
        tables[1, : len(SPECIALS)] = -2
        marks = [word in SPECIALS or not is_word(word) for word in words]
        self.register_buffer("marks", torch.tensor(marks), persistent=False)
        self.register_buffer("known_columns", tables, persistent=False)
        self.register_buffer("hiding", torch.tensor(self.vocabulary.hiding), persistent=False)

    def initialise(self, examples: Examples, warn: Callable[[str], None]) -> Tensor:
        if source := self.settings.word_vectors:
            self.embedding.load_vectors(source, self.vocabulary.words, warn)
        return self.embedding.weight.detach()[self.get_buffer("known_columns")[0]]

    def examples(self, data: PreparedData, split: str) -> Examples:
        return CopyExamples(data, split, self.vocabulary, self.settings)

    def prompts(self, contexts: Sequence[Context]) -> Prompts:
        settings, vocabulary = self.settings, self.vocabulary
        prompts = [Dialogue(c, settings, vocabulary).prompt(len(c.turns)) for c in contexts]
        passes, seats, sources = read(prompts, vocabulary, settings)
        own = [sources[number] for number in seats[:, 0]]
        texts = (" ".join(each.tokens) for each in own)
        return Prompts(
            Collation(passes, seats).sources(len(vocabulary), [each.copied for each in sources]),
            [zlib.crc32(text.encode(errors="replace")) for text in texts],
            lambda n, reply: vocabulary.text(reply, own[n].copied),
            lambda n, text: [*map(own[n].output, written(own[n], len(prompts[n]), text, settings))],
        )

    def encode(self, contexts: Packed, noise: Noise) -> "Encoded":
        return Encoded(self, cast(Sources, contexts), noise)

    def step(self, state: CopyState, tokens: Tensor) -> tuple[Tensor, CopyState]:
        return decoding.step(self, state, tokens)


class Encoded:
    def __init__(self, backbone: CopyingBackbone, sources: Sources, noise: Noise) -> None:
        self.backbone, self.sources = backbone, sources
        rates, settings = backbone.get_buffer("hiding"), backbone.settings
        # Replies share a dialogue's pass, so its noise follows the step and not the example.
        self._input_ids, keep = torch.arange(len(rates), device=rates.device), None
        if backbone.training:
            is_hidden = noise.common("hide", len(rates), rates) < rates
            self._input_ids = self._input_ids.masked_fill(is_hidden, UNK)
        # One lookup, since the gradient of each is as large as the whole table.
        looked_up = sources.features[:, 0], sources.field_words, sources.bags
        ids = self._input_ids[torch.cat([each.flatten() for each in looked_up])]
        sizes = [each.numel() for each in looked_up]
        words, names, bags = backbone.embedding(ids).split(sizes)
        names = names.unflatten(0, sources.field_words.shape)
        if settings.whole_values:
            ids = ids[-sizes[2] :].view_as(sources.bags)
            bags = bag(bags.unflatten(0, ids.shape), (ids != PAD) & (ids != UNK))
            words = words + F.embedding(sources.features[:, 5], bags)
        if backbone.training and (rate := settings.dropout):
            masks = noise.common("source", _MASKS * settings.hidden_size, words) >= rate
            places = torch.arange(sources.places.shape[1], device=rates.device) % _MASKS
            # Padding goes to a spare last place: picking out the tokens would stall a GPU.
            targets = sources.places.masked_fill(sources.keys < 0, count := len(sources.mirror))
            turn = places.new_empty(count + 1).index_put_((targets,), places)[:count]
            keep = (masks.view(_MASKS, -1).to(words.dtype) / (1 - rate))[turn]
        with backbone.precision(words):
            projected, states = backbone.encoder(words, names, sources, keep)
            self.memory, self._projected = Memory(sources, projected), projected
            latest = F.embedding(sources.latest, states).flatten(1)  # (B, 2H)
            queries = Queries(self.memory, np.arange(len(sources)))
            parts = [latest, backbone.glance(latest, queries)]
            if settings.asked_fields:
                parts.append(queries.mean(queries.asked * queries.in_hand))
            self.e_c = backbone.compress(torch.cat(parts, 1)).to(words.dtype)

    def encode_context(self, context: Packed) -> Tensor:
        if context is not self.sources:
            raise SettingsError("This model encodes more than its context. Set attention=false.")
        return self.e_c

    def encode_reply(self, reply: Packed) -> Tensor:
        vectors = self.backbone.embedding(
            self.backbone.get_buffer("known_columns")[0, reply.tokens]
        )
        if self.backbone.settings.reply_as_bag:
            return self.backbone.reply_encoder(standardised(reply.sum_rows(vectors.detach())))
        with self.backbone.precision(vectors):
            return self.backbone.reply_encoder(vectors, None, reply).to(vectors.dtype)

    def reply_loss(self, e_c: Tensor, latent: Tensor, reply: Packed, noise: Noise) -> Tensor:
        backbone, targets = self.backbone, cast(Targets, reply)
        queries = Queries(self.memory, targets.contexts)
        last = queries.matches(self.sources.keys, targets.input_keys)
        with backbone.precision(e_c):
            hidden, condition = self._first_state(e_c, latent)
            # The decoder also reads where the source has the last word (Gu et al., 2016).
            words = backbone.embedding(self._input_ids[targets.inputs])
            states = torch.cat([words, queries.mean(last).to(words.dtype)], 1)
            for layer, attention in enumerate(backbone.attention):
                given = hidden[layer, None], None if layer else condition
                found = backbone.decoder[layer](states.to(e_c.dtype), None, reply, *given).outputs
                states = states + found if layer else found
                states = states + attention(states, queries)
            states = backbone.norm(states + backbone.feed_forward(states))
            if backbone.training and (rate := backbone.settings.dropout):
                keep = noise.uniform("dropout", states.shape[1], e_c) >= rate  # (B, H)
                states = states * keep[reply.rows] / (1 - rate)
            losses = backbone.output(backbone.narrow(states).to(e_c.dtype), reply.tokens)
            if backbone.pointer is None:
                return reply.sum_rows(losses.to(e_c.dtype))
            copies = backbone.pointer(states, queries, last, _so_far(last, reply))
        copied = (copies * queries.matches(self.sources.columns, targets.columns)).sum(1)
        # A word that can be copied earns nothing as <unk>.
        counts = (reply.tokens != UNK) | (targets.columns < 0)
        generated = copies[:, 0] * (-losses).exp() * counts
        return -reply.sum_rows((generated + copied + _TINY).log().to(e_c.dtype))

    def start(self, e_c: Tensor, latent: Tensor) -> CopyState:
        first = self._first_state(e_c, latent)
        return decoding.start(self.backbone, self.sources, self._projected, *first)

    def _first_state(self, e_c: Tensor, latent: Tensor) -> tuple[Tensor, Tensor]:
        e_d = self.backbone.reconstruct(torch.cat([e_c, latent], 1))  # (B, D)
        hidden = self.backbone.first_state(e_d).unflatten(1, (len(self.backbone.decoder), -1))
        return hidden.transpose(0, 1).tanh(), e_d


def _so_far(marks: Tensor, reply: Packed) -> Tensor:
    """(N, L) marks of each token to those of it and of the tokens before it."""
    steps = list(marks.split(reply.step_sizes))
    for time in range(1, len(steps)):
        steps[time] = steps[time] | steps[time - 1][: len(steps[time])]
    return torch.cat(steps)
