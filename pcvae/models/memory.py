"""Large CPU tensors that are quick to fill."""

import math

import numpy as np
import torch
from torch import Tensor

_ALIGNMENT = 64


def large_empty(like: Tensor, *shape: int) -> Tensor:
    """Like `new_empty`. NumPy asks Linux for huge pages and torch does not, and first touching
    a step's buffers 4 kB at a time takes an eighth of the step."""
    size = math.prod(shape) * like.element_size()
    block = np.empty(size + _ALIGNMENT, np.uint8)
    # A product's rounding can depend on its alignment, which must not vary between runs.
    start = -block.ctypes.data % _ALIGNMENT
    return torch.from_numpy(block[start : start + size]).view(like.dtype).view(shape)
