"""Token sequences laid out by time step, with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from data_prep.vocabulary import BOS, PAD

Ids = NDArray[np.integer]


@dataclass(frozen=True)
class Packed:
    """B sequences of N tokens in all: every first token, longest sequence first, then every
    second token, and so on. This is cuDNN's layout too."""

    tokens: Tensor  # (N,)
    rows: Tensor  # (N,) the sequence that each token belongs to
    previous: Tensor  # (N,) its predecessor, as an index into [B starts, longest first; N tokens]
    last: Tensor  # (B,) where each sequence's last token is
    order: Tensor  # (B,) the sequences, longest first
    step_sizes: list[int]  # sequences still running at each time step

    def __len__(self) -> int:
        return len(self.order)

    def shifted(self) -> "Packed":
        """The decoder's inputs for these targets: each token's predecessor, BOS at the start."""
        starts = self.tokens.new_full((len(self),), BOS)
        return replace(self, tokens=torch.cat([starts, self.tokens])[self.previous])

    def times(self) -> Tensor:
        """(N,) each token's place in its sequence."""
        times = np.repeat(np.arange(len(self.step_sizes)), self.step_sizes)
        return torch.from_numpy(times).to(self.rows.device, non_blocking=True)

    def padded(self) -> Tensor:
        """(B, T), with PAD after each sequence."""
        tokens = self.tokens.new_full((len(self), len(self.step_sizes)), PAD)
        return tokens.index_put_((self.rows, self.times()), self.tokens)

    def sum_rows(self, values: Tensor) -> Tensor:
        """(N, ...) per token to (B, ...) per sequence."""
        return values.new_zeros(len(self), *values.shape[1:]).index_add(0, self.rows, values)

    def to(self, device: torch.device) -> Self:
        if device.type == "cpu":
            return self
        parts = [self.tokens, self.rows, self.previous, self.last, self.order]
        moved = to_device(torch.cat(parts), device)
        tokens, rows, previous, last, order = moved.split([len(part) for part in parts])
        return replace(self, tokens=tokens, rows=rows, previous=previous, last=last, order=order)


def to_device(values: Tensor | Ids, device: torch.device) -> Tensor:
    """From pinned memory, so that the host never waits for the card."""
    values = torch.as_tensor(values)
    return values if device.type == "cpu" else values.pin_memory().to(device, non_blocking=True)


def pack(sequences: Sequence[Ids]) -> Packed:
    """No sequence may be empty."""
    return pack_joined(np.concatenate(sequences), np.array([len(each) for each in sequences]))


def padded(values: np.ndarray, lengths: Ids, fill: int, spare: int = 0) -> Tensor:
    """Sequences that stand end to end, as rows."""
    width = max(1, lengths.max()) + spare
    table = np.full((len(lengths), width, *values.shape[1:]), fill, values.dtype)
    table[np.arange(width) < lengths[:, None]] = values
    return torch.from_numpy(table)


def pack_joined(values: Ids, lengths: Ids) -> Packed:
    order = np.argsort(-lengths, kind="stable")
    running = np.arange(lengths.max())[:, None] < lengths[order]  # (T, B)
    times, ranks = np.nonzero(running)
    rows = order[ranks]
    sizes = running.sum(1)
    # Where each step starts in [B starts; N tokens], the starts being step -1.
    offsets = np.concatenate([[0, len(order)], sizes]).cumsum()
    tokens = values[(np.cumsum(lengths) - lengths)[rows] + times]
    last = offsets[lengths] - len(order) + np.argsort(order)
    return Packed(
        tokens=torch.from_numpy(tokens).long(),
        rows=torch.from_numpy(rows),
        previous=torch.from_numpy(offsets[times] + ranks),
        last=torch.from_numpy(last),
        order=torch.from_numpy(order),
        step_sizes=sizes.tolist(),
    )
