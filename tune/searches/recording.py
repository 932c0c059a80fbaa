"""What every search's schedule does: keep `search.json` true, and prune the losers."""

import time
from collections.abc import Callable
from typing import Any

from pcvae.runs.heartbeat import HEARTBEAT
from pcvae.runs.run import Record
from pcvae.training.job import Job
from tune.searches.objective import DIRECTIONS
from tune.searches.proposals import propose
from tune.searches.state import Search, Trial
from tune.trials.schedule import Order, Schedule

Report = Callable[[Trial, Record], None]

_KEPT = ("step", *DIRECTIONS, "codewords_used")


class Recording(Schedule):
    """`report` hears the loop's records, and those of the kinds `order`, `end` and `copy`."""

    def __init__(self, search: Search, report: Report = lambda trial, record: None) -> None:
        self.search, self.report = search, report
        self.running: dict[str, Trial] = {}
        self._began = time.monotonic() - search.seconds

    def is_out_of_time(self) -> bool:
        self.search.seconds = time.monotonic() - self._began
        return self.search.is_out_of_time()

    def hear(self, job: Job, record: Record) -> bool:
        trial = self.running[job.run.name]
        if record["kind"] != "validation":
            self.report(trial, record)
        elif record["step"] > trial.step:
            trial.validations.append({name: record[name] for name in _KEPT if name in record})
            self.report(trial, record)
            if self.is_weak(trial):
                self.close(trial, "stopped")
                return False
            self.search.save()
        return True

    def ended(self, job: Job, error: str | None) -> None:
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

    def begin(self, trial: Trial, until: int | None = None) -> Order:
        self.search.save()
        # Whoever holds the search holds its trials, so there is no need to wait for silence.
        (self.search.run_of(trial) / HEARTBEAT).remove()
        self.running[trial.name] = trial
        self.report(trial, {"kind": "order"})
        return Order(self.search.job(trial), until)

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
