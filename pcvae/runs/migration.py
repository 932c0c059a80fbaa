"""What earlier releases stored, brought up to date as it is read. No file is changed."""

from collections.abc import Mapping
from typing import Any

from pcvae.settings.fields import Settings

# Added since the first release. Each default does what a run without the setting did.
LATER_SETTINGS = frozenset(
    {
        *("context_tokens", "fact_tokens", "end_cut_replies", "attention", "copying"),
        *("decoder_only", "lora_rank", "named_plans", "refine_plans", "batch_by_dialogue"),
        *("fit_confidence", "prefer_supported", "accumulation_steps"),
        *("abstain", "min_confidence", "fallback"),
        *("named_rows_first", "whole_turns", "whole_values", "field_states", "asked_fields"),
        *("effort", "score_margin", "plans_by_outcome", "replay", "rewordings", "reply_as_bag"),
        "bf16_replies",
    }
)
# By format, the version that added each field, and what an older file gets.
_LATER_FIELDS: dict[str, dict[str, tuple[int, Any]]] = {
    "checkpoint": {"backbone": (3, None)},  # its settings then choose the kind
    "search": {"confirms": (3, False), "reserved_seconds": (3, 0.0)},
}


def upgraded_manifest(kind: str, manifest: Mapping[str, Any]) -> dict[str, Any]:
    later, version = _LATER_FIELDS.get(kind, {}).items(), manifest["format_version"]
    return {**manifest, **{name: value for name, (since, value) in later if version < since}}


def upgraded_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    return {**_implied(values), **values}


def without_implied(values: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse: a name that is hashed from these does not change when a setting is added."""
    implied = _implied(values)
    return {name: value for name, value in values.items() if implied.get(name, ...) != value}


def _implied(values: Mapping[str, Any]) -> dict[str, Any]:
    """A default model abstains, whenever it was trained."""
    defaults = {name: Settings.model_fields[name].default for name in LATER_SETTINGS}
    return defaults | {"abstain": dict(values).get("preset") == "auto"}
