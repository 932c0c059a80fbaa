"""The workers of a torch.distributed process group, on gloo or NCCL. Imports no Ray."""

from typing import Any, TypeVar

import torch
from torch import Tensor
from torch import distributed as dist

from pcvae.workers import Workers

T = TypeVar("T")


class Group(Workers):
    """Every process of the default group makes one, together."""

    def __init__(self, device: torch.device | None = None) -> None:
        super().__init__(device)
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        # Flags and objects travel between the hosts, so that they never stall a GPU.
        self._hosts = None if dist.get_backend() == "gloo" else dist.new_group(backend="gloo")

    def sum(self, values: Tensor) -> Tensor:
        return values if self.size == 1 else _Sum.apply(values)

    def share(self, value: T) -> list[T]:
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self._hosts)
        return values

    def any(self, *flags: bool) -> list[bool]:
        raised = torch.tensor(flags, dtype=torch.int32)
        if self.size > 1:
            dist.all_reduce(raised, group=self._hosts)
        return raised.bool().tolist()


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Sum.apply(gradient)
