"""Carry out a planned search on the connected cluster."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cluster.connection import connect
from cluster.interruption import interruption
from cluster.layout import Layout
from data_prep.storage import Location
from pcvae.errors import RunError, TrainingError
from pcvae.runs.find import remember
from pcvae.runs.heartbeat import BEAT_SECONDS, check_holder, heartbeat
from pcvae.terminal import log, printable
from pcvae.training.job import Job
from tune.searches.display import Display
from tune.searches.plan import check_workers, new_search
from tune.searches.population import Population
from tune.searches.proposals import propose
from tune.searches.schedule import Halving, Report
from tune.searches.space import default_entries
from tune.searches.state import Search
from tune.trials.resources import Resources, most_at_once


@contextmanager
def claimed(search: Search, waiting: Callable[[str], None] = lambda text: None) -> Iterator[str]:
    """Keep other commands off the search, and record it."""
    with heartbeat(search.location, waiting) as holder:
        stored = Search.open(search.location)
        if search.trials and stored is not None:  # the last holder may have gone further
            search.trials, search.seconds = stored.trials, stored.seconds
            search.exchanged_at = stored.exchanged_at
        elif stored is not None and stored.best() is not None:
            raise RunError(f"Another search has begun in {search.location}. Give another --run.")
        else:
            (search.location / "trials").remove()
        if _all_failed(search):  # the cause may have been cured
            for trial in search.trials:
                trial.status, trial.error = "unfinished", None
        search.save()
        yield holder


def has_work(search: Search) -> bool:
    if search.is_out_of_time():
        return False
    if _all_failed(search) or any(trial.status == "unfinished" for trial in search.trials):
        return True
    return len(search.trials) < search.method.trials and propose(search) is not None


def run_search(search: Search, resources: Resources) -> bool:
    """Run the trials, and return whether a signal stopped them."""
    resources.check(search.settings.device)
    check_workers(search, resources.workers)
    with claimed(search, log.print) as holder:
        log.print(printable(f"The search is {search.location}"))
        space = ", ".join(f"{name} {dimension}" for name, dimension in search.space.items())
        log.print(printable(f"It varies {space}."))
        remember(search.location)
        with connect(), interruption() as interrupted, Display(search) as display:
            layout = resources.layout(search.settings.device)
            at_once = min(most_at_once(layout, resources.concurrency), search.method.trials)
            log.print(f"Running {at_once} at a time. Each trial has {layout}.")

            def is_interrupted() -> bool:
                display.refresh()
                return interrupted()

            execute(search, holder, layout, display, is_interrupted, at_once)
            return interrupted()


def execute(
    search: Search,
    holder: str,
    layout: Layout,
    report: Report = lambda trial, record: None,
    interrupted: Callable[[], bool] = lambda: False,
    concurrency: int | None = None,
) -> None:
    """Go on until a budget is spent or `interrupted` is true. `holder` comes from `claimed`."""
    from tune.trials.runner import run_trials

    kind = Population if search.method.scheduler == "pbt" else Halving
    schedule, checked_at = kind(search, report), time.monotonic()

    def must_stop() -> bool:
        nonlocal checked_at
        if time.monotonic() - checked_at > BEAT_SECONDS:
            checked_at = time.monotonic()
            check_holder(search.location, holder)
        return schedule.is_out_of_time() or interrupted()

    run_trials(schedule, layout, must_stop, concurrency)
    search.save()


def check_outcome(search: Search) -> None:
    if _all_failed(search):
        raise TrainingError(
            f"Every trial failed. Cure the cause and repeat the command. "
            f"{search.trials[0].name}: {search.trials[0].error}"
        )
    if search.best() is None:
        raise TrainingError("Time ran out before any trial was validated. Give more --minutes.")


def train_population(
    job: Job,
    layout: Layout,
    members: int = 4,
    report: Report = lambda trial, record: None,
    interrupted: Callable[[], bool] = lambda: False,
    concurrency: int | None = None,
) -> Location | None:
    """The PBT baseline: train or resume a population around `job`, as a search in `job.run`.
    Returns the run of its best member, or None if it was interrupted."""
    search = Search.open(job.run) or new_search(
        job.run, job, default_entries(job.settings), {}, scheduler="pbt", trials=members
    )
    search.data, search.settings = job.describe_data(), job.settings
    if has_work(search):
        with claimed(search) as holder:
            execute(search, holder, layout, report, interrupted, concurrency)
        if has_work(search) and interrupted():
            return None
    check_outcome(search)
    return search.run_of(search.scored()[0])


def _all_failed(search: Search) -> bool:
    return {trial.status for trial in search.trials} == {"failed"}
