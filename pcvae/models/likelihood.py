"""What a model makes of known replies: its loss terms, and the codes it gives them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pcvae.inputs.examples import Examples
from pcvae.inputs.noise import Noise, mix
from pcvae.models.dialogue import DialogueModel
from pcvae.models.latent import Step

_BATCH = 250
_BOUND = ("reconstruction", "kl", "code_cost")


class Likelihood(NamedTuple):
    losses: dict[str, Tensor]  # (N,) each
    codes: Tensor | None  # (N, K)
    tokens: int

    @staticmethod
    def join(parts: Sequence["Likelihood"]) -> "Likelihood":
        codes = [part.codes for part in parts if part.codes is not None]
        return Likelihood(
            {name: torch.cat([part.losses[name] for part in parts]) for name in parts[0].losses},
            torch.cat(codes) if codes else None,
            sum(part.tokens for part in parts),
        )

    def figures(self) -> dict[str, Any]:
        """Nats a reply. `nll_bound` has no weights, so no warm-up or λ moves it."""
        means = {name: values.double().mean().item() for name, values in self.losses.items()}
        bound = sum(means.get(name, 0.0) for name in _BOUND)
        per_token = bound * len(self.losses["reconstruction"]) / self.tokens
        usage = {} if self.codes is None else code_usage(self.codes)
        return {"nll_bound": bound, "nll_bound_per_token": per_token, **means, **usage}


@torch.inference_mode()
def likelihood(model: DialogueModel, examples: Examples, numbers: Sequence[int]) -> Likelihood:
    device, parts = next(model.parameters()).device, []
    size = max(1, _BATCH // max(model.backbone.memory_per_row, model.backbone.memory_per_context))
    for start in range(0, len(numbers), size):
        own = numbers[start : start + size]
        batch = examples.batch(own).to(device)
        outcome = model(batch, Step(0, Noise(mix(own)), len(own)))
        losses = {name: values.cpu() for name, values in outcome.losses.items()}
        codes = None if outcome.codes is None else outcome.codes.cpu()
        parts.append(Likelihood(losses, codes, len(batch.reply.tokens)))
    return Likelihood.join(parts)


def code_usage(codes: Tensor) -> dict[str, Any]:
    """(N, K) codes to, for each codebook, the codewords used and the perplexity of their use."""
    shares = [column.unique(return_counts=True)[1] / len(column) for column in codes.T]
    return {
        "codewords_used": [len(share) for share in shares],
        "code_perplexity": [(-(share * share.log()).sum()).exp().item() for share in shares],
    }
