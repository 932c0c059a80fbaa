"""The layers that have a row for each word."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from pcvae.models.memory import large_empty

_CHUNK_BYTES = 8 * 2**20


class WordEmbedding(nn.Module):
    def __init__(self, words: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(words, size).uniform_(-0.7, 0.7))  # GloVe's scale

    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.weight)


class WordOutput(nn.Linear):
    def forward(self, states: Tensor, targets: Tensor | None = None) -> Tensor:
        """(N, H) to logits (N, V), or with `targets` (N,) to their cross entropies (N,)."""
        if targets is None:
            return super().forward(states)
        if states.is_cuda:
            return F.cross_entropy(super().forward(states), targets, reduction="none")
        return _CrossEntropy.apply(states, self.weight, self.bias, targets)


class _CrossEntropy(torch.autograd.Function):
    """Turns logits into their own gradient in place, a chunk at a time while it is in the cache.
    Autograd would write four (N, V) tensors; this writes one."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        errors = large_empty(states, len(states), len(weight))  # (N, V)
        rows = max(1, _CHUNK_BYTES // (len(weight) * errors.element_size()))
        for part, logits in zip(states.split(rows), errors.split(rows), strict=True):
            torch.softmax(torch.addmm(bias, part, weight.T, out=logits), 1, out=logits)
        chosen = errors.gather(1, targets[:, None])
        errors.scatter_(1, targets[:, None], chosen - 1)
        ctx.save_for_backward(states, weight, errors)
        # The floor caps a reported loss at 87 nats in float32; its gradient stays exact.
        return -chosen[:, 0].clamp(min=torch.finfo(chosen.dtype).tiny).log()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_losses: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        states, weight, errors = ctx.saved_tensors
        scale = d_losses[:, None]
        return (errors @ weight) * scale, errors.T @ (states * scale), d_losses @ errors, None
