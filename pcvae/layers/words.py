"""The layers that have a row for each word."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.amp import custom_bwd, custom_fwd
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from data_prep.errors import DataError
from data_prep.vocabulary import SPECIALS
from data_prep.word_vectors import read_word_vectors
from pcvae.layers.products import add_by_rows, large_empty, product, sum_over_rows

_CHUNK_ROWS = 256


class WordEmbedding(nn.Module):
    def __init__(self, words: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(words, size).uniform_(-0.7, 0.7))  # GloVe's scale

    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.weight)

    @torch.no_grad()
    def load_vectors(self, source: str, words: list[str], warn: Callable[[str], None]) -> None:
        """Start each word that `source` has from its vector."""
        vectors, size = read_word_vectors(source, words), self.weight.shape[1]
        for id, word in enumerate(words):
            if id >= len(SPECIALS) and (vector := vectors.get(word)) is not None:
                if len(vector) != size:
                    raise DataError(
                        f"{source} has {len(vector)} numbers a word, but embedding_size is "
                        f"{size}. Add --set embedding_size={len(vector)}."
                    )
                self.weight[id] = torch.tensor(vector)
        if 2 * len(vectors) < len(words):
            warn(f"{source} has only {len(vectors)} of the {len(words)} words.")


class WordOutput(nn.Linear):
    @torch.no_grad()
    def start_at_zipfs_law(self) -> None:
        """Word ids are ranks by frequency. From equal logits, the quickest way to those frequencies
        is a huge constant e_c, which saturates the decoder and drowns the context."""
        ranks = np.arange(self.out_features).clip(min=len(SPECIALS))
        self.bias.copy_(torch.from_numpy(-np.log(ranks + 1.0)))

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
