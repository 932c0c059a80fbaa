"""The layers that have a row for each word."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.amp import custom_bwd, custom_fwd
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from pcvae.models.memory import large_empty
from pcvae.models.products import add_by_rows, product, sum_over_rows

_CHUNK_ROWS = 256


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
            if states.is_cpu and not torch.is_grad_enabled() and states.dim() == 2:
                return product(states, self.weight.T).add_(self.bias)
            return super().forward(states)
        if states.is_cuda:
            return F.cross_entropy(super().forward(states), targets, reduction="none")
        return _CrossEntropy.apply(states, self.weight, self.bias, targets)


class _CrossEntropy(torch.autograd.Function):
    """Turns logits into their own gradient in place, a chunk at a time while it is in the cache.
    Autograd would write four (N, V) tensors; this writes one."""

    @staticmethod
    @custom_fwd(device_type="cpu")
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        errors = large_empty(states, len(states), len(weight))  # (N, V)
        for part, logits in zip(states.split(_CHUNK_ROWS), errors.split(_CHUNK_ROWS), strict=True):
            torch.softmax(add_by_rows(logits.copy_(bias), part, weight.T), 1, out=logits)
        chosen = errors.gather(1, targets[:, None])
        errors.scatter_(1, targets[:, None], chosen - 1)
        ctx.save_for_backward(states, weight, errors)
        # The floor caps a reported loss at 87 nats in float32; its gradient stays exact.
        return -chosen[:, 0].clamp(min=torch.finfo(chosen.dtype).tiny).log()

    @staticmethod
    @once_differentiable
    @custom_bwd(device_type="cpu")
    def backward(ctx: Any, d_losses: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:  # type: ignore[override]
        states, weight, errors = ctx.saved_tensors
        scale = d_losses[:, None]
        d_states = add_by_rows(torch.zeros_like(states), errors, weight).mul_(scale)
        return d_states, sum_over_rows(errors, states * scale), d_losses @ errors, None
