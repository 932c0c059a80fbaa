"""What a model makes of known replies: its loss terms, and the codes it gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pcvae.inputs.examples import Examples
from pcvae.inputs.noise import Noise, mix
from pcvae.models.dialogue import DialogueModel
from pcvae.models.latent import Step

_BATCH = 250
_BOUND = ("reconstruction", "kl", "code_cost")


@dataclass(frozen=True)
class Fit:
    losses: dict[str, Tensor]  # (N,) each
    codes: Tensor | None  # (N, K)
    tokens: int

    @staticmethod
    def join(fits: Sequence["Fit"]) -> "Fit":
        codes = [fit.codes for fit in fits if fit.codes is not None]
        return Fit(
            {name: torch.cat([fit.losses[name] for fit in fits]) for name in fits[0].losses},
            torch.cat(codes) if codes else None,
            sum(fit.tokens for fit in fits),
        )

    def figures(self) -> dict[str, Any]:
        """Nats a reply. `nll_bound` has no weights, so no warm-up or λ moves it."""
        means = {name: values.double().mean().item() for name, values in self.losses.items()}
        bound = sum(means.get(name, 0.0) for name in _BOUND)
        per_token = bound * len(self.losses["reconstruction"]) / self.tokens
        usage = {} if self.codes is None else code_usage(self.codes)
        return {"nll_bound": bound, "nll_bound_per_token": per_token, **means, **usage}


@torch.inference_mode()
def fit(model: DialogueModel, examples: Examples, numbers: Sequence[int]) -> Fit:
    device, fits = next(model.parameters()).device, []
    size = max(1, _BATCH // max(model.backbone.memory_per_row, model.backbone.memory_per_context))
    for start in range(0, len(numbers), size):
        part = numbers[start : start + size]
        batch = examples.batch(part).to(device)
        outcome = model(batch, Step(0, Noise(mix(part)), len(part)))
        losses = {name: values.cpu() for name, values in outcome.losses.items()}
        codes = None if outcome.codes is None else outcome.codes.cpu()
        fits.append(Fit(losses, codes, len(batch.reply.tokens)))
    return Fit.join(fits)


def code_usage(codes: Tensor) -> dict[str, Any]:
    """(N, K) codes to, for each codebook, the codewords used and the perplexity of their use."""
    shares = [column.unique(return_counts=True)[1] / len(column) for column in codes.T]
    return {
        "codewords_used": [len(share) for share in shares],
        "code_perplexity": [(-(share * share.log()).sum()).exp().item() for share in shares],
    }
