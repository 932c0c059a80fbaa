"""How many workers a job gets, and what each of them holds."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from cluster.autoscaler import Nodes, possible_nodes
from cluster.connection import ClusterError, cluster_address, local_resources
from pcvae.errors import SettingsError

_DEFAULT_CPU_WORKERS = 2
_MOST_DEFAULT_THREADS = 4


class WorkerRange(NamedTuple):
    least: int
    most: int

    @classmethod
    def parse(cls, text: str) -> "WorkerRange":
        if match := re.fullmatch(r"\s*(\d{1,9})\s*(?::\s*(\d{1,9})\s*)?", text):
            least, most = int(match[1]), int(match[2] or match[1])
            if 0 < least <= most or least == most:
                return cls(least, most)
        raise SettingsError(
            f"--workers is {text!r}. Give a number, MIN:MAX with 1 ≤ MIN ≤ MAX, "
            "or 0 for this process."
        )

    def __str__(self) -> str:
        count = str(self.least) if self.least == self.most else f"{self.least} to {self.most}"
        return f"{count} worker{'s' * (self.most != 1)}"


@dataclass(frozen=True)
class Layout:
    """`cpus` and `gpus` are each worker's, and may be fractions."""

    workers: WorkerRange
    cpus: float = 1
    gpus: float = 0

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    def __str__(self) -> str:
        if self.gpus:
            return f"{self.workers} on CUDA with NCCL"
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        return f"{self.workers} on CPU with gloo, {threads} each"


@dataclass(frozen=True)
class Capacity:
    """The nodes that a cluster has, and those that its autoscaler may grow it to."""

    present: list[Nodes]
    possible: list[Nodes] | None  # None if unknown

    def now(self, resources: Mapping[str, float]) -> int:
        """How many workers of this size fit."""
        return _places(self.present, resources)

    def ever(self, resources: Mapping[str, float]) -> int:
        """As far as is known."""
        return max(self.now(resources), _places(self.possible or [], resources))

    def can_never_hold(self, layout: Layout) -> bool:
        return self.possible is not None and self.ever(layout.resources) < layout.workers.least


def capacity() -> Capacity:
    """The connected cluster's; before `connect`, that of a private cluster on this machine."""
    import ray
    import torch

    if not ray.is_initialized():
        return Capacity([Nodes(local_resources(), 1)], [])
    present, here = [], ray.get_runtime_context().get_node_id()
    for node in filter(lambda node: node["Alive"], ray.nodes()):
        # Ray counts a Mac's GPU, and cards that a CPU build of torch cannot use.
        unusable = node["NodeID"] == here and not torch.backends.cuda.is_built()
        present.append(Nodes(node["Resources"] | ({"GPU": 0} if unusable else {}), 1))
    return Capacity(present, possible_nodes())


def choose_layout(
    cluster: Capacity,
    workers: WorkerRange | None = None,
    device: str = "auto",
    cpus: float | None = None,
    gpus: float = 1,
) -> Layout:
    """CUDA if there is, or can be, `gpus` of a card for each worker; otherwise the CPU.
    Raises ClusterError if the cluster can never hold the workers."""
    on_gpus = {"CPU": cpus or 1, "GPU": gpus}
    needed = 1 if workers is None else workers.least
    if device == "cuda" or (device == "auto" and cluster.ever(on_gpus) >= needed):
        count = max(1, cluster.now(on_gpus))
        layout = Layout(workers or WorkerRange(count, count), cpus or 1, gpus)
    else:
        count = max(1, min(_DEFAULT_CPU_WORKERS, cluster.ever({"CPU": cpus or 1})))
        workers = workers or WorkerRange(count, count)
        layout = Layout(workers, cpus or _default_threads(cluster, workers.most))
    room = cluster.ever(layout.resources)
    if cluster.can_never_hold(layout):
        each = " and ".join(f"{amount:g} {name}" for name, amount in layout.resources.items())
        where = "The cluster" if cluster_address() else "This machine"
        cure = "fewer --workers" if room else "device=cpu" if layout.gpus else "fewer --threads"
        raise ClusterError(
            f"{where} can never hold {layout.workers} with {each} each: it has room for {room}. "
            f"Ask for {cure}, or use a larger cluster."
        )
    if cluster.possible and room < layout.workers.most:
        # An autoscaler adds no node at all for a request that it cannot meet in full.
        return replace(layout, workers=WorkerRange(layout.workers.least, room))
    return layout


def _default_threads(cluster: Capacity, workers: int) -> int:
    # In a submitted job, OMP_NUM_THREADS is Ray's choice and not the user's.
    given = "" if cluster_address() else os.environ.get("OMP_NUM_THREADS", "")
    most = int(given) if given.isdecimal() else _MOST_DEFAULT_THREADS
    return next((n for n in range(most, 1, -1) if cluster.ever({"CPU": n}) >= workers), 1)


def _places(nodes: list[Nodes], resources: Mapping[str, float]) -> int:
    return sum(
        count * min(int(has.get(name, 0) / amount + 1e-6) for name, amount in resources.items())
        for has, count in nodes
    )
