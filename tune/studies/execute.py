"""Run cells without Ray, in this process or each in its own, and say how each fares."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Event

from cluster.interruption import interruption
from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.runs.run import Record
from pcvae.terminal import log, printable
from tune.studies.cells import Cell, Result, read_result
from tune.trials.resources import Resources

_POLL_SECONDS = 0.2


def remaining_cells(cells: Sequence[Cell], out: Location, resources: Resources) -> list[Cell]:
    """The cells that can and must be run, after saying what they will cost."""
    missing = [cell for cell in cells if not read_result(out, cell.name)]
    possible = [cell for cell in missing if resources.workers or cell.population == 1]
    everything, unfinished, trainable = (
        [cell for cell in group if cell.settings] for group in (cells, missing, possible)
    )
    needing_ray = len(unfinished) - len(trainable)
    log.print(
        f"Runs: {len(everything):,} in all, {len(everything) - len(unfinished):,} finished, "
        f"{len(trainable):,} to do"
        + (f", {needing_ray:,} left out because a population needs Ray." if needing_ray else ".")
    )
    if trainable:
        from tune.studies.estimate import estimate

        log.print(estimate(trainable, resources.concurrency or 1))
    return possible


def run_without_ray(
    cells: Sequence[Cell], out: Location, runs: Location, resources: Resources
) -> bool:
    """Returns whether a signal stopped it."""
    with interruption() as interrupted:
        if (count := resources.concurrency or 1) > 1:
            _run_in_processes(cells, out, runs, interrupted, count)
        else:
            _run_here(cells, out, runs, interrupted)
        return interrupted()


def _run_here(
    cells: Sequence[Cell], out: Location, runs: Location, interrupted: Callable[[], bool]
) -> None:
    from tune.studies.work import run_cell

    for cell in cells:
        if interrupted():
            return
        log.print(printable(f"Running {cell}"))
        attempt(cell, partial(run_cell, cell, out, runs, interrupted, partial(show_progress, cell)))


def _run_in_processes(
    cells: Sequence[Cell],
    out: Location,
    runs: Location,
    interrupted: Callable[[], bool],
    count: int,
) -> None:
    """Not a process pool, in which one run that is killed for its memory would end the others."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    waiting, stop = list(cells), context.Event()
    threads = max(1, (os.cpu_count() or 1) // count)
    running: dict[str, BaseProcess] = {}  # by run, which only one process may train
    try:
        while (waiting or running) and not interrupted():
            for cell in list(waiting):
                if len(running) < count and cell.run_name not in running:
                    waiting.remove(cell)
                    process = context.Process(target=_child, args=(cell, out, runs, stop, threads))
                    process.daemon, running[cell.run_name] = True, process
                    process.start()
            wait([process.sentinel for process in running.values()], _POLL_SECONDS)
            running = {run: process for run, process in running.items() if process.is_alive()}
    finally:
        stop.set()
    for ending in running.values():
        ending.join()


def _child(cell: Cell, out: Location, runs: Location, stop: Event, threads: int) -> None:
    with interruption() as signalled:
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))  # torch is not imported yet
        _run_here([cell], out, runs, lambda: signalled() or stop.is_set())


def attempt(cell: Cell, action: Callable[[], Result | None]) -> None:
    """One cell that diverges must not cost the others."""
    try:
        result = action()
    except PcvaeError as error:
        show_failure(cell, str(error))
        return
    if result is not None:
        figures = ": BLEU {bleu:.2f}, Distinct-2 {distinct_2:.3f}" if cell.settings else ""
        log.print(printable(f"Finished {cell}{figures.format(**result['scores'])}"))


def show_progress(cell: Cell, record: Record) -> None:
    if record["kind"] == "validation":
        figures = f"step {record['step']:,}, validation score {record['score']:.2f}"
        log.print(printable(f"  {cell}: {figures}"), style="dim")
    elif record["kind"] == "notice":
        log.print(printable(f"  {cell}: {record['message']}"))


def show_failure(cell: Cell, cause: str) -> None:
    log.print(printable(f"Failed {cell}: {cause}"), style="yellow")
