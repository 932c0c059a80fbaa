"""Statistics of e_y over the global batch."""

import torch
from torch import Tensor, nn

from pcvae.models.latent import Step

_MOMENTUM = 0.9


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
