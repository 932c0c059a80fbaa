"""The decoder, a word at a time. What is fixed for a context is folded into its keys, so that a
word takes few operations. Training's layers, in `layers`, give the same numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from data_prep.vocabulary import UNK
from pcvae.backbones.copying.batch import Sources
from pcvae.backbones.copying.features import word_key
from pcvae.backbones.copying.memory import NEVER
from pcvae.backbones.copying.source import HIDDEN, RELATIONS
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.inputs.packing import Ids, to_device

if TYPE_CHECKING:
    from pcvae.backbones.copying.network import CopyingBackbone


class Contexts(NamedTuple):
    """C contexts. A key ends with how its token stands to the reply, so one product scores both."""

    keys: Tensor  # (C, A + R, L)
    copy_keys: Tensor  # (C, 2A + R + 3, L)
    values: Tensor  # (C, L, 2A)
    mask: Tensor  # (C, 1, L) added to the scores


class Grid(NamedTuple):
    """B rows laid out (C, K), each beside the others of its context."""

    contexts: Contexts
    owners: Ids  # (B,)
    rows: Tensor | None = None  # (C * K,) None if they stand so already
    seats: Tensor | None = None  # (B,)

    def spread(self, rows: Tensor, width: int) -> Tensor:
        own = rows if self.rows is None else rows.index_select(0, self.rows)
        return own.view(len(self.contexts.mask), -1, width)

    def collect(self, grid: Tensor, width: int) -> Tensor:
        own = grid.view(-1, width)
        return own if self.seats is None else own.index_select(0, self.seats)

    def select(self, rows: Ids) -> "Grid":
        kept, owners, counts = np.unique(self.owners[rows], False, True, True)
        contexts, device = self.contexts, self.contexts.mask.device
        if len(kept) < len(contexts.mask):
            chosen = to_device(kept, device)
            contexts = Contexts(*(each.index_select(0, chosen) for each in contexts))
        if np.array_equal(owners, np.arange(len(kept)).repeat(counts.max())):
            return Grid(contexts, owners)
        is_taken = np.arange(counts.max()) < counts[:, None]
        grid, seats = np.zeros(is_taken.shape, np.int64), np.empty_like(owners)
        grid[is_taken] = order = np.argsort(owners, kind="stable")
        seats[order] = np.flatnonzero(is_taken)
        return Grid(contexts, owners, to_device(grid.ravel(), device), to_device(seats, device))


class Rows(NamedTuple):
    condition: Tensor  # (B, D)
    first_column: Tensor  # (B,) of its dialogue in `CopyState.outputs`
    keys: Tensor  # (B, L) checksums of its source's tokens
    columns: Tensor  # (B, L) those tokens as outputs
    written: Tensor  # (B, L) 1 at those that the reply has so far


class CopyState(NamedTuple):
    grid: Grid
    rows: Rows
    hidden: list[Tensor]  # (B, H) for each layer
    outputs: Tensor  # (G * (V + X), 2) each one's id as an input, and its key
    marks: Tensor  # (V + X,) true at the outputs that are no words
    pointer: tuple[Tensor, Tensor] | None  # the weight and bias of all its parts

    def select(self, rows: Tensor) -> Self:
        return self._replace(
            grid=self.grid.select(rows.cpu().numpy()),
            rows=Rows(*(each.index_select(0, rows) for each in self.rows)),
            hidden=[each.index_select(0, rows) for each in self.hidden],
        )


def start(
    net: "CopyingBackbone", sources: Sources, projected: Tensor, hidden: Tensor, condition: Tensor
) -> CopyState:
    """`projected` (N, 5A) is the encoder's. Each context has as many adjacent rows."""
    device, count = projected.device, len(sources)
    owners = np.arange(count).repeat(len(condition) // count)
    dialogues, of_rows = (to_device(each, device) for each in (sources.owners, owners))
    segments = sources.segment_numbers[dialogues]
    relations = sources.relations.gather(1, segments[..., None].expand(-1, -1, 2))  # (C, L, 2)
    is_hidden, size = relations[..., 0] == HIDDEN, projected.shape[1] // 5
    standing = projected.new_zeros(*segments.shape, RELATIONS).scatter_(2, relations, 1)
    keys, copy_keys, values = projected[sources.places[dialogues]].split([size, *[2 * size] * 2], 2)
    asked = sources.asked.gather(1, sources.token_fields[dialogues])
    in_hand = segments == sources.focus[:, None]
    leanings = torch.stack([asked, in_hand, asked * in_hand], 2)
    contexts = Contexts(
        torch.cat([keys.mT * size**-0.5, standing.mT], 1),
        torch.cat([copy_keys.mT * (2 * size) ** -0.5, standing.mT, leanings.mT], 1),
        values.contiguous(),
        is_hidden[:, None].to(projected.dtype) * NEVER,
    )

    known, width = net.get_buffer("known_columns").T, max(map(len, sources.copied))
    copied = np.stack([describe(words, net.vocabulary, width) for words in sources.copied])
    outputs = torch.cat([known.expand(len(copied), -1, -1), to_device(copied, device)], 1)
    own = dialogues[of_rows]
    rows = Rows(
        condition,
        own * outputs.shape[1],
        sources.keys[dialogues].masked_fill(is_hidden, -1)[of_rows].long(),
        sources.columns[own].long(),
        condition.new_zeros(len(condition), segments.shape[1]),
    )
    marks = F.pad(net.get_buffer("marks"), (0, width))
    pointer = None if net.pointer is None else net.pointer.as_one_layer()
    layers = list(hidden.contiguous())
    return CopyState(Grid(contexts, owners), rows, layers, outputs.flatten(0, 1), marks, pointer)


def step(net: Any, state: CopyState, tokens: Tensor) -> tuple[Tensor, CopyState]:
    grid, rows, hidden = state.grid, state.rows, []
    keys, _, values, mask = grid.contexts
    length, size = values.shape[1:]
    inputs, key = state.outputs.index_select(0, rows.first_column + tokens).unbind(1)
    last = (rows.keys == key.unsqueeze(1)).to(values.dtype)  # (B, L)
    mean = grid.collect(torch.bmm(grid.spread(last, length), values), size)
    mean = mean / last.sum(1, keepdim=True).clamp_(min=1)
    states = torch.cat([net.embedding(inputs), mean, rows.condition], 1)
    for layer, (gru, attention) in enumerate(zip(net.decoder, net.attention, strict=True)):
        hidden.append(torch.gru_cell(states, state.hidden[layer], *gru.weights(0)))
        states = states + hidden[-1] if layer else hidden[-1]
        queries = grid.spread(attention.query(attention.norm(states)), keys.shape[1])
        found = torch.bmm(torch.baddbmm(mask, queries, keys).softmax(2), values)
        states = states + attention.output(grid.collect(found, attention.output.in_features))
    states = net.norm(states + net.feed_forward(states))
    rows = rows._replace(written=torch.maximum(rows.written, last))
    state = state._replace(hidden=hidden, rows=rows)
    chances = _with_copies(state, net.output(net.narrow(states)).softmax(1), states, last)
    # Barring <unk> alone would leave a hole, as in "The code is .", so words take its share.
    words = (1 - (chances * state.marks).sum(1, keepdim=True)).clamp_(min=1e-6)
    kept = words / (words + chances.narrow(1, UNK, 1))
    return chances.mul_(torch.where(state.marks, kept, 1)).log_(), state


def _with_copies(state: CopyState, chances: Tensor, states: Tensor, last: Tensor) -> Tensor:
    chances = F.pad(chances, (0, len(state.marks) - chances.shape[1]))
    if state.pointer is None:
        return chances
    grid, (_, keys, _, mask), width = state.grid, state.grid.contexts, len(state.pointer[1]) - 2
    queries, goes_on, repeats = F.linear(states, *state.pointer).split([width, 1, 1], 1)
    scores = torch.baddbmm(mask, grid.spread(queries, width), keys)
    scores = grid.collect(scores, last.shape[1]).addcmul_(repeats, state.rows.written)
    copies = scores.addcmul_(goes_on, F.pad(last, (1, -1))).softmax(1)
    sentinel = copies.narrow(1, 0, 1)
    chances *= sentinel
    sentinel.zero_()
    return chances.scatter_add_(1, state.rows.columns, copies)


def describe(words: Sequence[str], vocabulary: CopyVocabulary, count: int) -> np.ndarray:
    """(count, 2) each word's id as an input and its key, and then zeros."""
    rows = [(vocabulary.input_id(word), word_key(word)) for word in words]
    return np.array(rows + [(0, 0)] * (count - len(rows)), np.int64).reshape(count, 2)
