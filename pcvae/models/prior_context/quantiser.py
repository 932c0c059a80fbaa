"""Vector quantisation (Eq. 1 and 2), and two guards against its collapse: batch normalisation,
and random restart, the remedy that the paper compares ACT with."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pcvae.inputs.noise import Noise, mix
from pcvae.models.latent import Step
from pcvae.settings.fields import Settings

_CHUNK_SCORES = 2**19
_RECENT = 4096
_MOMENTUM = 0.9
_QUANTISER = "latent.quantiser"
_JITTER = 0.05  # of the outputs' spread, so that no two codewords coincide


class Quantised(NamedTuple):
    y: Tensor  # (B, K, W) the codewords, with e_y's gradient (straight through)
    codes: Tensor  # (B, K)
    loss: Tensor  # (B,) L_vq
    error: Tensor  # (B,) mean squared distance to the codewords, free of any weight
    codebook: Tensor  # (K, E, W) a copy without gradient: ZeRO-3 frees the weights after a call


class Quantiser(nn.Module):
    idle: Tensor  # (K, E) training steps since each codeword was last chosen
    recent: Tensor  # (R, K, W) the latest e_y, kept only for random restarts

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        shape = (settings.codebooks, settings.codebook_size, settings.codeword_size)
        # Unit variance matches a normalised e_y; otherwise start as VQ-VAE does.
        bound = 3**0.5 if settings.normalise_codes else 1 / settings.codebook_size
        self.codebook = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.register_buffer("idle", torch.full(shape[:2], settings.idle_steps))
        if settings.restart_every:
            self.register_buffer("recent", torch.full((_RECENT, *shape[::2]), torch.nan))

    def forward(self, e_y: Tensor, step: Step, allowed: Tensor | None = None) -> Quantised:
        """e_y is (B, K, W)."""
        settings, codebook = self.settings, self.codebook.detach().clone()
        codes = nearest(e_y.detach(), codebook, allowed)
        chosen = codewords(self.codebook, codes)
        commitment = (e_y - chosen.detach()).square().flatten(1)
        attraction = (chosen - e_y.detach()).square().flatten(1)
        if settings.beta_weights == "commitment":
            loss = settings.beta * commitment + attraction
        else:
            loss = commitment + settings.beta * attraction
        if self.training and step.is_whole:  # only ACT and restarts need these
            self.idle.add_(1).scatter_(1, step.gather(codes).T, 0)
            if settings.restart_every:
                self.recent.copy_(torch.cat([step.gather(e_y.detach()), self.recent])[:_RECENT])
        return Quantised(
            y=e_y + (chosen - e_y).detach(),
            codes=codes,
            loss=loss.mean(1) if settings.vq_reduction == "mean" else loss.sum(1),
            error=commitment.detach().mean(1),
            codebook=codebook,
        )


def nearest(points: Tensor, codebook: Tensor, allowed: Tensor | None = None) -> Tensor:
    """Eq. 1: (B, K, W) points to the indices (B, K) of their nearest `allowed` (K, E) codewords."""
    # ‖p - v‖² is least where p·v - ‖v‖²/2 is greatest.
    offsets = -0.5 * codebook.square().sum(2)  # (K, E)
    if allowed is not None:
        offsets = offsets.masked_fill(~allowed, -torch.inf)
    if points.is_cuda:
        return torch.baddbmm(offsets[:, None], points.transpose(0, 1), codebook.mT).argmax(2).T
    codes = torch.empty(points.shape[:2], dtype=torch.long)
    rows = max(1, _CHUNK_SCORES // codebook.shape[1])
    for book, words in enumerate(codebook):
        for part, out in zip(points[:, book].split(rows), codes[:, book].split(rows), strict=True):
            # NumPy's argmax is vectorised and torch's is not.
            out[:] = torch.from_numpy(torch.addmm(offsets[book], part, words.T).numpy().argmax(1))
    return codes


def codewords(codebook: Tensor, codes: Tensor) -> Tensor:
    """(K, E, W) and (B, K) to (B, K, W)."""
    return codebook.gather(1, codes.T[..., None].expand(-1, -1, codebook.shape[2])).transpose(0, 1)


def track(average: Tensor, value: Tensor, momentum: float) -> None:
    """Update a moving average. A step that is skipped as non-finite must leave no trace."""
    moved = average.lerp(value.detach(), 1 - momentum)
    average.copy_(torch.where(moved.isfinite().all(), moved, average))


class GlobalBatchNorm(nn.Module):
    """Batch normalisation with no affine part, which makes a constant e_y impossible."""

    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))

    def forward(self, rows: Tensor, step: Step) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.training:
            variance, mean = torch.var_mean(step.gather(rows), 0, correction=0)
            track(self.mean, mean, _MOMENTUM)
            track(self.variance, variance, _MOMENTUM)
        return (rows - mean) * (variance + 1e-5).rsqrt()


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
