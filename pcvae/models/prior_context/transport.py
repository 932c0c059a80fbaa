"""Active codeword transport, ACT (Eq. 7 to 9)."""

import math

import torch
from torch import Tensor, nn

from pcvae.models.latent import Step
from pcvae.models.prior_context.quantiser import codewords, nearest, track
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


def transport_cost(sources: Tensor, targets: Tensor, blur: float) -> Tensor:
    """Eq. 9 with entropic smoothing, (K, B, W) and (K, M, W) to (K,): twice geomloss's
    `SamplesLoss`, which halves the squared distance. Only the sources get a gradient."""
    # Imported late, since replying never needs it. Only this entry takes our own soft minimum.
    from geomloss._legacy.sinkhorn_divergence import epsilon_schedule, sinkhorn_loop

    norms = sources.square().sum(2)[:, :, None] + targets.square().sum(2)[:, None]
    costs = torch.baddbmm(norms, sources, targets.mT, beta=0.5, alpha=-1)  # (K, B, M)
    log_masses = [p.new_full(p.shape[:2], -math.log(p.shape[1])) for p in (sources, targets)]
    # A fixed diameter spares a host synchronisation and survives points that coincide.
    schedule = epsilon_schedule(2, 2 * max(sources.shape[2] ** 0.5, blur), blur, scaling=0.5)
    with torch.set_grad_enabled(torch.is_grad_enabled()):  # geomloss leaves autograd switched on
        _, _, target_potentials, source_potentials = sinkhorn_loop(
            _soft_minimum,
            *log_masses,
            C_xxs=None,
            C_yys=None,
            C_xys=costs,
            C_yxs=costs.detach().mT,
            eps_list=schedule,
            rho=None,
            debias=False,
        )
    return 2 * (source_potentials.mean(1) + target_potentials.mean(1))


def _soft_minimum(epsilon: float, costs: Tensor, log_weights: Tensor) -> Tensor:
    """-ε logsumexp(log_weights - costs / ε). Most of these exponentials would underflow, which
    is over twenty times slower on a CPU, so they stop at e⁻⁵⁰: far below any rounding."""
    exponents = torch.add(log_weights[:, None], costs, alpha=-1 / epsilon)
    peaks = exponents.detach().amax(2, keepdim=True)
    return -epsilon * (exponents.sub_(peaks).clamp_(min=-50).exp_().sum(2).log() + peaks[..., 0])
