"""The encoder of dialogues, and the decoder's attention and pointer."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_prep.vocabulary import PAD
from pcvae.backbones.copying.batch import Sources
from pcvae.backbones.copying.features import SHAPES
from pcvae.backbones.copying.memory import Queries
from pcvae.backbones.copying.source import RELATIONS, ROLES, STATES, VALUE
from pcvae.layers.gru import PackedGRU
from pcvae.settings.fields import Settings

_HEADS = 3


def key_size(settings: Settings) -> int:
    """A."""
    return max(2, settings.hidden_size // 4)


def bag(vectors: Tensor, used: Tensor) -> Tensor:
    """The vectors (K, W, I) that are `used` (K, W), to one for each row, (K, I)."""
    return (vectors * used[..., None]).sum(1) / used.sum(1, keepdim=True).clamp(min=1).sqrt()


class DialogueEncoder(nn.Module):
    """A two-way GRU reads each segment, and a one-way GRU reads the segments. So no state depends
    on a later segment, and one pass serves every reply of a dialogue."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        inputs, size = settings.embedding_size, settings.hidden_size
        half = max(1, size // 2)
        self.shapes, self.roles = nn.Embedding(SHAPES, inputs), nn.Embedding(ROLES, inputs)
        for table in (self.shapes, self.roles):
            nn.init.uniform_(table.weight, -0.3, 0.3)
        self.field = nn.Linear(inputs, inputs)
        self.forwards, self.backwards = (PackedGRU(inputs, half, 1) for _ in range(2))
        self.turns = PackedGRU(4 * half, size, 1)
        self.skip, self.place = nn.Linear(inputs, 2 * half), nn.Linear(size, 2 * half)
        self.norm = nn.LayerNorm(2 * half)
        self.project = nn.Linear(2 * half, 5 * key_size(settings))
        self.states = nn.Embedding(len(STATES), inputs) if settings.whole_values else None
        if self.states is not None:
            nn.init.uniform_(self.states.weight, -0.3, 0.3)
        # "Has a lift" means one thing with yes and another with no, which no sum of the two says.
        self.bind = nn.Linear(inputs, len(STATES) * inputs) if settings.field_states else None

    def forward(
        self, words: Tensor, names: Tensor, sources: Sources, keep: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Word vectors (U, I) and those of field names (F, W, I), to each token's keys and value
        (N, 5A) and each segment's state (S, H). `keep` (N, H) is dropout's mask."""
        segments, mirror = sources.segments, sources.mirror
        _, shapes, roles, fields, states, _ = sources.features.T
        names = bag(names, sources.field_words != PAD)
        vectors = words + self.shapes(shapes) + self.roles(roles)
        vectors = vectors + F.embedding(fields, self.field(names))
        if self.states is not None:
            vectors = vectors + self.states(states)
        if self.bind is not None:
            bound = self.bind(names).view(-1, names.shape[1])  # (F * states, I)
            bound = F.embedding(fields * len(STATES) + states, bound)
            vectors = vectors + bound * (states > VALUE)[:, None]
        ahead = self.forwards(vectors, segments.tokens, segments)
        back = self.backwards(vectors, segments.tokens[mirror], segments)
        tokens = torch.cat([ahead.outputs, back.outputs.index_select(0, mirror)], 1)
        if keep is not None:
            tokens = tokens * keep[:, : tokens.shape[1]]
        sizes = segments.sum_rows(torch.ones_like(tokens[:, :1]))
        pooled = segments.sum_rows(tokens) * sizes.rsqrt()
        summaries = torch.cat([ahead.final[0], back.final[0], pooled], 1)
        in_order = sources.dialogues.tokens
        states = self.turns(summaries.index_select(0, in_order), None, sources.dialogues).outputs
        states = states.index_select(0, in_order.argsort())
        tokens = tokens + F.embedding(segments.tokens, self.skip(vectors))
        tokens = tokens + F.embedding(segments.rows, self.place(states))
        return self.project(self.norm(tokens)), states


class Attention(nn.Module):
    """Several heads over the same keys and values (Shazeer, 2019)."""

    def __init__(self, input_size: int, settings: Settings) -> None:
        super().__init__()
        self.key_size = size = key_size(settings)
        self.norm = nn.LayerNorm(input_size)
        self.query = nn.Linear(input_size, _HEADS * (size + RELATIONS))
        self.output = nn.Linear(_HEADS * 2 * size, settings.hidden_size)

    def forward(self, states: Tensor, queries: Queries) -> Tensor:
        asked = self.query(self.norm(states)).unflatten(1, (_HEADS, -1))
        vectors, biases = asked.split([self.key_size, RELATIONS], 2)
        return self.output(queries.attend(vectors, biases))


class Pointer(nn.Module):
    """The chance of copying each token. The first token is a sentinel, whose share goes to the
    vocabulary (Merity et al., 2017)."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.sizes = [2 * key_size(settings), RELATIONS, 1, 1]
        self.query = nn.Linear(settings.hidden_size, sum(self.sizes))
        self.leanings = nn.Linear(settings.hidden_size, 3) if settings.asked_fields else None

    def as_one_layer(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the query, the relations, the leanings, and then the last two."""
        weight, bias = self.query.weight, self.query.bias
        if self.leanings is None:
            leanings = torch.zeros_like(weight[:3]), torch.zeros_like(bias[:3])
        else:
            leanings = self.leanings.weight, self.leanings.bias + 1
        return (
            torch.cat([weight[:-2], leanings[0], weight[-2:]]),
            torch.cat([bias[:-2], leanings[1], bias[-2:]]),
        )

    def forward(self, states: Tensor, queries: Queries, last: Tensor, written: Tensor) -> Tensor:
        """`last` and `written` (N, L) mark the word just written, and all those written. With
        them a value of several words is copied in order, and once."""
        vectors, biases, goes_on, repeats = self.query(states).split(self.sizes, 1)
        scores = queries.copy_scores(vectors[:, None], biases[:, None])
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        scores = scores + goes_on * F.pad(last[:, :-1], (1, 0)) + repeats * written
        if self.leanings is not None:
            to_asked, to_row, to_both = (self.leanings(states) + 1).split(1, 1)
            in_row = (to_row + to_both * queries.asked) * queries.in_hand
            scores = scores + to_asked * queries.asked + in_row
        return scores.softmax(1)
