"""Random restart, the codebook remedy that the paper compares ACT with."""

import numpy as np
import torch
from torch import Tensor

from pcvae.inputs.noise import Noise, mix

_QUANTISER = "latent.quantiser"
_JITTER = 0.05  # of the outputs' spread, so that no two codewords coincide


def restart_unused(
    weights: dict[str, Tensor], moments: dict[str, Tensor], window: int, seed: int, step: int
) -> None:
    """Move each codeword that `window` steps did not use onto a recent e_y, and forget its
    momentum. Working on the whole state gives the same result under every engine."""
    codebook = weights[f"{_QUANTISER}.codebook"]  # (K, E, W)
    recent = weights[f"{_QUANTISER}.recent"]  # (R, K, W), NaN until filled
    recent = recent[recent.isfinite().flatten(1).all(1)]
    unused = weights[f"{_QUANTISER}.idle"] >= window  # (K, E)
    books, codes = unused.nonzero().T
    if len(books) and len(recent):
        noise = Noise(mix(seed, step, np.asarray(books), np.asarray(codes)))
        picks = (noise.uniform("restart", 1, recent.double())[:, 0] * len(recent)).long()
        chosen = recent[picks, books]
        spread = recent.std(0, correction=0)[books]
        codebook[unused] = torch.addcmul(
            chosen, spread, noise.normal("jitter", chosen), value=_JITTER
        )
        for name, values in moments.items():
            if name.startswith(f"{_QUANTISER}.codebook."):
                values[unused] = 0
