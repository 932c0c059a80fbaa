"""Keeps `search.json` and the trials' folders true to what Ray Tune reports."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from data_prep.errors import PcvaeError
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import json_bytes
from pcvae.runs.heartbeat import BEAT_SECONDS, check_holder
from pcvae.runs.manifest import as_shape
from pcvae.runs.run import METRICS, Record, Run
from pcvae.training.job import Job
from tune.searches.space import Values
from tune.searches.state import Search, Trial, Validation

Report = Callable[[Trial, Record], None]


class Recorder:
    """`report` hears the loop's records, and those of the kinds `begin`, `end` and `copy`.
    Tune would bury an error, so the first is kept in `error`, and stops the search."""

    def __init__(
        self,
        search: Search,
        report: Report = lambda trial, record: None,
        holder: str | None = None,
        at_once: int = 1,
    ) -> None:
        self.search, self.report, self._holder = search, report, holder
        self.error: PcvaeError | None = None
        self._rounds = 1 if at_once > 1 else 2  # in which a confirmation's two runs train
        self._checked_at = time.monotonic()
        self._began = self._checked_at - search.seconds
        self._last_heard: dict[str, tuple[float, int]] = {}

    def must_stop(self) -> bool:
        now = time.monotonic()
        self.search.seconds = now - self._began
        if self._holder and now - self._checked_at > BEAT_SECONDS:
            self._checked_at = now
            with self._keeping_errors():
                check_holder(self.search.location, self._holder)
        return self.error is not None or self.search.is_out_of_time()

    def __call__(self, name: str, record: Record) -> None:
        trial, kind = self.search.trial(name), record["kind"]
        is_old = kind == "validation" and record["step"] <= trial.step
        if self.error or is_old or trial.status != "unfinished":
            return
        with self._keeping_errors():
            if kind == "start":
                self._last_heard[name] = (time.monotonic(), record["step"])
            elif kind == "validation":
                file = self.search.run_of(trial) / METRICS
                trial.validations.append(as_shape(Validation, record, file))
                self._reserve_time(trial)
            elif kind == "end":
                trial.status, trial.error = record["status"], record["error"]
            if kind in ("begin", "validation", "end"):
                self.search.save()
            if kind == "end":
                self._prune()
            self.report(trial, record)

    def exchange(self, step: int, sources: Mapping[str, tuple[str, Values]]) -> None:
        """PBT's copies. They are recorded only once all are whole."""
        search, copies = self.search, {}
        with self._keeping_errors():
            for name, (parent, values) in sources.items():
                source = search.trial(parent)
                note = {"step": step, "source": parent, "from": source.values, "to": values}
                update = {"name": name, "values": values, "copies": [*source.copies, note]}
                copies[name] = source.model_copy(update=update, deep=True)
                copy_run(Run(search.run_of(source)), search.job(copies[name]))
            search.trials = [copies.get(trial.name, trial) for trial in search.trials]
            search.exchanged_at = step
            search.save()
            for copy in copies.values():
                self.report(copy, {"kind": "copy", **copy.copies[-1]})

    def _reserve_time(self, trial: Trial) -> None:
        """For training the winner and the default again, as far as any trial has come."""
        started, step = self._last_heard.get(trial.name, (0, trial.step))
        if self.search.confirms and trial.step > step:
            whole = (time.monotonic() - started) / (trial.step - step) * trial.step
            self.search.reserved_seconds = max(self.search.reserved_seconds, self._rounds * whole)

    def _prune(self) -> None:
        """The default stays, for comparison. So does the best of the trials that have ended,
        because a running one that leads may yet fail."""
        search = self.search
        kept = next((trial for trial in search.scored() if trial.status != "unfinished"), None)
        for trial in search.trials[1:] if kept else ():
            if trial.status != "unfinished" and trial is not kept:
                (search.run_of(trial) / "checkpoints").remove()

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except PcvaeError as error:
            self.error = self.error or error


def copy_run(source: Run, job: Job) -> None:
    """Make `job`'s run go on from `source`'s weights, optimiser state, schedule and history."""
    target, latest = Run(job.run), source.latest()
    job.run.remove()
    job.record()
    (job.run / METRICS).write_bytes((source.location / METRICS).read_bytes())
    for saved in {found.progress.step: found for found in (source.best(), latest)}.values():
        files = saved.read_all()
        if saved is latest:
            files[checkpoint.SETTINGS] = json_bytes(job.settings.model_dump())
        saved.copy(target.folder(saved.progress.step), files)
