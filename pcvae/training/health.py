"""Failures that every loss hides, in plain words."""

import math
from collections.abc import Mapping
from typing import Any

_LEAST_PERPLEXITY = 2.0
_LEAST_KL = 0.1


def collapse_warnings(validation: Mapping[str, Any], named_plans: bool = False) -> list[str]:
    warnings = []
    if named_plans:
        if validation["code_perplexity"][0] < _LEAST_PERPLEXITY:
            warnings.append("Nearly all replies are of one kind, so there is little to suggest.")
    elif "code_perplexity" in validation:
        perplexities = validation["code_perplexity"]
        if collapsed := sum(perplexity < _LEAST_PERPLEXITY for perplexity in perplexities):
            warnings.append(
                f"The latent has collapsed: in {collapsed} of {len(perplexities)} codebooks nearly "
                "every reply gets the same codeword, so the codes say nothing about the reply. "
                "For PCVAE, keep normalise_codes and decoder_sees_codes on, or lower beta and "
                "aca_weight. For another model, raise kl_warmup_steps or lower lambda1."
            )
    elif validation.get("kl", math.inf) < _LEAST_KL:
        warnings.append(
            f"The latent has collapsed: its KL is {validation['kl']:.3f} nats, so the decoder "
            "ignores it. Raise bow_weight or kl_warmup_steps, or lower lambda1."
        )
    if validation["distinct_replies"] * 20 <= validation["replies"]:
        warnings.append(
            f"The model gave only {validation['distinct_replies']} different replies to "
            f"{validation['replies']} contexts. It needs more steps or more data."
        )
    return warnings


def divergence_diagnosis(step: int, symptom: str, figures: Mapping[str, Any]) -> str:
    broken = [n for n, v in figures.items() if isinstance(v, float) and not math.isfinite(v)]
    where = f"not finite: {', '.join(broken)}" if broken else "the gradients were not finite"
    return (
        f"Training stopped at step {step} because {symptom} ({where}). "
        "Earlier checkpoints are whole. Start a new run with a lower learning_rate or lower loss "
        "weights, or with precision=fp32."
    )
