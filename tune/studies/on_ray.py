"""Cells as Ray Tune trials. The workers train, and this process scores each run as it ends."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from cluster.connection import connect
from cluster.interruption import interruption
from cluster.work_queue import TrainingSegment
from data_prep.storage import Location
from pcvae.runs.run import Record
from pcvae.training.job import Job
from tune.searches.execute import train_population
from tune.studies.cells import Cell
from tune.studies.execute import attempt, run_without_ray, show_failure, show_progress
from tune.studies.work import Training, job_of, score_cell
from tune.trials.resources import Resources
from tune.trials.runner import run_trials
from tune.trials.schedule import Schedule


def run_on_ray(cells: Sequence[Cell], out: Location, runs: Location, resources: Resources) -> bool:
    """Returns whether a signal stopped it."""
    jobs = [(cell, job_of(cell, runs)) for cell in cells if cell.settings is not None]
    jobs = [(cell, job) for cell, job in jobs if not job.is_finished()]
    untrained = {cell.name for cell, _ in jobs}
    to_score = [cell for cell in cells if cell.name not in untrained]
    if (stopped := run_without_ray(to_score, out, runs, Resources(0))) or not jobs:
        return stopped

    def score(cell: Cell, run: Location, started: float, first_step: int | None) -> None:
        """In another thread, or Tune would keep every trial waiting."""
        training = Training(str(layout), time.monotonic() - started, first_step)
        action = partial(score_cell, cell, out, run, training)
        scorings.append(scorer.submit(attempt, cell, lambda: None if interrupted() else action()))

    def evolve(cell: Cell, job: Job) -> None:
        started, limits = time.monotonic(), (interrupted, resources.concurrency)
        if best := train_population(
            job, layout, cell.population, lambda _, record: show_progress(cell, record), *limits
        ):
            score(cell, best, started, None)

    scorings: list[Future[None]] = []
    with connect(), interruption() as interrupted, ThreadPoolExecutor(1) as scorer:
        layout = resources.layout(jobs[0][1].settings.device)
        if single := [(cell, job) for cell, job in jobs if cell.population == 1]:
            run_trials(_StudySchedule(single, score), layout, interrupted, resources.concurrency)
        for cell, job in jobs:
            if cell.population > 1 and not interrupted():
                attempt(cell, partial(evolve, cell, job))
        for scoring in scorings:
            scoring.result()
        return interrupted()


class _StudySchedule(Schedule):
    """Each run in turn. Several cells may share one."""

    def __init__(self, jobs: Sequence[tuple[Cell, Job]], score: Callable[..., None]) -> None:
        self.jobs, self.score = jobs, score
        self.segments = iter({job.run: TrainingSegment(job) for _, job in jobs}.values())
        self.began: dict[Location, tuple[float, int]] = {}

    def next_segment(self) -> TrainingSegment | None:
        return next(self.segments, None)

    def on_record(self, job: Job, record: Record) -> bool:
        if record["kind"] == "start":
            self.began.setdefault(job.run, (time.monotonic(), record["step"]))
        show_progress(self._cells(job)[0], record)
        return True

    def on_end(self, job: Job, error: str | None) -> None:
        for cell in self._cells(job):
            if error is None:
                self.score(cell, job.run, *self.began.get(job.run, (time.monotonic(), 0)))
            else:
                show_failure(cell, error)

    def _cells(self, job: Job) -> list[Cell]:
        return [cell for cell, its in self.jobs if its.run == job.run]
