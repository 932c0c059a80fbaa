"""From a preset, a variant, a YAML file and `--set` to checked settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from data_prep.dataset import PreparedData
from data_prep.text import read_text
from pcvae.errors import SettingsError, unknown
from pcvae.hub import is_decoder_only
from pcvae.recipes.auto import SCHEDULE, auto_settings, update_settings
from pcvae.settings.fields import (
    BackboneSettings,
    Group,
    LatentSettings,
    PriorContextSettings,
    RuntimeSettings,
    Settings,
)
from pcvae.settings.presets import (
    DEFAULT_PRESET,
    DEFAULT_WITH_BACKBONE,
    PLAIN_DECODER,
    PRESETS,
    WITH_FACTS,
)
from pcvae.variants import find_variant

G = TypeVar("G", bound=Group)

_PLUGIN_KEYS = ("model", "plugin_settings")


def resolve(choices: Mapping[str, Any], data: PreparedData | None = None) -> Settings:
    """Defaults, the preset, what follows from the data, the variant's, then the user's choices."""
    choices = _with_kind(choices)
    has_encoder = choices.get("backbone") and not choices["decoder_only"]
    usual = DEFAULT_WITH_BACKBONE if has_encoder else DEFAULT_PRESET
    preset = str(choices.get("preset", usual))
    if preset not in PRESETS:
        raise SettingsError(unknown("preset", preset, PRESETS))
    if preset != "auto" and checked(Settings, {"effort": choices.get("effort", 1)}).effort != 1:
        raise SettingsError(f"The preset {preset} has fixed sizes. Leave out effort, or use auto.")
    model = str(choices.get("model", "pcvae"))
    chosen = _nest_plugin_settings({**find_variant(model).settings, **choices, "model": model})
    facts = WITH_FACTS if data is not None and data.has_facts else {}
    recipe = auto_settings(data, chosen) if preset == "auto" else PRESETS[preset] | facts
    return checked(Settings, {**recipe, **chosen, "preset": preset})


def with_usual_model(choices: Mapping[str, Any]) -> Mapping[str, Any]:
    """A new decoder-only model has no latent, unless a choice names a model or shapes a latent."""
    choices = _with_kind(choices)
    latent = {"model", *LatentSettings.model_fields, *PriorContextSettings.model_fields}
    is_plain = choices.get("preset", DEFAULT_PRESET) == "auto" and latent.isdisjoint(choices)
    return {**PLAIN_DECODER, **choices} if is_plain and choices.get("decoder_only") else choices


def _with_kind(choices: Mapping[str, Any]) -> Mapping[str, Any]:
    if not (backbone := choices.get("backbone")):
        return choices
    kind = choices["decoder_only"] if "decoder_only" in choices else is_decoder_only(str(backbone))
    return {**choices, "decoder_only": checked(Settings, {"decoder_only": kind}).decoder_only}


def basis(settings: Settings) -> dict[str, Any]:
    """The choices that decide what the other settings usually are."""
    kind = ("backbone", "decoder_only") if settings.decoder_only else ()
    return {name: getattr(settings, name) for name in ("model", "preset", *kind)}


def fine_tuned(
    parent: Settings, choices: Mapping[str, Any], data: PreparedData, has_earlier: bool
) -> Settings:
    """What the parent's trainer chose stays, unless a new preset or variant has a value for it."""
    names = basis(parent)
    usual = resolve(names).model_dump()
    own = parent.model_dump(exclude={"word_vectors", *RuntimeSettings.model_fields})
    replaced: set[str] = set()
    if (preset := str(choices.get("preset", parent.preset))) != parent.preset:
        replaced |= PRESETS.get(preset, {}).keys()
    if (model := str(choices.get("model", parent.model))) != parent.model:
        replaced |= {"plugin_settings", *find_variant(model).settings}
    kept = {name: own[name] for name in own.keys() - replaced if own[name] != usual[name]}
    kind = {"decoder_only": parent.decoder_only}  # known, though the original may be gone
    if preset == parent.preset == "auto":  # the model stays, and the schedule follows the new data
        shape = BackboneSettings.model_fields.keys() - {"fact_tokens", "word_vectors"}
        kept |= {name: own[name] for name in (*shape, "codebook_size")}
        kept = {name: kept[name] for name in kept.keys() - SCHEDULE}
        kept |= update_settings(parent, data, {**kept, **names, **kind, **choices}, has_earlier)
    return resolve({**kept, **names, **kind, **choices}, data)


def changed(settings: G, changes: Mapping[str, Any]) -> G:
    values = settings.model_dump()
    if values.get("plugin_settings") and changes:
        changes = _nest_plugin_settings({k: values[k] for k in _PLUGIN_KEYS} | dict(changes))
    return checked(type(settings), {**values, **changes})


def checked(group: type[G], values: Mapping[str, Any]) -> G:
    # Stored settings are nested already, so reading them needs no plug-in.
    if group is Settings and values.keys() - Settings.model_fields.keys():
        values = _nest_plugin_settings(values)
    for name in values:
        if name not in group.model_fields:
            raise SettingsError(unknown("setting", str(name), group.model_fields))
    try:
        return group(**values)
    except ValidationError as error:
        problems = [f"{e['loc'][0]} is {e['input']!r}: {e['msg']}." for e in error.errors()]
        raise SettingsError(" ".join(problems)) from None


def _nest_plugin_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check the settings that a plug-in declares, and move them under `plugin_settings`."""
    group = find_variant(str(values.get("model", "pcvae"))).plugin_settings
    known = Settings.model_fields.keys() | group.model_fields.keys()
    for name in values:
        if name not in known:
            raise SettingsError(unknown("setting", str(name), known))
    nested = checked(Settings, {"plugin_settings": values.get("plugin_settings", {})})
    own = nested.plugin_settings | {
        name: values[name] for name in values if name in group.model_fields
    }
    others = {name: value for name, value in values.items() if name not in own}
    return {**others, "plugin_settings": checked(group, own).model_dump(mode="json")}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `--set KEY=VALUE` options. Each setting's own type converts the value later."""
    choices: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise SettingsError(f"--set needs KEY=VALUE, as in lambda1=0.5, not {assignment!r}.")
        choices[key] = None if value.lower() in ("null", "none") else value
    return choices


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(read_text(Path(path)))
    # A date such as 2026-13-45, or a wrong tag, fails in Python's own conversions.
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError) as error:
        raise SettingsError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict | None):
        raise SettingsError(f"{path} must hold `key: value` lines, such as `lambda1: 0.5`.")
    return values or {}
