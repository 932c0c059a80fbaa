"""Which settings a search varies, and over what."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pcvae.errors import SettingsError, unknown
from pcvae.recipes.resolve import checked
from pcvae.settings.fields import Group, RuntimeSettings, Settings
from pcvae.variants import MOST_PLANS, PRIOR_CONTEXT, find_variant

MOST_VALUES = 1000

DEFAULT_SPACE: dict[str, dict[str, Any]] = {
    "lambda1": {"min": 0.05, "max": 5, "log": True},
    "lambda2": {"min": 1e-4, "max": 1, "log": True},
    "beta": {"min": 0.05, "max": 5, "log": True},
    "codebook_size": {"min": 8, "max": 8192, "log": True},
}
_FEW_PLANS = {"codebook_size": {"min": 8, "max": MOST_PLANS, "log": True}}
QUANTISER_WEIGHTS = ("lambda2", "beta")
_RATE_FACTOR = 3
_DROPOUT = {"min": 0.0, "max": 0.4}

_THE_SAME_FOR_ALL = {
    *RuntimeSettings.model_fields,
    *("model", "preset", "plugin_settings", "validate_every", "validation_size"),
}
_EXAMPLE = "a list, such as [0.1, 0.5], or a range, such as {min: 0.1, max: 2, log: true}"


class Range(Group):
    """Both ends are included. It holds whole numbers if its setting does."""

    min: int | float
    max: int | float
    log: bool = False
    points: int = 3  # for a grid

    def __contains__(self, value: Any) -> bool:
        return isinstance(value, int | float) and self.min <= value <= self.max

    def __str__(self) -> str:
        return f"{self.min:g} to {self.max:g}" + " (log)" * self.log

    @property
    def whole(self) -> bool:
        return isinstance(self.min, int)

    def at(self, share: float) -> float:
        """The value this share of the way along."""
        if self.log:
            return self.tidy(self.min * (self.max / self.min) ** share)
        return self.tidy(self.min + (self.max - self.min) * share)

    def tidy(self, value: float) -> float:
        """Inside the range, and short enough to read and type."""
        digits = 3 if self.max - self.min > abs(self.max) / 10 else 6
        value = round(value) if self.whole else float(f"{value:.{digits}g}")
        return min(max(value, self.min), self.max)

    def grid(self) -> list[float]:
        return sorted({self.at(index / (self.points - 1)) for index in range(self.points)})


Dimension = Range | list[Any]
Space = dict[str, Dimension]
Values = dict[str, Any]


def as_grid(space: Space) -> Space:
    return {name: d.grid() if isinstance(d, Range) else d for name, d in space.items()}


def size(space: Space) -> float:
    """The number of its points."""
    return math.prod(
        len(d) if isinstance(d, list) else d.max - d.min + 1 if d.whole else math.inf
        for d in space.values()
    )


def tidy(values: Values, space: Space) -> Values:
    return {n: d.tidy(values[n]) if isinstance(d, Range) else values[n] for n, d in space.items()}


def value_of(settings: Settings, name: str) -> Any:
    return settings.plugin_settings.get(name, getattr(settings, name, None))


def heading(name: str) -> str:
    return {"lambda1": "λ1", "lambda2": "λ2", "beta": "β", "codebook_size": "N_E"}.get(name, name)


def show(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def default_entries(settings: Settings) -> dict[str, Any]:
    """Those that the model uses. A weight that is 0 stays off, so an ablation stays one."""
    if find_variant(settings.model).latent == PRIOR_CONTEXT:
        names = list(DEFAULT_SPACE)
    else:
        names = [] if settings.model == "seq2seq" else ["lambda1"]
    space = DEFAULT_SPACE | (_FEW_PLANS if settings.named_plans else {})
    return {name: space[name] for name in names if getattr(settings, name)}


def optimiser_entries(settings: Settings) -> dict[str, Any]:
    """Under `auto`, these matter more than the paper's four."""
    rate = "backbone_learning_rate" if settings.backbone else "learning_rate"
    if settings.preset != "auto" or not (usual := getattr(settings, rate)):
        return {}
    low, high = (float(f"{usual * factor:.3g}") for factor in (1 / _RATE_FACTOR, _RATE_FACTOR))
    entries = {rate: {"min": low, "max": high, "log": True}}
    return entries if settings.backbone else entries | {"dropout": _DROPOUT}


def parse_space(
    entries: Mapping[str, Any], settings: Settings, convert: Callable[[str, Any], Any]
) -> Space:
    """`convert` checks a value as training would, and gives it in its setting's type."""
    known = Settings.model_fields.keys() | settings.plugin_settings.keys()
    space: Space = {}
    for name, entry in entries.items():
        if name not in known:
            raise SettingsError(unknown("setting", str(name), known))
        if entry is None:
            continue
        if name in _THE_SAME_FOR_ALL:
            raise SettingsError(
                f"{name} cannot be searched: every trial must have the same. Give it with --set."
            )
        try:
            space[name] = _dimension(name, entry, convert)
        except SettingsError as error:
            raise SettingsError(f"Cannot search {name}. {error}") from None
    if not space:
        raise SettingsError(
            f"There is nothing to search for {settings.model}: a setting that you give, or that "
            "it does not use, is left alone. Name some in a --space file."
        )
    return space


def _dimension(name: str, entry: Any, convert: Callable[[str, Any], Any]) -> Dimension:
    if isinstance(entry, list):
        if not 0 < len(entry) <= MOST_VALUES:
            raise SettingsError(f"Its list has {len(entry)} values. Give 1 to {MOST_VALUES}.")
        values = [convert(name, value) for value in entry]
        return [value for index, value in enumerate(values) if value not in values[:index]]
    if not isinstance(entry, dict):
        raise SettingsError(f"It needs {_EXAMPLE}. To fix it, use --set.")
    for key in entry.keys() - Range.model_fields.keys():
        raise SettingsError(unknown("part of a range", str(key), Range.model_fields))
    if not {"min", "max"} <= entry.keys():
        raise SettingsError(f"It has no min or no max. Give {_EXAMPLE}.")
    ends = {end: convert(name, entry[end]) for end in ("min", "max")}
    if any(type(end) not in (int, float) for end in ends.values()):
        raise SettingsError("It is not a number, so give a list of its values.")
    found = checked(Range, entry | ends)
    if found.min >= found.max:
        raise SettingsError(f"The range {found} is empty. Give a min that is below the max.")
    if found.log and found.min <= 0:
        raise SettingsError("A log range cannot reach 0. Raise its min, or leave out `log`.")
    if not 2 <= found.points <= MOST_VALUES:
        raise SettingsError(f"It has {found.points} points. Give 2 to {MOST_VALUES}.")
    return found
