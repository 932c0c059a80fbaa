"""Roughly what the remaining cells will cost, from a few real steps of the first."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import islice

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.devices import choose_device
from pcvae.training.feed import feed
from pcvae.training.loop import Trainer
from pcvae.workers import Workers
from tune.studies.cells import Cell
from tune.studies.work import job_of

_TIMED_STEPS = 3
_ASSUMED_EPOCHS = 30  # The paper's schedule stops after 21 plateaus, so after 22 epochs or more.
_BYTES_A_PARAMETER = 4 * 3 * 2  # Weights and two moments, in the best and the last checkpoint.


def estimate(cells: Sequence[Cell], concurrency: int) -> str:
    """`cells` all need training."""
    # PCVAE's steps cost between Seq2Seq's and SepaCVAE's.
    typical = min(cells, key=lambda cell: cell.settings is None or cell.settings.model != "pcvae")
    step_seconds, parameters = _probe(typical)
    seconds = step_seconds * sum(_steps(cell) * cell.population for cell in cells)
    size = parameters * _BYTES_A_PARAMETER * sum(cell.population for cell in cells)
    open_ended = any(cell.settings and cell.settings.max_steps is None for cell in cells)
    return (
        f"Roughly {_duration(seconds / min(concurrency, len(cells)))} of training, "
        f"{concurrency} at a time, at this machine's {step_seconds:.2g} s a step"
        f"{f' and {_ASSUMED_EPOCHS} epochs a run' if open_ended else ''}; "
        f"{_size(size)} of checkpoints."
    )


def _probe(cell: Cell) -> tuple[float, int]:
    with tempfile.TemporaryDirectory(prefix="pcvae-estimate-") as scratch:
        job = job_of(cell, Location(scratch))
        trainer = Trainer(job, Workers(choose_device(job.settings.device)))
        times = []
        with closing(feed(trainer.examples, trainer.order, trainer.workers, 0)) as batches:
            for parts in islice(batches, _TIMED_STEPS):
                started = time.perf_counter()
                trainer.take_step(parts)
                times.append(time.perf_counter() - started)
    return min(times), trainer.parameters


def _steps(cell: Cell) -> int:
    assert cell.settings is not None
    if cell.settings.max_steps is not None:
        return cell.settings.max_steps
    examples = PreparedData(cell.data).manifest["report"]["examples"]["train"]
    return _ASSUMED_EPOCHS * max(1, examples // cell.settings.batch_size)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(2, seconds):.0f} seconds"


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(1, size / 1e6):.0f} MB"
