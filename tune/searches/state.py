"""A search's folder, and `search.json`: all that resuming it and its results need."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from data_prep.storage import Location
from pcvae.errors import DamagedError, SettingsError, unknown
from pcvae.runs.checkpoint import DataReference
from pcvae.runs.find import SEARCH_MANIFEST
from pcvae.runs.manifest import read_manifest, write_manifest
from pcvae.runs.run import Record
from pcvae.settings.fields import Group, Settings, setting
from pcvae.settings.resolve import changed, stored
from pcvae.training.job import Job
from tune.searches.space import Space, Values

MOST_TRIALS = 10_000

# The validation figures that mean the same in every trial: 1 where more is better.
DIRECTIONS = {
    "score": 1,
    "relevance": 1,
    "diversity": 1,
    "bleu": 1,
    "distinct_2": 1,
    "nll_bound": -1,
}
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
    metric: str = setting("score", "The validation figure that ranks the trials.")
    interval: int = setting(1, "Steps before the scheduler first decides.", ge=1)
    trials: int = setting(16, "Trials in all, with the default.", ge=1, le=MOST_TRIALS)
    minutes: float | None = setting(None, "Time in all, over every resumption.", gt=0)


class Trial(BaseModel):
    name: str
    values: Values
    status: Literal["unfinished", "finished", "stopped", "failed"] = "unfinished"
    validations: list[Record] = []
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

    @field_validator("settings", mode="before")
    @classmethod
    def _as_stored(cls, settings: Any) -> Any:
        return stored(settings) if isinstance(settings, dict) else settings

    @classmethod
    def open(cls, location: Location) -> "Search | None":
        file = location / SEARCH_MANIFEST
        if not (location.is_dir() and file.exists()):
            return None
        try:
            search = cls.model_validate(read_manifest(file, "search") | {"location": location})
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise DamagedError(f"{file} is damaged at {where}. Restore it.") from error
        # The losers' checkpoints are deleted, so no name or link may lead to another folder.
        for number, trial in enumerate(search.trials):
            if trial.name != _trial_name(number):
                raise DamagedError(f"{file} is damaged: it has a trial {trial.name!r}. Restore it.")
        for folder in (location / "trials", *map(search.run_of, search.trials)):
            if folder.is_link():
                raise DamagedError(f"{folder} is a link. Put the folder itself in its place.")
        return search

    def save(self) -> None:
        best = self.best()
        content = self.model_dump(exclude={"location"}) | {"best_trial": best and best.name}
        write_manifest(self.location / SEARCH_MANIFEST, "search", content)

    def add(self, values: Values) -> Trial:
        self.trials.append(Trial(name=_trial_name(len(self.trials)), values=values))
        return self.trials[-1]

    def run_of(self, trial: Trial) -> Location:
        return self.location / "trials" / trial.name

    def job(self, trial: Trial) -> Job:
        settings, data = changed(self.settings, trial.values), Location(self.data["location"])
        return Job(self.run_of(trial), data, self.data["fingerprint"], settings)

    def merit(self, validation: Record) -> float:
        """More is better, whatever the metric. A figure that was not finite is stored as None."""
        figure = validation[self.method.metric]
        return -math.inf if figure is None else DIRECTIONS[self.method.metric] * figure

    def peak(self, trial: Trial) -> Record:
        """Its best validation, the later of equals, as a run names its best checkpoint."""
        return max(reversed(trial.validations), key=self.merit, default={})

    def ranking(self) -> list[Trial]:
        """By peak. Of equals, the one that went further and ended better; then the earlier."""

        def standing(trial: Trial) -> tuple[Any, ...]:
            if not trial.validations:
                return trial.status != "failed", -math.inf
            peak, last = self.merit(self.peak(trial)), self.merit(trial.validations[-1])
            return trial.status != "failed", peak, trial.step, last

        return sorted(self.trials, key=standing, reverse=True)

    def scored(self) -> list[Trial]:
        return [t for t in self.ranking() if t.validations and t.status != "failed"]

    def best(self) -> Trial | None:
        return next(iter(self.scored()), None)

    def is_out_of_time(self) -> bool:
        return self.method.minutes is not None and self.seconds >= 60 * self.method.minutes


def _trial_name(number: int) -> str:
    return f"trial-{number:03d}"
