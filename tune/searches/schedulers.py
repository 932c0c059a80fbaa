"""Ray Tune's schedulers. Both leave the default alone, so that the winner can be set beside it."""

import random
from collections.abc import Callable
from typing import Any

from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining

from pcvae.runs.run import Record
from tune.searches.space import Range, Values, tidy
from tune.searches.state import Search
from tune.trials.runner import Unsaved

_REDUCTION = 2  # gentler than ASHA's usual 4, because a score on a sample is noisy
_UNLIMITED_STEPS = 2**40


class Halving(Unsaved, ASHAScheduler):
    def __init__(self, search: Search) -> None:
        method = search.method
        super().__init__(
            "step",
            method.metric,
            method.mode,
            max_t=max(search.settings.max_steps or _UNLIMITED_STEPS, method.interval),
            grace_period=method.interval,
            reduction_factor=_REDUCTION,
            stop_last_trials=False,
        )
        # A resumed trial reports its earlier validations again, and has passed those.
        self._safe_before = {trial.name: trial.step for trial in search.trials}
        self._safe_before[search.trials[0].name] = _UNLIMITED_STEPS

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Record) -> str:
        decision = super().on_trial_result(tune_controller, trial, result)
        is_safe = result.get("step", 0) < self._safe_before.get(trial.config["trial"], 0)
        return self.CONTINUE if is_safe else decision


class Population(Unsaved, PopulationBasedTraining):
    """In step, so that no run changes while it is copied. Tune gives a weak member the changed
    configuration of a strong one, and `exchange` hears of it: the step, and for each such member
    its source and its new values."""

    def __init__(
        self, search: Search, exchange: Callable[[int, dict[str, tuple[str, Values]]], None]
    ) -> None:
        method, space = search.method, search.space
        super().__init__(
            "step",
            method.metric,
            method.mode,
            perturbation_interval=method.interval,
            burn_in_period=search.exchanged_at + method.interval,
            hyperparam_mutations={"values": {name: _redraw(d) for name, d in space.items()}},
            custom_explore_fn=lambda config: config | {"values": tidy(config["values"], space)},
            log_config=False,
            require_attrs=False,
            synch=True,
        )
        self.search, self._exchange = search, exchange
        self._names: dict[Any, str] = {}

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        super().on_trial_add(tune_controller, trial)
        self._names[trial] = trial.config["trial"]

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Record) -> str:
        # Tune draws from the global generator. After a crash, an exchange is made again the same.
        random.seed(f"{self.search.settings.seed} {result.get('step')}")
        decision = super().on_trial_result(tune_controller, trial, result)
        copies, default = {}, self.search.trials[0]
        for member, name in self._names.items():
            source, values = member.config["trial"], member.config["values"]
            if source != name:
                values = dict(default.values) if name == default.name else values
                member.set_config({"trial": name, "values": values})
                copies[name] = (source, values)
        if copies:
            copies.pop(default.name, None)
            self._exchange(result["step"], copies)
        return decision

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        """Tune would wait for ever if the member that the others wait for ends."""
        chosen, live = (
            super().choose_trial_to_run(tune_controller),
            tune_controller.get_live_trials(),
        )
        waiting = [member for member in live if not member.is_finished()]
        if chosen is None and waiting and all(m.status == m.PAUSED for m in waiting):
            self.on_trial_result(tune_controller, waiting[0], waiting[0].last_result)
        return chosen


def _redraw(dimension: Any) -> Callable[[], float]:
    assert isinstance(dimension, Range)
    return lambda: dimension.at(random.random())
