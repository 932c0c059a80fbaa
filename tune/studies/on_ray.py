"""Cells as Ray Tune trials. The workers train, and this process scores each run as it ends."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from ray import tune

from cluster.connection import connect
from cluster.interruption import interruption
from cluster.layout import Layout
from data_prep.storage import Location
from pcvae.runs.run import Record
from pcvae.training.job import Job
from tune.searches.execute import train_population
from tune.studies.cells import Cell
from tune.studies.execute import attempt, run_without_ray, show_failure, show_progress
from tune.studies.work import Training, job_of, score_cell
from tune.trials.resources import Resources, most_at_once
from tune.trials.runner import run_trials
from tune.trials.trainable import Work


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
            _train(single, score, layout, interrupted, resources.concurrency)
        for cell, job in jobs:
            if cell.population > 1 and not interrupted():
                attempt(cell, partial(evolve, cell, job))
        for scoring in scorings:
            scoring.result()
        return interrupted()


def _train(
    jobs: Sequence[tuple[Cell, Job]],
    score: Callable[..., None],
    layout: Layout,
    interrupted: Callable[[], bool],
    concurrency: int | None,
) -> None:
    """Each run is a trial. Several cells may share one."""
    runs = list({job.run: job for _, job in jobs}.values())
    began: dict[int, tuple[float, int]] = {}

    def report(number: int, record: Record) -> None:
        cells = [cell for cell, job in jobs if job.run == runs[number].run]
        if record["kind"] == "start":
            began.setdefault(number, (time.monotonic(), record["step"]))
        show_progress(cells[0], record)
        for cell in cells if record["kind"] == "end" else ():
            if record["error"] is None:
                score(cell, runs[number].run, *began.get(number, (time.monotonic(), 0)))
            else:
                show_failure(cell, record["error"])

    run_trials(
        lambda config: Work(runs[config["trial"]]),
        {"trial": tune.grid_search(list(range(len(runs))))},
        layout,
        report,
        interrupted,
        max_concurrent_trials=most_at_once(layout, concurrency),
    )
