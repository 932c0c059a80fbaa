"""A study's grid of cells on one dataset. Users' programs know this module and `make_plan` by
these names, though elsewhere a plan is a kind of reply."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product, zip_longest
from typing import Any

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.errors import SettingsError, unknown
from pcvae.evaluation.protocol import Protocol
from pcvae.evaluation.score_table import BASELINES
from pcvae.recipes.resolve import changed, checked, resolve
from pcvae.runs.manifest import write_manifest
from pcvae.settings.fields import Settings
from pcvae.variants import find_variant
from tune.studies.cells import Cell
from tune.studies.definition import Study, file_name
from tune.studies.findings import OUTLINE_FORMAT, OUTLINES, Outline, OutlineRow

MAX_CELLS = 10_000
_AS_IT_IS = "default"
_WARM_UPS = ("kl_warmup_steps", "aca_warmup_steps", "keyword_steps")


@dataclass(frozen=True)
class Scale:
    """What the command line changes in a study."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    evaluation: Mapping[str, Any] = field(default_factory=dict)
    seeds: int | None = None
    only: Sequence[str] = ()  # rows, by label or model


@dataclass(frozen=True)
class Grid:
    """Which cells make each row."""

    study: Study
    data_name: str
    baselines: Cell
    rows: Mapping[str, Sequence[Cell]]  # a cell for each seed
    impossible: Mapping[str, str]  # why a row has no cells

    def cells(self) -> list[Cell]:
        """Seed by seed, so that a study cut short has every row."""
        by_seed = zip_longest(*self.rows.values())
        return [self.baselines, *(cell for cells in by_seed for cell in cells if cell)]

    def outline(self) -> Outline:
        rows = [
            OutlineRow(
                label=label,
                cells=[cell.name for cell in cells],
                population=cells[0].population if cells else 1,
                impossible=self.impossible.get(label),
            )
            for label, cells in self.rows.items()
        ]
        return Outline(
            study=self.study.name, data=self.data_name, baselines=self.baselines.name, rows=rows
        )

    def save(self, out: Location) -> None:
        file = out / OUTLINES / f"{file_name(self.study.name, self.data_name)}.json"
        write_manifest(file, OUTLINE_FORMAT, self.outline().model_dump())


def distinct_cells(grids: Iterable[Grid]) -> list[Cell]:
    return list({cell.name: cell for grid in grids for cell in grid.cells()}.values())


def make_plan(study: Study, data: PreparedData, data_name: str, scale: Scale | None = None) -> Grid:
    scale = scale or Scale()
    cell = partial(Cell, data.location, data.fingerprint, _protocol(study, scale))
    rows: dict[str, list[Cell]] = {}
    impossible = {}
    for label, (settings, population) in resolved_rows(study, scale, data).items():
        seeds = range(settings.seed, settings.seed + (scale.seeds or study.seeds))
        variant = find_variant(settings.model)
        if variant.needs_acts and not data.acts:
            seeds, impossible[label] = range(0), "needs dialogue acts"
        if variant.needs_gru and settings.backbone is not None:
            seeds, impossible[label] = range(0), "needs the GRU"
        rows[label] = [cell(changed(settings, {"seed": seed}), population) for seed in seeds]
    return Grid(study, data_name, cell(), rows, impossible)


def check_study(study: Study, scale: Scale) -> None:
    """Raises for any mistake that can be found without the data, which may need a download."""
    _protocol(study, scale)
    resolved_rows(study, scale)


def _protocol(study: Study, scale: Scale) -> Protocol:
    return checked(Protocol, {"full": True, **study.evaluation, **scale.evaluation})


def resolved_rows(
    study: Study, scale: Scale, data: PreparedData | None = None
) -> dict[str, tuple[Settings, int]]:
    """Each row's settings and population, by label."""
    rows: dict[str, tuple[Settings, int]] = {}
    shared = {**study.settings, **scale.settings}
    points = math.prod(map(len, study.grid.values()))
    if max(1, len(study.rows)) * points * (scale.seeds or study.seeds) > MAX_CELLS:
        raise SettingsError(f"{study.name} has over {MAX_CELLS:,} runs. Shrink its grid.")
    for label, own in (study.rows or {"": None}).items():
        if label in BASELINES.values():
            raise SettingsError(f"{label!r} is the label of a baseline. Give your row another.")
        own = dict(own or {})
        population = own.pop("population", 1)
        if not isinstance(population, int) or not 1 <= population <= 64:
            raise SettingsError(f"The population of {label!r} must be a number from 1 to 64.")
        for values, settings in _points(study.grid, partial(_resolve, data, shared), own):
            rows[", ".join(filter(None, [label, *values]))] = settings, population
    names = {label: {label.lower(), row[0].model} for label, row in rows.items()}
    for name in scale.only:
        if not any(name.lower() in known for known in names.values()):
            raise SettingsError(unknown(f"row of {study.name} called", name, rows))
    wanted = {name.lower() for name in scale.only}
    return {label: row for label, row in rows.items() if not wanted or wanted & names[label]}


def _points(
    grid: Mapping[str, Sequence[Any]], settings_of: Callable[..., Settings], own: Mapping[str, Any]
) -> Iterator[tuple[list[str], Settings]]:
    """Each point's labels and settings. Numbers are sorted, so that `default` finds its place."""
    axes = []
    for name, values in grid.items():
        if _AS_IT_IS in values:
            settings = settings_of(own)
            default = (settings.model_dump() | settings.plugin_settings).get(name)
            values = [default if value == _AS_IT_IS else value for value in values]
        numeric = all(isinstance(value, int | float) for value in values)
        axes.append(sorted(set(values)) if numeric else values)
    for point in product(*axes):
        chosen = dict(zip(grid, point, strict=True))
        labels = [f"{name}={value}" for name, value in chosen.items()]
        yield labels, settings_of({**own, **chosen})


def _resolve(
    data: PreparedData | None, shared: Mapping[str, Any], own: Mapping[str, Any]
) -> Settings:
    """A variant's own settings beat the shared ones, or `lambda2=0.1` would undo an ablation."""
    variant = find_variant(str({**shared, **own}.get("model", "pcvae")))
    chosen = {name: shared[name] for name in shared.keys() - variant.settings.keys()} | dict(own)
    if not chosen.get("backbone"):
        chosen.setdefault("preset", "paper")
    return resolve(_fitted_schedules(resolve(chosen, data)) | chosen, data)


def _fitted_schedules(settings: Settings) -> dict[str, int]:
    """A short run must not spend all its steps warming up, or end before its rate decays."""
    if not (steps := settings.max_steps):
        return {}
    warm_ups = {name: min(getattr(settings, name), steps // 3) for name in _WARM_UPS}
    return warm_ups | {"decay_steps": steps if settings.decay_steps else 0}
