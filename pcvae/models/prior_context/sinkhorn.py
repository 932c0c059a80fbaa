"""Eq. 9 with entropic smoothing, by geomloss's solver."""

import math

import torch
from torch import Tensor


def transport_cost(sources: Tensor, targets: Tensor, blur: float) -> Tensor:
    """(K, B, W) and (K, M, W) to (K,): twice geomloss's `SamplesLoss`, which halves the squared
    distance. Only the sources get a gradient."""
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
