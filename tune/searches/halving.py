"""Trials one after another, of which ASHA may stop the weak."""

from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler

from pcvae.runs.run import Record
from tune.searches.recording import Recording, Report
from tune.searches.state import Search, Trial
from tune.trials.schedule import Order

_REDUCTION = 2  # gentler than ASHA's usual 4, because a score on a sample is noisy
_UNLIMITED_STEPS = 2**40


class Halving(Recording):
    def __init__(self, search: Search, report: Report = lambda trial, record: None) -> None:
        super().__init__(search, report)
        self._last_step = search.settings.max_steps or _UNLIMITED_STEPS
        self._asha = ASHAScheduler(
            "step",
            "merit",
            "max",
            max_t=max(self._last_step, search.method.interval),
            grace_period=search.method.interval,
            reduction_factor=_REDUCTION,
            stop_last_trials=False,
        )
        for trial in search.trials:  # a resumed search compares with the earlier trials too
            for validation in trial.validations:
                self._falls_short(trial, validation)

    def next_order(self) -> Order | None:
        trial = next(iter(self.idle()), None) or self.new_trial()
        return None if trial is None else self.begin(trial)

    def is_weak(self, trial: Trial) -> bool:
        search = self.search
        if search.method.scheduler != "asha" or trial.step >= self._last_step:
            return False
        # The default goes on to the end, so that the winner can be compared with it there.
        return self._falls_short(trial, trial.validations[-1]) and trial is not search.trials[0]

    def _falls_short(self, trial: Trial, validation: Record) -> bool:
        # By name, since Tune's own trials do not outlast one command.
        named: Any = SimpleNamespace(trial_id=trial.name)
        controller: Any = None
        self._asha.on_trial_add(controller, named)
        result = {"step": validation["step"], "merit": max(self.search.merit(validation), -1e30)}
        return self._asha.on_trial_result(controller, named, result) == ASHAScheduler.STOP
