"""Drawing from logits with given random numbers, so that a draw follows its example."""

import torch
from torch import Tensor

_HEAD = 32


def choose(
    logits: Tensor, uniform: Tensor, temperature: float, top_k: int = 0, top_p: float = 1.0
) -> Tensor:
    """(B, V) logits and (B,) numbers in (0, 1) to (B,) choices."""
    if temperature < 1e-6:
        return logits.argmax(1)
    probabilities = (logits / temperature).softmax(1)
    if not top_k and top_p == 1:
        return _inverse_cdf(probabilities, uniform)
    if top_k:
        kept, ids = probabilities.topk(min(top_k, logits.shape[1]))
        return _from_nucleus(kept / kept.sum(1, keepdim=True), ids, uniform, top_p)
    return _widening(probabilities, uniform, top_p, _HEAD)


def _widening(probabilities: Tensor, uniform: Tensor, top_p: float, head: int) -> Tensor:
    """Sorting every word is slow, so only the rows whose nucleus is longer than `head` go on."""
    size = probabilities.shape[1]
    kept, ids = probabilities.topk(min(head, size))
    chosen = _from_nucleus(kept, ids, uniform, top_p)
    if head < size and (wide := kept.sum(1) < top_p).any():
        chosen[wide] = _widening(probabilities[wide], uniform[wide], top_p, 8 * head)
    return chosen


def _from_nucleus(kept: Tensor, ids: Tensor, uniform: Tensor, top_p: float) -> Tensor:
    kept = kept * (kept.cumsum(1) - kept < top_p)
    return ids.gather(1, _inverse_cdf(kept, uniform)[:, None])[:, 0]


def _inverse_cdf(weights: Tensor, uniform: Tensor) -> Tensor:
    cumulative = weights.cumsum(1)
    chosen = torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:])
    return chosen[:, 0].clamp(max=weights.shape[1] - 1)
