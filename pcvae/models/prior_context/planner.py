"""The planner p(y | c) (Eq. 4), and the network Ψ that ACA arranges it with (Eq. 6)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pcvae.models.prior_context.quantiser import codewords
from pcvae.models.sampling import choose
from pcvae.settings.fields import Settings

_PSI_SIZE = 32


class CodeOutput(nn.Module):
    """A linear layer for each codebook."""

    def __init__(self, input_size: int, settings: Settings) -> None:
        super().__init__()
        shape, bound = (settings.codebooks, settings.codebook_size), input_size**-0.5
        self.weight = nn.Parameter(torch.empty(*shape, input_size).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(shape))

    def forward(self, states: Tensor) -> list[Tensor]:
        """(K, B, I) to K logits (B, E). A batched product would leave its gradient transposed,
        and copying that is slower than the product."""
        return [*map(F.linear, states, self.weight, self.bias)]


class Psi(nn.Module):
    """A differentiable mimic of the quantiser's choice."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.hidden = nn.Linear(settings.codeword_size, _PSI_SIZE)
        self.output = CodeOutput(_PSI_SIZE, settings)

    def forward(self, e_y: Tensor) -> list[Tensor]:
        """(B, K, W) to K logits (B, E)."""
        return self.output(self.hidden(e_y.transpose(0, 1)))


class Planner(nn.Module):
    """A GRU that reads e_c and the codeword before, and predicts the next code."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.first_state = nn.Linear(settings.vector_size, settings.planner_size)
        self.cell = nn.GRUCell(settings.vector_size + settings.codeword_size, settings.planner_size)
        self.output = CodeOutput(settings.planner_size, settings)
        self.psi = Psi(settings) if settings.aca_weight else None

    def forward(
        self, e_c: Tensor, y: Tensor, codes: Tensor, e_y: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """L_pcp and L_aca, (B,) each. The true codewords y and their source e_y are (B, K, W)."""
        state, states = self.first_state(e_c).tanh(), []
        for before in [torch.zeros_like(y[:, 0]), *y[:, :-1].unbind(1)]:
            state = self.cell(torch.cat([e_c, before], 1), state)
            states.append(state)
        psi = None if self.psi is None else self.psi(e_y)
        return code_losses(self.output(torch.stack(states)), psi, codes)

    def first_logits(self, e_c: Tensor, codeword_size: int) -> Tensor:
        """Of the first codebook, (B, E)."""
        state = self.cell(F.pad(e_c, (0, codeword_size)), self.first_state(e_c).tanh())
        return F.linear(state, self.output.weight[0], self.output.bias[0])

    def sample(
        self,
        e_c: Tensor,
        codebook: Tensor,
        uniform: Tensor,
        temperature: float,
        pinned: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Codewords (B, K, W), their codes (B, K) and the codes' probabilities (B, K)."""
        state, before = self.first_state(e_c).tanh(), e_c.new_zeros(len(e_c), codebook.shape[2])
        codes, probabilities = [], []
        for book, words in enumerate(codebook):
            state = self.cell(torch.cat([e_c, before], 1), state)
            logits = F.linear(state, self.output.weight[book], self.output.bias[book])
            code = choose(logits, uniform[:, book], temperature)
            if pinned is not None:
                code = torch.where(pinned[:, book] < 0, code, pinned[:, book])
            codes.append(code)
            probabilities.append(logits.softmax(1).gather(1, code[:, None])[:, 0])
            before = words[code]
        chosen = torch.stack(codes, 1)
        return codewords(codebook, chosen), chosen, torch.stack(probabilities, 1)


def code_losses(
    planned: Iterable[Tensor], psi: Iterable[Tensor] | None, codes: Tensor
) -> tuple[Tensor, Tensor | None]:
    """L_pcp and L_aca, (B,) each, from each codebook's logits (B, E) and the true codes (B, K)."""

    def cost(log_chances: list[Tensor]) -> Tensor:
        pairs = zip(log_chances, codes.T, strict=True)
        return torch.stack([F.nll_loss(*pair, reduction="none") for pair in pairs]).sum(0)

    log_planned = [logits.log_softmax(1) for logits in planned]
    if psi is None:
        return cost(log_planned), None
    log_psi = [logits.log_softmax(1) for logits in psi]
    divergences = [(p.exp() * (p - q)).sum(1) for p, q in zip(log_planned, log_psi, strict=True)]
    # Eq. 6's KL(Ψ ‖ one-hot) is infinite, so Ψ learns the choice by cross entropy.
    return cost(log_planned), torch.stack(divergences).sum(0) + cost(log_psi)
