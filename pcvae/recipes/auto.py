"""What the preset `auto` chooses from the data and the variant."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from data_prep.dataset import PreparedData
from pcvae.recipes.lengths import MOST_TOKENS, Lengths, reply_lengths
from pcvae.settings.fields import Settings
from pcvae.settings.presets import AUTO, PRESETS, RECIPES, WITH_NAMED_PLANS
from pcvae.variants import MOST_PLANS, find_variant

T = TypeVar("T")

# What a fine-tune chooses again, since no weight's shape depends on it.
SCHEDULE = {"batch_size", "decay_steps", "validate_every", "min_learning_rate"}
_LIMITS = ("max_vocabulary", "turn_tokens", "max_reply_tokens", "no_repeat_ngram", "fact_tokens")

# Up to so many training examples: the widths, the batch, the dropout and the number of plans.
_TIERS = [
    (5_000, 64, 128, 32, 0.25, 32),
    (30_000, 96, 160, 64, 0.2, 48),
    (400_000, 96, 160, 64, 0.1, 64),
    (np.inf, 128, 256, 128, 0.1, 64),
]
_MOST_EPOCHS = 15
_VALIDATIONS = 8
GPU_EFFORT = 4.0


def auto_settings(data: PreparedData | None, choices: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `choices` win over these, and some of these follow from them."""
    if data is None:
        return _recipe(choices)
    examples = len(data.split("train"))
    _, embedding, hidden, batch, dropout, plans = next(t for t in _TIERS if examples <= t[0])
    # Work grows with the root of the data: four times the examples get twice the steps.
    effort, lengths = _given(choices, "effort", 1.0), reply_lengths(data)
    seen = min(900 * examples**0.5, _MOST_EPOCHS * examples) * effort**0.5
    steps = 50 * max(6, round(seen / _given(choices, "batch_size", batch) / 50))
    embedding, hidden = (16 * max(2, round(n * effort**0.4 / 16)) for n in (embedding, hidden))
    chosen = {
        "max_vocabulary": int(np.clip(10 * examples**0.5, 2000, 16_000)) // 100 * 100,
        "embedding_size": embedding,
        "hidden_size": hidden,
        "gru_layers": 1 if effort < 2 else 2,
        "batch_size": batch,
        "dropout": dropout,
        "turn_tokens": lengths.recurring,
        "max_reply_tokens": lengths.recurring,
        "no_repeat_ngram": lengths.ngram,
        "max_steps": steps,
        "decay_steps": steps,
        "validate_every": max(100, steps // _VALIDATIONS // 10 * 10),
        "fact_tokens": 512 * data.has_facts,
        "codebook_size": plans,
    }
    if choices.get("word_vectors"):  # their width must not depend on the data
        chosen["embedding_size"] = PRESETS["small"]["embedding_size"]
    if choices.get("decoder_only"):
        chosen |= _decoder_schedule(examples, lengths, choices)
    return _recipe(choices) | chosen


def update_settings(
    parent: Settings, data: PreparedData, choices: Mapping[str, Any], has_earlier: bool
) -> dict[str, Any]:
    """For a fine-tune. It is short, and gentler where no earlier data can be replayed."""
    fresh = auto_settings(data, choices)
    chosen = {name: max(fresh[name], getattr(parent, name)) for name in _LIMITS}
    chosen |= {"replay": 0.5, "rewordings": True}
    if parent.backbone:
        return chosen
    is_replayed = has_earlier and _given(choices, "replay", 0.5) > 0
    examples, batch = len(data.split("train")), _given(choices, "batch_size", parent.batch_size)
    seen = min(400 * examples**0.5, _MOST_EPOCHS * examples) * _given(choices, "effort", 1.0) ** 0.5
    steps = 50 * max(3, round(seen / (1 if is_replayed else 2) / batch / 50))
    return chosen | {
        "batch_size": batch,
        "learning_rate": 1e-3 if is_replayed else 3e-4,
        "max_steps": steps,
        "decay_steps": steps,
        "validate_every": min(steps, 500),
    }


def _decoder_schedule(
    examples: int, lengths: Lengths, choices: Mapping[str, Any]
) -> dict[str, Any]:
    """A model that knows the language needs few steps, and each costs far more."""
    batch = _given(choices, "batch_size", 8 if examples < 1000 or lengths.usual > 150 else 16)
    seen = min(60 * examples**0.5, 3 * examples) * _given(choices, "effort", 1.0)
    longest = min(MOST_TOKENS, 3 * lengths.recurring // 2)  # pieces are shorter than words
    steps = 10 * max(3, round(seen / batch / 10))
    return {
        "batch_size": batch,
        "max_steps": steps,
        "decay_steps": steps,
        "validate_every": max(500, steps // 4 // 10 * 10),
        "turn_tokens": longest,
        "max_reply_tokens": longest,
        "no_repeat_ngram": 0,  # a code or a name can be many pieces long
    }


def _recipe(choices: Mapping[str, Any]) -> dict[str, Any]:
    recipe = AUTO | RECIPES[kind := _kind(choices)]
    if kind == "causal_lm":
        recipe["backbone_learning_rate"] = 1e-3 if _given(choices, "lora_rank", 1) else 1e-4
    elif kind != "encoder_decoder":  # a wider GRU needs smaller steps
        recipe["learning_rate"] /= max(1.0, _given(choices, "effort", 1.0)) ** 0.35
    # Three halvings of the rate end the run.
    recipe["min_learning_rate"] = _given(choices, "learning_rate", recipe["learning_rate"]) / 7.5
    few = _given(choices, "codebook_size", 2) <= MOST_PLANS and _given(choices, "codebooks", 1) == 1
    has_plans = _given(choices, "named_plans", choices["model"] == "pcvae" and few)
    return recipe | WITH_NAMED_PLANS if has_plans else recipe


def _kind(choices: Mapping[str, Any]) -> str:
    if choices.get("backbone"):
        return "causal_lm" if choices["decoder_only"] else "encoder_decoder"
    variant = find_variant(choices["model"])
    needs_gru = (
        variant.needs_gru or variant.needs_future or choices.get("selection") == "similarity"
    )
    return "copying" if _given(choices, "attention", not needs_gru) else "gru"


def _given(choices: Mapping[str, Any], name: str, usual: T) -> T:
    """A choice in its setting's type. A mistaken one is refused later, by that setting."""
    try:
        return getattr(Settings(**{name: choices[name]}), name)
    except (KeyError, ValidationError):
        return usual
