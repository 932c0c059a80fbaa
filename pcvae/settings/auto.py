"""What the preset `auto` chooses from the data and the variant."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from data_prep.dataset import PreparedData
from pcvae.variants import MOST_PLANS, PRIOR_CONTEXT, find_variant

SCHEDULE = {"batch_size", "decay_steps", "validate_every"}

# Up to so many training examples: the widths, the batch, the dropout and the number of plans.
_TIERS = [
    (5_000, 64, 128, 32, 0.25, 32),
    (30_000, 96, 160, 64, 0.2, 48),
    (400_000, 96, 160, 64, 0.1, 64),
    (np.inf, 128, 256, 128, 0.1, 64),
]
_MOST_EPOCHS = 15
_VALIDATIONS = 8


def auto_settings(data: PreparedData | None, choices: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `choices` win over these, and some of these follow from them."""
    if data is None:
        return _for_variant(choices)
    train = data.split("train")
    examples = len(train)
    _, embedding, hidden, batch, dropout, plans = next(t for t in _TIERS if examples <= t[0])
    # Work grows with the root of the data: four times the examples get twice the steps.
    seen = min(900 * examples**0.5, _MOST_EPOCHS * examples)
    steps = 50 * max(6, round(seen / _number(choices, "batch_size", batch) / 50))
    sample = np.linspace(0, examples - 1, min(examples, 2000)).astype(int)
    lengths = [len(train.tokens(train.window(example).reply)) for example in sample]
    longest = int(np.clip(1.5 * np.percentile(lengths, 99), 60, 300))
    chosen = {
        "max_vocabulary": int(np.clip(10 * examples**0.5, 2000, 16_000)) // 100 * 100,
        "embedding_size": embedding,
        "hidden_size": hidden,
        "batch_size": batch,
        "dropout": dropout,
        "turn_tokens": longest,
        "max_reply_tokens": longest,
        "max_steps": steps,
        "decay_steps": steps,
        "validate_every": max(100, steps // _VALIDATIONS // 10 * 10),
        "fact_tokens": 512 * data.has_facts,
        "codebook_size": plans,
    }
    if "word_vectors" in choices:
        chosen["embedding_size"] = 96  # as the preset that was once the default
    return chosen | _for_variant(choices)


def _for_variant(choices: Mapping[str, Any]) -> dict[str, Any]:
    """Whatever the variant or the user's choices rule out is turned off."""
    variant = find_variant(str(choices.get("model", "pcvae")))
    chosen: dict[str, Any] = {}
    attends = not (variant.needs_gru or choices.get("selection") == "similarity")
    if not attends or str(choices.get("attention")).lower() == "false" or choices.get("backbone"):
        chosen |= {"attention": False, "copying": False, "batch_by_dialogue": False}
        chosen |= {"context_turns": 3, "context_tokens": 0}
    few = _number(choices, "codebook_size", MOST_PLANS) <= MOST_PLANS
    if not (variant.latent == PRIOR_CONTEXT and few and _number(choices, "codebooks", 1) == 1):
        chosen |= {"named_plans": False, "z_scale": 1.0, "codeword_size": 8}
    return chosen


def _number(choices: Mapping[str, Any], name: str, usual: int) -> int:
    """A choice as it was typed. One that is no number is refused later, by its setting."""
    return int(text) or usual if (text := str(choices.get(name))).isdecimal() else usual
