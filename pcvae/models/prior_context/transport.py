"""Active codeword transport, ACT (Eq. 7 to 9)."""

import torch
from torch import Tensor, nn

from pcvae.models.latent import Step
from pcvae.models.prior_context.quantiser import codewords, nearest
from pcvae.models.prior_context.sinkhorn import transport_cost
from pcvae.models.prior_context.statistics import track
from pcvae.settings.fields import Settings


class Transport(nn.Module):
    centre: Tensor  # (K, W)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("centre", torch.zeros(settings.codebooks, settings.codeword_size))

    def forward(
        self,
        e_y: Tensor,
        codes: Tensor,
        codebook: Tensor,
        idle: Tensor,
        step: Step,
        usable: Tensor | None = None,
    ) -> Tensor:
        """L_act of the global batch, summed over codebooks. e_y is (B, K, W)."""
        sources = step.gather(e_y)
        track(self.centre, sources.mean(0), self.settings.centre_momentum)  # Eq. 7
        indices = step.gather(self.targets(e_y.detach(), codes, codebook, idle, usable))
        targets = codewords(codebook, indices.flatten(0, 1))
        # Eq. 8 repeats each source K + 1 times; as a measure, that equals the sources once.
        # The codebooks' problems are independent, so the workers share them out.
        own = [step.workers.own(points.transpose(0, 1)) for points in (sources, targets)]
        return step.workers.sum(transport_cost(own[0], own[1], self.settings.act_blur).sum())

    def targets(
        self,
        e_y: Tensor,
        codes: Tensor,
        codebook: Tensor,
        idle: Tensor,
        usable: Tensor | None = None,
    ) -> Tensor:
        """Eq. 8: the codewords nearest to e_y + j e_r for j = 0..K, as indices (B, K + 1, K)."""
        settings = self.settings
        e_r = e_y - self.centre if settings.act_probes == "direction" else e_y
        j = torch.arange(1, settings.codebooks + 1, device=e_y.device)[:, None, None]
        probes = e_y[:, None] + j * e_r[:, None]  # (B, K, K, W)
        allowed = usable = torch.ones_like(idle, dtype=torch.bool) if usable is None else usable
        if settings.act_targets == "unused":
            unused = usable & (idle >= settings.idle_steps)
            allowed = torch.where(unused.any(1, keepdim=True), unused, usable)
        outward = nearest(probes.flatten(0, 1), codebook, allowed).unflatten(0, probes.shape[:2])
        return torch.cat([codes[:, None], outward], 1)
