"""Random numbers that follow the example.

Each number is a hash of its row's key, a purpose and a position. No generator holds state, so
batch neighbours, the number of workers and a resume cannot change it.
"""

import zlib
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

Keys = NDArray[np.uint64]


def mix(*parts: ArrayLike) -> Keys:
    """Hash whole numbers together with SplitMix64's finaliser; arrays broadcast."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        state = state + np.asarray(part).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state = state ^ (state >> np.uint64(31))
    return state


@dataclass(frozen=True)
class Noise:
    keys: Keys  # (B,)
    step_key: int = 0

    def common(self, purpose: str, count: int, like: Tensor) -> Tensor:
        """(count,) uniform numbers that every example of the step gets, on every worker."""
        return Noise(mix(self.step_key)).uniform(purpose, count, like)[0]

    def uniform(self, purpose: str, count: int, like: Tensor) -> Tensor:
        """(B, count), strictly between 0 and 1, with `like`'s type and device."""
        return self._uniform(purpose, count).to(like.dtype).to(like.device, non_blocking=True)

    def normal(self, purpose: str, like: Tensor) -> Tensor:
        """Standard normal numbers shaped like `like`, (B, D)."""
        values = torch.special.ndtri(self._uniform(purpose, like.shape[1]))
        return values.to(like.dtype).to(like.device, non_blocking=True)

    def seed(self, purpose: str) -> int:
        """For a library's own generator. It follows the whole batch, not each example."""
        return int(np.bitwise_xor.reduce(mix(self.keys, zlib.crc32(purpose.encode()))))

    def _uniform(self, purpose: str, count: int) -> Tensor:
        bits = mix(self.keys[:, None], zlib.crc32(purpose.encode()), np.arange(count))
        # 23 bits and a half stay exact, and below 1, in float32.
        return torch.from_numpy(((bits >> np.uint64(41)) + 0.5) / 2**23)
