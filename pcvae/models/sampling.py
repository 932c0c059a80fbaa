"""Drawing from logits with given random numbers, so that a draw follows its example."""

import torch
from torch import Tensor

_HEAD = 256


def choose(
    logits: Tensor, uniform: Tensor, temperature: float, top_k: int = 0, top_p: float = 1.0
) -> Tensor:
    """(B, V) logits and (B,) numbers in (0, 1) to (B,) choices."""
    if temperature < 1e-6:
        return logits.argmax(1)
    probabilities = (logits / temperature).softmax(1)
    if not top_k and top_p == 1:
        return _inverse_cdf(probabilities, uniform)
    size = logits.shape[1]
    kept, ids = probabilities.topk(min(top_k or _HEAD, size))
    if top_k:
        kept = kept / kept.sum(1, keepdim=True)
    elif (kept.sum(1) < top_p).any():  # sorting every word is slow, and seldom needed
        kept, ids = probabilities.topk(size)
    kept = kept * (kept.cumsum(1) - kept < top_p)
    return ids.gather(1, _inverse_cdf(kept, uniform)[:, None])[:, 0]


def _inverse_cdf(weights: Tensor, uniform: Tensor) -> Tensor:
    cumulative = weights.cumsum(1)
    chosen = torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:])
    return chosen[:, 0].clamp(max=weights.shape[1] - 1)
