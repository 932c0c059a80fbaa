"""What a second worker adds, for `pcvae bench`."""

from collections.abc import Callable
from statistics import median
from typing import Any

from cluster.connection import connect
from cluster.layout import Layout, WorkerRange, capacity
from pcvae.runs.run import Record
from pcvae.training.job import Job


def worker_scaling(new_job: Callable[[], Job], on_gpus: bool) -> dict[str, Any] | None:
    """The same job on one one-thread worker and on two; None if there is no room for two."""
    one, two = (Layout(WorkerRange(n, n), cpus=1, gpus=int(on_gpus)) for n in (1, 2))
    if capacity().now(two.resources) < 2:
        return None
    with connect():
        rates = [_examples_per_second(new_job(), layout) for layout in (one, two)]
    return {"examples_per_second": rates, "speedup": rates[1] / rates[0]}


def _examples_per_second(job: Job, layout: Layout) -> float:
    from cluster.pool import fit

    records: list[Record] = []
    fit(job, layout, records.append)
    return median([r["examples_per_second"] for r in records if r["kind"] == "train"][1:])
