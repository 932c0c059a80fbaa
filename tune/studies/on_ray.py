"""Cells as Ray Tune trials. The workers train, and this process scores each run as it ends."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from cluster.connection import connect
from cluster.interruption import interruption
from cluster.layout import Layout
from data_prep.storage import Location
from pcvae.runs.run import Record
from pcvae.training.job import Job
from tune.searches.conduct import train_population
from tune.studies.cells import Cell
from tune.studies.local import run_here
from tune.studies.news import attempt, failed, progressed
from tune.studies.work import Training, job_of, score_cell
from tune.trials.resources import trial_layout
from tune.trials.runner import train_all


def run_on_ray(
    cells: Sequence[Cell],
    out: Location,
    runs: Location,
    request: tuple[int, float, float | None],
    concurrency: int | None,
) -> bool:
    """`request` is each run's workers, and each worker's CPUs and GPUs. Returns whether a signal
    stopped it."""
    jobs = {cell.name: job_of(cell, runs) for cell in cells if cell.settings is not None}
    untrained = [c for c in cells if c.name in jobs and not jobs[c.name].is_finished()]
    with interruption() as interrupted:
        run_here([cell for cell in cells if cell not in untrained], out, runs, interrupted)
        if interrupted() or not untrained:
            return interrupted()
    workers, cpus, gpus = request
    with connect(), interruption() as interrupted, ThreadPoolExecutor(1) as scorer:
        layout = trial_layout(workers, jobs[untrained[0].name].settings.device, cpus, gpus)
        study = _Study(out, layout, scorer, interrupted, concurrency)
        study.train([(cell, jobs[cell.name]) for cell in untrained if cell.population == 1])
        for cell in untrained:
            if cell.population > 1 and not interrupted():
                attempt(cell, partial(study.evolve, cell, jobs[cell.name]))
        for scoring in study.scorings:
            scoring.result()
        return interrupted()


class _Study:
    def __init__(
        self,
        out: Location,
        layout: Layout,
        scorer: Executor,
        interrupted: Callable[[], bool],
        concurrency: int | None,
    ) -> None:
        self.out, self.layout, self.scorer = out, layout, scorer
        self.interrupted, self.concurrency = interrupted, concurrency
        self.scorings: list[Future[None]] = []

    def train(self, pairs: Sequence[tuple[Cell, Job]]) -> None:
        began: dict[Location, tuple[float, int]] = {}

        def report(job: Job, record: Record) -> None:
            if record["kind"] == "start":
                began.setdefault(job.run, (time.monotonic(), record["step"]))
            for cell in (cell for cell, its in pairs if its.run == job.run):
                if record["kind"] != "end":
                    progressed(cell, record)
                elif record["error"]:
                    failed(cell, record["error"])
                else:
                    self._score(cell, job.run, *began.get(job.run, (time.monotonic(), 0)))

        if jobs := {job.run: job for _, job in pairs}:
            train_all(jobs.values(), self.layout, report, self.interrupted, self.concurrency)

    def evolve(self, cell: Cell, job: Job) -> None:
        def report(member: Any, record: Record) -> None:
            progressed(cell, record)

        started = time.monotonic()
        arguments = (cell.population, report, self.interrupted, self.concurrency)
        if best := train_population(job, self.layout, *arguments):
            self._score(cell, best, started, None)

    def _score(self, cell: Cell, run: Location, started: float, first_step: int | None) -> None:
        """In another thread, or Tune would keep every trial waiting."""
        training = Training(str(self.layout), time.monotonic() - started, first_step)

        def score() -> None:
            if not self.interrupted():
                attempt(cell, lambda: score_cell(cell, self.out, run, training))

        self.scorings.append(self.scorer.submit(score))
