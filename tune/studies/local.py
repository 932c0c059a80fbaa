"""Cells on this machine without Ray: in this process, or each in one of its own."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Event

from cluster.interruption import interruption
from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.runs.run import Record
from pcvae.terminal import log, printable
from tune.studies.cells import Cell, Result

_POLL_SECONDS = 0.2


def run_here(
    cells: Sequence[Cell], out: Location, runs: Location, interrupted: Callable[[], bool]
) -> None:
    for cell in cells:
        if interrupted():
            return
        _attempt(cell, out, runs, interrupted)


def run_in_processes(
    cells: Sequence[Cell],
    out: Location,
    runs: Location,
    interrupted: Callable[[], bool],
    count: int,
) -> None:
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    waiting, stop = deque(cells), context.Event()
    threads = max(1, (os.cpu_count() or 1) // count)
    running: list[BaseProcess] = []
    try:
        while (waiting or running) and not interrupted():
            while waiting and len(running) < count:
                arguments = (waiting.popleft(), out, runs, stop, threads)
                running.append(context.Process(target=_child, args=arguments, daemon=True))
                running[-1].start()
            wait([process.sentinel for process in running], _POLL_SECONDS)
            running = [process for process in running if process.is_alive()]
    finally:
        stop.set()
    for process in running:
        process.join()


def announce(cell: Cell, result: Result) -> None:
    figures = ""
    if cell.settings is not None:
        figures = ": BLEU {bleu:.2f}, Distinct-2 {distinct_2:.3f}".format(**result["scores"])
    log.print(printable(f"Finished {cell}{figures}"))


def _child(cell: Cell, out: Location, runs: Location, stop: Event, threads: int) -> None:
    with interruption() as signalled:
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))  # torch is not imported yet
        _attempt(cell, out, runs, lambda: signalled() or stop.is_set())


def _attempt(cell: Cell, out: Location, runs: Location, interrupted: Callable[[], bool]) -> None:
    """One cell that diverges must not cost the others."""
    from tune.studies.work import run_cell

    def report(record: Record) -> None:
        if record["kind"] == "validation":
            line = "  {cell}: step {step:,}, validation score {score:.2f}"
            log.print(printable(line.format(cell=cell, **record)), style="dim")

    log.print(printable(f"Running {cell}"))
    try:
        if result := run_cell(cell, out, runs, interrupted, report):
            announce(cell, result)
    except PcvaeError as error:
        log.print(printable(f"Failed {cell}: {error}"), style="yellow")
