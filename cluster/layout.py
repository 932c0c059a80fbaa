"""How many workers a job gets, and what each of them holds."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cluster.connection import ClusterError, cluster_address, local_resources
from pcvae.errors import SettingsError
from pcvae.settings.fields import Settings

_DEFAULT_CPU_WORKERS = 2
MOST_DEFAULT_THREADS = 4
# A GRU's step on a CPU has a fixed cost of about this many examples, which every worker pays.
_LEAST_SHARE = 16
_LEAST_EXAMPLES = 15_000  # in a whole run; fewer take about as long as starting the workers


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


class Nodes(NamedTuple):
    """`count` machines alike."""

    resources: Mapping[str, float]
    count: int  # type: ignore[assignment]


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

    def require(self, layout: Layout, what: str, cpu_option: str, without_gpus: str) -> None:
        """Raise ClusterError, in the command's own words, if the workers can never fit."""
        if self.possible is None or (room := self.ever(layout.resources)) >= layout.workers.least:
            return
        each = " and ".join(f"{amount:g} {name}" for name, amount in layout.resources.items())
        no_cards = layout.gpus and not self.ever({"GPU": layout.gpus})
        cure = without_gpus if no_cards else f"fewer {'--workers' if room else cpu_option}"
        raise ClusterError(
            f"{'The cluster' if cluster_address() else 'This machine'} can never hold {what} with "
            f"{each} each: it has room for {room}. Ask for {cure}, or use a larger cluster."
        )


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
    return Capacity(present, _possible_nodes())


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
    cluster.require(layout, str(layout.workers), "--threads", "device=cpu")
    if cluster.possible and (room := cluster.ever(layout.resources)) < layout.workers.most:
        # An autoscaler adds no node at all for a request that it cannot meet in full.
        return replace(layout, workers=WorkerRange(layout.workers.least, room))
    return layout


def needless_workers(layout: Layout, settings: Settings) -> str | None:
    """Advice, if fewer workers would be as quick."""
    count, batch = layout.workers.most, settings.batch_size
    if count == 1 or layout.gpus or settings.backbone:
        return None
    is_small = settings.hidden_size <= 128
    if is_small and settings.max_steps and settings.max_steps * batch < _LEAST_EXAMPLES:
        return "This run is so short that --workers 0 would finish as soon."
    if batch < _LEAST_SHARE * count:
        return (
            f"With batches of {batch}, more than {max(1, batch // _LEAST_SHARE)} of these workers "
            "will hardly help. Use fewer --workers, or raise batch_size."
        )
    return None


def _default_threads(cluster: Capacity, workers: int) -> int:
    # In a submitted job, OMP_NUM_THREADS is Ray's choice and not the user's.
    given = "" if cluster_address() else os.environ.get("OMP_NUM_THREADS", "")
    most = int(given) if given.isdecimal() else MOST_DEFAULT_THREADS
    return next((n for n in range(most, 1, -1) if cluster.ever({"CPU": n}) >= workers), 1)


def _places(nodes: list[Nodes], resources: Mapping[str, float]) -> int:
    return sum(
        count * min(int(has.get(name, 0) / amount + 1e-6) for name, amount in resources.items())
        for has, count in nodes
    )


def _possible_nodes() -> list[Nodes] | None:
    """Ray has no call that says. Empty if the cluster does not autoscale. None if that cannot be
    seen: KubeRay keeps its autoscaler in another container, and a driver may be off the head."""
    options = _monitor_options()
    if options is None:
        return None
    if "--autoscaling-config" not in options:
        return []
    try:
        text = Path(options["--autoscaling-config"]).expanduser().read_bytes()
    except OSError:
        return None
    return configured_nodes(yaml.safe_load(text))


def configured_nodes(config: Mapping[str, Any]) -> list[Nodes] | None:
    """Those of a cluster-launcher file; None if it does not give their sizes."""
    nodes, most = [], config.get("max_workers", 0)
    for name, kind in config["available_node_types"].items():
        if "CPU" not in kind.get("resources", {}):
            return None
        count = min(most, kind.get("max_workers", most)) + (name == config["head_node_type"])
        nodes.append(Nodes(kind["resources"], count))
    return nodes


def _monitor_options() -> dict[str, str] | None:
    """Every head runs a monitor process, which autoscales if it was given a file."""
    import psutil

    from cluster.ray_internals import logs_folder

    ours = f"--logs-dir={logs_folder()}"
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if ours in words and any(Path(word).name == "monitor.py" for word in words):
            return dict(word.split("=", 1) for word in words if "=" in word)
    return None
