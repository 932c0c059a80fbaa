"""Ray Tune's searchers. Each begins with the search's stored trials, and repeats no values."""

import warnings
from collections import deque
from typing import Any

import optuna
from ray import tune
from ray.tune.search import BasicVariantGenerator
from ray.tune.search.optuna import OptunaSearch

from pcvae.runs.run import Record
from tune.searches.space import Dimension, Range, tidy
from tune.searches.state import Search, Trial
from tune.trials.runner import Unsaved
from tune.trials.trainable import Config

_MOST_REPEATS = 1000


def domains(search: Search) -> dict[str, Any]:
    """A grid is drawn from as lists are, so that a part of it has seen every setting vary."""
    return {name: _domain(dimension) for name, dimension in search.sampled_space().items()}


def _domain(dimension: Dimension) -> Any:
    if not isinstance(dimension, Range):
        return tune.choice(dimension)
    low, high = dimension.min, dimension.max
    if dimension.whole:
        return (tune.lograndint if dimension.log else tune.randint)(int(low), int(high) + 1)
    return (tune.loguniform if dimension.log else tune.uniform)(low, high)


def _config(trial: Trial) -> Config:
    return {"trial": trial.name, "values": dict(trial.values)}


class Variants(Unsaved, BasicVariantGenerator):
    """For the samplers `random` and `grid`, and for a population's first values."""

    def __init__(self, search: Search, at_once: int) -> None:
        stored = list(map(_config, search.trials))
        super().__init__(stored, at_once, random_state=search.settings.seed % 2**32)
        self.search = search

    def next_trial(self) -> Any:
        for _ in range(max(_MOST_REPEATS, 20 * len(self.search.trials))):
            if (proposed := super().next_trial()) is None or proposed.config["trial"]:
                return proposed
            if self.search.is_full():
                break
            if not self.search.has_tried(
                values := tidy(proposed.config["values"], self.search.space)
            ):
                proposed.set_config(_config(self.search.add(values)))
                return proposed
            self.on_trial_complete(proposed.trial_id)
        self.set_finished()
        return None

    def get_state(self) -> None:
        return None


class Optuna(Unsaved, OptunaSearch):
    def __init__(self, search: Search) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):  # these options are marked as experimental
            sampler = optuna.samplers.TPESampler(
                seed=(search.settings.seed + len(search.trials)) % 2**32,
                n_startup_trials=len(search.space) + 2,  # its own 10 are most of a small search
                multivariate=True,
                constant_liar=True,  # keeps away from the trials that are running
            )
        super().__init__(
            self.convert_search_space(domains(search)),
            search.method.metric,
            search.method.mode,
            points_to_evaluate=[t.values for t in search.trials if search.is_in_space(t.values)],
            sampler=sampler,
        )
        self.search, self._stored = search, deque(search.trials)
        self._asked_as: dict[str, str] = {}

    def suggest(self, trial_id: str) -> Any:
        if self._stored:
            trial = self._stored.popleft()
            if self.search.is_in_space(trial.values):  # the default may lie outside it
                self._ask(trial_id, trial_id)
            return _config(trial)
        if self.search.is_full():
            return self.FINISHED
        # A repeat counts as running until new values are found, which drives the sampler from it.
        repeats: list[str] = []
        while self.search.has_tried(values := self._ask(trial_id, f"{trial_id}-{len(repeats)}")):
            repeats.append(self._asked_as[trial_id])
            if len(repeats) == _MOST_REPEATS:
                return self.FINISHED
        for repeat in repeats:
            super().on_trial_complete(repeat, error=True)
        return _config(self.search.add(values))

    def on_trial_result(self, trial_id: str, result: Record) -> None:
        """Only the last result counts, since ASHA does the stopping."""

    def on_trial_complete(
        self, trial_id: str, result: Record | None = None, error: bool = False
    ) -> None:
        if trial_id in self._asked_as:
            super().on_trial_complete(self._asked_as.pop(trial_id), result, error)

    def _ask(self, trial_id: str, key: str) -> Any:
        self._asked_as[trial_id] = key
        return tidy(super().suggest(key) or {}, self.search.space)

    def save(self, checkpoint_path: str) -> None:
        """`search.json` is what a search resumes from."""
