"""What the person waiting for a study is told about each cell."""

from collections.abc import Callable

from data_prep.errors import PcvaeError
from pcvae.runs.run import Record
from pcvae.terminal import log, printable
from tune.studies.cells import Cell, Result


def attempt(cell: Cell, action: Callable[[], Result | None]) -> None:
    """One cell that diverges must not cost the others."""
    try:
        result = action()
    except PcvaeError as error:
        failed(cell, str(error))
        return
    if result is not None:
        figures = ": BLEU {bleu:.2f}, Distinct-2 {distinct_2:.3f}" if cell.settings else ""
        log.print(printable(f"Finished {cell}{figures.format(**result['scores'])}"))


def progressed(cell: Cell, record: Record) -> None:
    if record["kind"] == "validation":
        figures = f"step {record['step']:,}, validation score {record['score']:.2f}"
        log.print(printable(f"  {cell}: {figures}"), style="dim")


def failed(cell: Cell, cause: str) -> None:
    log.print(printable(f"Failed {cell}: {cause}"), style="yellow")
