"""Carry out a search on the connected cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from cluster.connection import connect
from cluster.interruption import interruption
from cluster.layout import Layout
from data_prep.storage import Location
from pcvae.errors import RunError, TrainingError
from pcvae.runs.find import remember
from pcvae.runs.heartbeat import HEARTBEAT, heartbeat
from pcvae.terminal import log, printable
from pcvae.training.job import Job
from tune.searches.confirmation import challenger, confirmation
from tune.searches.display import Display
from tune.searches.recorder import Recorder, Report
from tune.searches.setup import check_workers, new_search
from tune.searches.space import default_entries, value_of
from tune.searches.state import Search, Trial
from tune.trials.resources import Resources, most_at_once

if TYPE_CHECKING:
    from tune.trials.trainable import Config, Work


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
        if not search.trials:
            search.add({name: value_of(search.settings, name) for name in search.space})
        if _all_failed(search):  # the cause may have been cured
            for trial in search.trials:
                trial.status, trial.error = "unfinished", None
        search.save()
        yield holder


def has_trials_left(search: Search) -> bool:
    wanted = _all_failed(search) or search.has_unfinished() or not search.is_full()
    return wanted and not search.is_out_of_time()


def has_work(search: Search) -> bool:
    again = confirmation(search)
    return has_trials_left(search) or (again is not None and again.has_unfinished())


def run_search(search: Search, resources: Resources) -> bool:
    """Run the trials, confirm the winner, and return whether a signal stopped them."""
    resources.check(search.settings.device)
    check_workers(search, resources.workers)
    search.confirms = True
    with claimed(search, log.print) as holder:
        log.print(printable(f"The search is {search.location}"))
        space = ", ".join(f"{name} {dimension}" for name, dimension in search.space.items())
        log.print(printable(f"It varies {space}."))
        remember(search.location)
        with connect(), interruption() as interrupted:
            layout = resources.layout(search.settings.device)
            at_once = min(most_at_once(layout, resources.concurrency), search.method.trials)
            log.print(f"Running {at_once} at a time. Each trial has {layout}.")
            if has_trials_left(search):
                with Display(search) as display:
                    stops = partial(display.refreshing, interrupted)
                    execute(Recorder(search, display, holder, at_once), layout, stops, at_once)
            if not interrupted():
                _confirm(search, layout, interrupted, at_once)
            return interrupted()


def _confirm(search: Search, layout: Layout, interrupted: Callable[[], bool], at_once: int) -> None:
    again, best = confirmation(search), challenger(search)
    if again is None or best is None or not again.has_unfinished():
        return
    winner, before = best.name, again.seconds
    log.print(f"Training {winner} and the default again, on seed {again.settings.seed}.")
    if not any(trial.validations for trial in again.trials):
        again.location.remove()  # an earlier winner's
    names = {again.trials[0].name: "The default", again.trials[1].name: winner}
    with Display(again, names) as display:
        execute(Recorder(again, display), layout, partial(display.refreshing, interrupted), at_once)
    search.seconds += again.seconds - before
    search.save()


def execute(
    recorder: Recorder, layout: Layout, interrupted: Callable[[], bool], at_once: int
) -> None:
    """Go on until a budget is spent or `interrupted` is true."""
    from tune.searches import samplers, schedulers
    from tune.trials.runner import run_trials

    search, method = recorder.search, recorder.search.method
    for trial in search.trials:  # whoever holds a search holds its trials, and need not wait
        (search.run_of(trial) / HEARTBEAT).remove()
    space = {"trial": None, "values": samplers.domains(search)}
    options: dict[str, Any] = {"search_alg": samplers.Variants(search, at_once)}
    if method.scheduler == "pbt":  # every member is there from the start, and they take turns
        options["search_alg"], options["running"] = samplers.Variants(search, 0), at_once
        options["scheduler"] = schedulers.Population(search, recorder.exchange)
    elif method.sampler == "optuna":
        space, options = {}, {"search_alg": samplers.Optuna(search)}
        options["max_concurrent_trials"] = at_once
    if method.scheduler == "asha":
        options["scheduler"] = schedulers.Halving(search)

    def must_stop() -> bool:
        return recorder.must_stop() or interrupted()

    describe = partial(_work, search.model_copy(deep=True))
    run_trials(describe, space, layout, recorder, must_stop, num_samples=-1, **options)
    if recorder.error is not None:
        raise recorder.error
    search.save()


def _work(stored: Search, config: "Config") -> "Work":
    from tune.trials.trainable import Work

    trial = Trial(name=config["trial"], values=config["values"])
    earlier = next((each for each in stored.trials if each.name == trial.name), trial)
    heard = [] if earlier.status == "failed" else earlier.validations
    figures = [{name: v for name, v in each.items() if v is not None} for each in heard]
    return Work(stored.job(trial), figures, earlier.status != "unfinished")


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
    if has_trials_left(search):
        with claimed(search) as holder:
            at_once = most_at_once(layout, concurrency)
            execute(Recorder(search, report, holder), layout, interrupted, at_once)
        if has_trials_left(search) and interrupted():
            return None
    check_outcome(search)
    return search.run_of(search.scored()[0])


def _all_failed(search: Search) -> bool:
    return {trial.status for trial in search.trials} == {"failed"}
