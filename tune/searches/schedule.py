"""Which trial of a search trains next, and which is stopped."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from cluster.work_queue import TrainingSegment
from pcvae.runs.heartbeat import HEARTBEAT
from pcvae.runs.manifest import as_shape
from pcvae.runs.run import METRICS, Record
from pcvae.training.job import Job
from tune.searches.proposals import propose
from tune.searches.state import Search, Trial, Validation
from tune.trials.schedule import Schedule

Report = Callable[[Trial, Record], None]

_REDUCTION = 2  # gentler than ASHA's usual 4, because a score on a sample is noisy
_UNLIMITED_STEPS = 2**40


class SearchSchedule(Schedule):
    """Keeps `search.json` true, and prunes the losers. `report` hears the loop's records, and
    those of the kinds `begin`, `end` and `copy`."""

    def __init__(self, search: Search, report: Report = lambda trial, record: None) -> None:
        self.search, self.report = search, report
        self.running: dict[str, Trial] = {}
        self._began = time.monotonic() - search.seconds

    def is_out_of_time(self) -> bool:
        self.search.seconds = time.monotonic() - self._began
        return self.search.is_out_of_time()

    def on_record(self, job: Job, record: Record) -> bool:
        trial = self.running[job.run.name]
        if record["kind"] != "validation":
            self.report(trial, record)
        elif record["step"] > trial.step:
            trial.validations.append(as_shape(Validation, record, job.run / METRICS))
            self.report(trial, record)
            if self.is_weak(trial):
                self.close(trial, "stopped")
                return False
            self.search.save()
        return True

    def on_end(self, job: Job, error: str | None) -> None:
        trial = self.running[job.run.name]
        trial.error = error
        self.close(trial, "finished" if error is None else "failed")

    def is_weak(self, trial: Trial) -> bool:
        """Whether to stop it at its latest validation."""
        return False

    def idle(self) -> list[Trial]:
        unfinished = (trial for trial in self.search.trials if trial.status == "unfinished")
        return [trial for trial in unfinished if trial.name not in self.running]

    def new_trial(self) -> Trial | None:
        search = self.search
        if len(search.trials) >= search.method.trials or (values := propose(search)) is None:
            return None
        return search.add(values)

    def begin(self, trial: Trial, until: int | None = None) -> TrainingSegment:
        self.search.save()
        # Whoever holds the search holds its trials, so there is no need to wait for silence.
        (self.search.run_of(trial) / HEARTBEAT).remove()
        self.running[trial.name] = trial
        self.report(trial, {"kind": "begin"})
        return TrainingSegment(self.search.job(trial), until)

    def close(self, trial: Trial, status: Any) -> None:
        trial.status = status
        del self.running[trial.name]
        self.search.save()
        self.prune()
        self.report(trial, {"kind": "end"})

    def prune(self) -> None:
        """The default stays, for comparison. So does the best of the trials that have ended,
        because a running one that leads may yet fail."""
        search = self.search
        kept = next((trial for trial in search.scored() if trial.status != "unfinished"), None)
        for trial in search.trials[1:] if kept else ():
            if trial.status != "unfinished" and trial is not kept:
                (search.run_of(trial) / "checkpoints").remove()


class Halving(SearchSchedule):
    """Trials one after another, of which ASHA may stop the weak."""

    def __init__(self, search: Search, report: Report = lambda trial, record: None) -> None:
        from ray.tune.schedulers import ASHAScheduler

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

    def next_segment(self) -> TrainingSegment | None:
        trial = next(iter(self.idle()), None) or self.new_trial()
        return None if trial is None else self.begin(trial)

    def is_weak(self, trial: Trial) -> bool:
        search = self.search
        if search.method.scheduler != "asha" or trial.step >= self._last_step:
            return False
        # The default goes on to the end, so that the winner can be compared with it there.
        return self._falls_short(trial, trial.validations[-1]) and trial is not search.trials[0]

    def _falls_short(self, trial: Trial, validation: Validation) -> bool:
        # By name, since Tune's own trials do not outlast one command.
        named: Any = SimpleNamespace(trial_id=trial.name)
        controller: Any = None
        self._asha.on_trial_add(controller, named)
        result = {"step": validation["step"], "merit": max(self.search.merit(validation), -1e30)}
        return self._asha.on_trial_result(controller, named, result) == self._asha.STOP
