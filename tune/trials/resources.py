"""What each trial holds, and how many run at once."""

from typing import NamedTuple

from cluster.connection import ClusterError, cluster_address
from cluster.layout import Layout, WorkerRange, capacity

_LEAST_SHARE = 0.01
_MOST_AT_ONCE = 1000


class Resources(NamedTuple):
    """`cpus` and `gpus` are each worker's; without `gpus`, one card if the cluster has enough."""

    workers: int = 1
    cpus: float = 1
    gpus: float | None = None
    concurrency: int | None = None

    def check(self, device: str) -> None:
        """Refuse, before Ray starts, what no cluster could grant or this machine cannot."""
        workers, cpus, gpus, _ = self
        if workers < 1:
            raise ClusterError(f"--workers is {workers}, and a trial needs at least 1.")
        if not (_LEAST_SHARE <= cpus <= 1 or (cpus > 1 and float(cpus).is_integer())):
            raise ClusterError(f"--cpus is {cpus:g}. Give a whole number, or a fraction from 0.01.")
        if gpus and not _LEAST_SHARE <= gpus <= 1:
            raise ClusterError(
                f"--gpus is {gpus:g}. Give 0.01 to 1; more cards need more --workers."
            )
        if gpus and gpus < 1 < workers:
            raise ClusterError(
                "Workers of one trial cannot share a card. Give --workers 1 or --gpus 1."
            )
        if gpus is not None and device == ("cpu" if gpus else "cuda"):
            raise ClusterError(f"--gpus {gpus:g} contradicts device={device}. Leave one out.")
        if not cluster_address():
            self.layout(device)

    def layout(self, device: str = "auto") -> Layout:
        """Raises ClusterError if a trial can never fit."""
        (workers, cpus, gpus, _), cluster = self, capacity()
        if gpus is None:
            has_cards = cluster.ever({"CPU": cpus, "GPU": 1}) >= workers
            gpus = int(device == "cuda" or (device == "auto" and has_cards))
        layout = Layout(WorkerRange(workers, workers), cpus, gpus)
        cluster.require(
            layout, f"a trial of {layout.workers}", "--cpus", "device=cpu, without --gpus"
        )
        return layout


def most_at_once(layout: Layout, limit: int | None = None) -> int:
    """Nodes that an autoscaler may add count too: asking for them is what makes it add them."""
    resources = layout.resources
    if 0 < layout.gpus < 1:  # a worker cannot use the ends of two cards
        resources["GPU"] = 1 / int(1 / layout.gpus + 1e-6)
    room = capacity().ever(resources) // layout.workers.least
    return max(1, min(room, limit or _MOST_AT_ONCE))
