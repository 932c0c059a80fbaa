"""A search's folder, and `search.json`: all that resuming it and its results need."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NotRequired, get_args

from pydantic import BaseModel
from typing_extensions import TypedDict

from data_prep.storage import Location
from pcvae.errors import DamagedError, SettingsError, unknown
from pcvae.recipes.resolve import changed
from pcvae.runs.checkpoint import DataReference
from pcvae.runs.find import SEARCH_MANIFEST
from pcvae.runs.manifest import as_shape, damaged, read_manifest, write_manifest
from pcvae.runs.run import Record, settings_in
from pcvae.settings.fields import Group, Settings, setting
from pcvae.training.job import Job
from tune.searches.space import Space, Values, as_grid, size, value_of

MOST_TRIALS = 10_000

# The validation figures that mean the same in every trial: 1 where more is better.
Metric = Literal["score", "relevance", "diversity", "bleu", "rouge_at_3", "distinct_2", "nll_bound"]
DIRECTIONS = {name: -1 if name == "nll_bound" else 1 for name in get_args(Metric)}
_MISLEADING = {
    "loss": "it falls when the loss weights do",
    "reconstruction": "it sees the true reply's codes, so the biggest codebook wins",
}


def check_metric(name: str) -> None:
    if name in _MISLEADING:
        raise SettingsError(
            f"{name} cannot compare trials: {_MISLEADING[name]}. "
            f"Choose from: {', '.join(DIRECTIONS)}."
        )
    if name not in DIRECTIONS:
        raise SettingsError(unknown("metric", name, DIRECTIONS))


class Method(Group):
    """Only the two budgets may change when a search resumes."""

    sampler: Literal["optuna", "random", "grid"] = setting("optuna", "What proposes the values.")
    scheduler: Literal["asha", "pbt", "none"] = setting("asha", "What happens to weak trials.")
    metric: Metric = setting("score", "The validation figure that ranks the trials.")
    interval: int = setting(1, "Steps before the scheduler first decides.", ge=1)
    trials: int = setting(16, "Trials in all, with the default.", ge=1, le=MOST_TRIALS)
    minutes: float | None = setting(None, "Time in all, over every resumption.", gt=0)

    @property
    def mode(self) -> str:
        return "max" if DIRECTIONS[self.metric] > 0 else "min"


class Validation(TypedDict):
    """A figure that was not finite is None."""

    step: int
    score: float | None
    relevance: float | None
    diversity: float | None
    bleu: float | None
    rouge_at_3: NotRequired[float | None]
    distinct_2: float | None
    nll_bound: float | None
    codewords_used: NotRequired[list[int]]


class Trial(BaseModel):
    name: str
    values: Values
    status: Literal["unfinished", "finished", "stopped", "failed"] = "unfinished"
    validations: list[Validation] = []
    copies: list[Record] = []  # under PBT: the step, the source, and the values before and after
    error: str | None = None

    @property
    def step(self) -> int:
        return self.validations[-1]["step"] if self.validations else 0


class Search(BaseModel, arbitrary_types_allowed=True):
    location: Location
    settings: Settings  # the first trial's
    data: DataReference
    space: Space
    method: Method
    trials: list[Trial] = []
    seconds: float = 0.0
    exchanged_at: int = 0  # the step of PBT's latest exchange
    confirms: bool = False  # whether its winner is trained again
    reserved_seconds: float = 0.0  # of the budget, for that

    @classmethod
    def open(cls, location: Location) -> "Search | None":
        file = location / SEARCH_MANIFEST
        if not (location.is_dir() and file.exists()):
            return None
        stored: dict[str, Any] = read_manifest(file, "search")
        settings = settings_in(file, as_shape(dict, stored.get("settings"), file))
        search = as_shape(cls, stored | {"location": location, "settings": settings}, file)
        # A lost field must not take its default: it could change whose checkpoints are deleted.
        for name, value in search._content().items():
            if name != "settings" and stored.get(name, ...) != value:
                raise damaged(file, f"its {name} is incomplete")
        for number, trial in enumerate(search.trials):
            if trial.name != _trial_name(number) or not search._could_propose(trial):
                raise damaged(file, f"it has a trial {trial.name!r} that is not this search's")
        for folder in (location / "trials", *map(search.run_of, search.trials)):
            if folder.is_link():
                raise DamagedError(f"{folder} is a link. Put the folder itself in its place.")
        return search

    def save(self) -> None:
        write_manifest(self.location / SEARCH_MANIFEST, "search", self._content())

    def add(self, values: Values) -> Trial:
        self.trials.append(Trial(name=_trial_name(len(self.trials)), values=values))
        return self.trials[-1]

    def trial(self, name: str) -> Trial:
        return self.trials[int(name.removeprefix("trial-"))]

    def has_tried(self, values: Values) -> bool:
        return any(trial.values == values for trial in self.trials)

    def sampled_space(self) -> Space:
        return as_grid(self.space) if self.method.sampler == "grid" else self.space

    def is_in_space(self, values: Values) -> bool:
        return all(values[name] in dimension for name, dimension in self.sampled_space().items())

    def is_full(self) -> bool:
        """Whether it has all its trials, or every point of its space."""
        outside = sum(not self.is_in_space(trial.values) for trial in self.trials[:1])
        return len(self.trials) >= min(self.method.trials, size(self.sampled_space()) + outside)

    def has_unfinished(self) -> bool:
        return any(trial.status == "unfinished" for trial in self.trials)

    def run_of(self, trial: Trial) -> Location:
        return self.location / "trials" / trial.name

    def job(self, trial: Trial) -> Job:
        """A trial is ranked by its peak, so that is the checkpoint that it keeps."""
        settings = changed(self.settings, {**trial.values, "score_margin": 0.0})
        data = Location(self.data["location"])
        return Job(self.run_of(trial), data, self.data["fingerprint"], settings)

    def merit(self, validation: Mapping[str, Any]) -> float:
        """More is better, whatever the metric."""
        figure = validation[self.method.metric]
        return -math.inf if figure is None else DIRECTIONS[self.method.metric] * figure

    def peak(self, trial: Trial) -> Mapping[str, Any]:
        """Its best validation, the later of equals, as a run names its best checkpoint."""
        return max(reversed(trial.validations), key=self.merit, default={})

    def ranking(self) -> list[Trial]:
        """By peak. Of equals, the one that went further and ended better; then the earlier."""

        def standing(trial: Trial) -> tuple[Any, ...]:
            merits = list(map(self.merit, trial.validations)) or [-math.inf]
            return trial.status != "failed", max(merits), trial.step, merits[-1]

        return sorted(self.trials, key=standing, reverse=True)

    def scored(self) -> list[Trial]:
        return [t for t in self.ranking() if t.validations and t.status != "failed"]

    def best(self) -> Trial | None:
        return next(iter(self.scored()), None)

    def at_last_shared_step(self, trial: Trial) -> tuple[Any, Any] | None:
        """Its validation and the default's."""
        ours, default = ({v["step"]: v for v in t.validations} for t in (trial, self.trials[0]))
        step = max(ours.keys() & default.keys(), default=None)
        return None if step is None else (ours[step], default[step])

    def is_out_of_time(self) -> bool:
        return self.seconds + self.reserved_seconds >= 60 * (self.method.minutes or math.inf)

    def label(self, trial: Trial) -> str:
        return "default" if trial.name == self.trials[0].name else trial.name

    def _content(self) -> dict[str, Any]:
        best = self.best()
        return self.model_dump(exclude={"location"}) | {"best_trial": best and best.name}

    def _could_propose(self, trial: Trial) -> bool:
        return trial.values.keys() == self.space.keys() and all(
            value in self.space[name] or value == value_of(self.settings, name)
            for name, value in trial.values.items()
        )


def _trial_name(number: int) -> str:
    return f"trial-{number:03d}"
