"""Random restart, the codebook remedy that the paper compares ACT with."""

import numpy as np
import torch

from pcvae.inputs.noise import Noise, mix
from pcvae.training.engine import MOMENTS, TrainingState

_QUANTISER = "latent.quantiser"
_JITTER = 0.05  # of the outputs' spread, so that no two codewords coincide


def restart_unused(state: TrainingState, window: int, seed: int, step: int) -> TrainingState:
    """Move each codeword that `window` steps did not use onto a recent e_y, and forget its
    momentum. Working on the whole state gives the same result under every engine."""
    codebook = state.weights[f"{_QUANTISER}.codebook"]  # (K, E, W)
    recent = state.weights[f"{_QUANTISER}.recent"]  # (R, K, W), NaN until filled
    recent = recent[recent.isfinite().flatten(1).all(1)]
    unused = state.weights[f"{_QUANTISER}.idle"] >= window  # (K, E)
    books, codes = unused.nonzero().T
    if len(books) and len(recent):
        noise = Noise(mix(seed, step, np.asarray(books), np.asarray(codes)))
        picks = (noise.uniform("restart", 1, recent.double())[:, 0] * len(recent)).long()
        chosen = recent[picks, books]
        spread = recent.std(0, correction=0)[books]
        codebook[unused] = torch.addcmul(
            chosen, spread, noise.normal("jitter", chosen), value=_JITTER
        )
        for moment in MOMENTS if state.moments else ():
            state.moments[f"{_QUANTISER}.codebook.{moment}"][unused] = 0
    return state
