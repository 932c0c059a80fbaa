"""The processes that share a global batch. This one works alone; `cluster` supplies a group."""

from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class Workers:
    """Worker `rank` holds rows `rank::size` of each global batch. Every worker must make the
    same calls in the same order."""

    rank = 0
    size = 1

    def __init__(self, device: torch.device | None = None) -> None:
        self.device = device or torch.device("cpu")

    @property
    def leads(self) -> bool:
        """The leader alone writes the run."""
        return self.rank == 0

    def sum(self, values: Tensor) -> Tensor:
        """The sum over all workers. Differentiable: its gradient is summed too."""
        return values

    def share(self, value: T) -> list[T]:
        """Every worker's value, by rank."""
        return [value]

    def any(self, *flags: bool) -> list[bool]:
        """For each flag, whether some worker raised it."""
        return list(flags)

    def own(self, rows: Tensor) -> Tensor:
        return rows[self.rank :: self.size]

    def gather(self, rows: Tensor, total: int) -> Tensor:
        """This worker's rows to all `total` rows, in the global batch's order. Differentiable."""
        if self.size == 1:
            return rows
        spread = rows.new_zeros(total, *rows.shape[1:])
        spread[self.rank :: self.size] = rows
        return self.sum(spread)
