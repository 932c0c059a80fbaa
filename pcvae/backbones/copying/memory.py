"""Attention from any number of queries to the dialogues that they belong to."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pcvae.backbones.copying.batch import Sources
from pcvae.backbones.copying.source import HIDDEN
from pcvae.inputs.packing import Ids, to_device

NEVER = -1e4  # a logit
_LEAST_FILL = 0.85  # of a bucket's length; on a CPU a shorter dialogue starts the next bucket


class Bucket(NamedTuple):
    """Dialogues of like length. A key ends with its segment, one-hot, so that one product scores
    both a token and how its segment stands to the reply."""

    dialogues: slice
    keys: Tensor  # (G, L, A + S)
    copy_keys: Tensor  # (G, L, 2A + S)
    values: Tensor  # (G, L, 2A)


class Memory:
    def __init__(self, sources: Sources, projected: Tensor) -> None:
        """`projected` (N, 5A) holds each token's key, key for copying, and value."""
        self.sources, self.buckets = sources, []
        lengths, size, first = sources.lengths, projected.shape[1] // 5, 0
        segments = torch.eye(
            sources.relations.shape[1], dtype=projected.dtype, device=projected.device
        )
        least = 0 if projected.is_cuda else _LEAST_FILL
        while first < len(lengths):
            end = first + sum(length >= least * lengths[first] for length in lengths[first:])
            part = slice(first, end), slice(lengths[first])
            tokens = F.embedding(sources.places[part], projected)
            keys, copy_keys, values = tokens.split([size, 2 * size, 2 * size], 2)
            marks = F.embedding(sources.segment_numbers[part], segments)
            keys, copy_keys = (torch.cat([each, marks], 2) for each in (keys, copy_keys))
            self.buckets.append(Bucket(part[0], keys, copy_keys, values.contiguous()))
            first = end


class Queries:
    """N queries, each for one of the B contexts, laid out (G, Q) for batched products."""

    def __init__(self, memory: Memory, contexts: Ids) -> None:
        sources = self.sources = memory.sources
        self.buckets, self.contexts = memory.buckets, contexts
        owners, device = sources.owners[contexts], sources.keys.device
        self.dialogues = to_device(owners, device)
        self._chosen = chosen = to_device(contexts, device)
        relations = sources.relations[chosen]  # (N, S, 2)
        self._relations, self._hidden = relations.flatten(1), relations[:, None, :, 0] == HIDDEN
        places = torch.arange(sources.keys.shape[1], device=device)
        self._within = places < sources.ends[chosen, None]  # (N, L)
        order = np.argsort(owners, kind="stable")
        counts = np.bincount(owners, minlength=len(sources.lengths))
        starts = np.cumsum(counts) - counts
        seats, self._grids, offset = np.empty_like(order), [], 0
        for bucket in self.buckets:
            count = counts[bucket.dialogues, None]
            slots = np.arange(max(1, count.max()))
            grid = order[np.minimum(starts[bucket.dialogues, None] + slots, len(order) - 1)]
            seats[grid[slots < count]] = offset + np.flatnonzero(slots < count)
            self._grids.append(to_device(grid, device))
            offset += grid.size
        self._seats = to_device(seats, device)

    def matches(self, table: Tensor, wanted: Tensor) -> Tensor:
        """Where `table` (G, L) has each query's `wanted` (N,), within its own context: (N, L)."""
        return (table.index_select(0, self.dialogues) == wanted[:, None]) & self._within

    @cached_property
    def asked(self) -> Tensor:
        """(N, L) how much of the name of each token's field the last turn has."""
        fields = self.sources.token_fields.index_select(0, self.dialogues)
        return self.sources.asked[self._chosen].gather(1, fields) * self._within

    @cached_property
    def in_hand(self) -> Tensor:
        """(N, L) the tokens of the row in hand."""
        return self.matches(self.sources.segment_numbers, self.sources.focus[self._chosen])

    def mean(self, chosen: Tensor) -> Tensor:
        """The mean value (N, 2A) of the tokens, weighted by `chosen` (N, L); zeros for none."""
        parts = [
            part[..., : bucket.values.shape[1]].to(bucket.values.dtype) @ bucket.values
            for bucket, part in self._spread(chosen)
        ]
        return self._collect(parts) / chosen.sum(1, keepdim=True).clamp(min=1)

    def attend(self, queries: Tensor, biases: Tensor) -> Tensor:
        """Queries (N, heads, A) and a bias for each relation (N, heads, R) to (N, heads * 2A)."""
        parts = []
        for bucket, part in self._spread(self._join(queries, biases)):
            weights = (part.flatten(1, 2) @ bucket.keys.mT).softmax(2)  # (G, Q * heads, L)
            parts.append((weights @ bucket.values).view(*part.shape[:2], -1))
        return self._collect(parts)

    def copy_scores(self, queries: Tensor, biases: Tensor) -> Tensor:
        """The same for one head, (N, 1, 2A), to each token's logit, (N, L)."""
        parts, length = [], self.sources.lengths[0]
        for bucket, part in self._spread(self._join(queries, biases)):
            scores = part.flatten(1, 2) @ bucket.copy_keys.mT
            parts.append(F.pad(scores, (0, length - scores.shape[2]), value=NEVER))
        return self._collect(parts)

    def _join(self, queries: Tensor, biases: Tensor) -> Tensor:
        relations = self._relations[:, None].expand(-1, biases.shape[1], -1)
        by_segment = biases.gather(2, relations).unflatten(2, (-1, 2)).sum(3)  # (N, heads, S)
        by_segment = by_segment.masked_fill(self._hidden, NEVER)
        return torch.cat([queries * queries.shape[2] ** -0.5, by_segment.to(queries.dtype)], 2)

    def _spread(self, rows: Tensor) -> Iterator[tuple[Bucket, Tensor]]:
        for bucket, grid in zip(self.buckets, self._grids, strict=True):
            yield bucket, rows.index_select(0, grid.flatten()).unflatten(0, grid.shape)

    def _collect(self, parts: list[Tensor]) -> Tensor:
        return torch.cat([part.flatten(0, 1) for part in parts]).index_select(0, self._seats)
