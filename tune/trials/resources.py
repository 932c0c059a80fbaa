"""What each trial holds, and how many run at once."""

from cluster.connection import ClusterError, cluster_address
from cluster.layout import Layout, WorkerRange, capacity

_LEAST_SHARE = 0.01
_MOST_AT_ONCE = 1000


def trial_layout(
    workers: int = 1, device: str = "auto", cpus: float = 1, gpus: float | None = None
) -> Layout:
    """`cpus` and `gpus` are each worker's; without `gpus`, one card if the cluster has enough.
    Before `connect` the cluster is this machine. Raises ClusterError if a trial can never fit."""
    check_request(workers, device, cpus, gpus)
    cluster = capacity()
    if gpus is None:
        has_cards = cluster.ever({"CPU": cpus, "GPU": 1}) >= workers
        gpus = int(device == "cuda" or (device == "auto" and has_cards))
    layout = Layout(WorkerRange(workers, workers), cpus, gpus)
    if cluster.can_never_hold(layout):
        room = cluster.ever(layout.resources)
        each = " and ".join(f"{amount:g} {name}" for name, amount in layout.resources.items())
        no_cards = gpus and not cluster.ever({"GPU": gpus})
        cure = "fewer --workers" if room else "device=cpu" if no_cards else "fewer --cpus"
        raise ClusterError(
            f"{'The cluster' if cluster_address() else 'This machine'} can never hold a trial of "
            f"{layout.workers} with {each} each: it has room for {room}. "
            f"Ask for {cure}{', without --gpus' * bool(no_cards)}, or use a larger cluster."
        )
    return layout


def check_request(workers: int, device: str, cpus: float, gpus: float | None) -> None:
    """What no cluster could grant."""
    if workers < 1:
        raise ClusterError(f"--workers is {workers}, and a trial needs at least 1.")
    if not (_LEAST_SHARE <= cpus <= 1 or (cpus > 1 and float(cpus).is_integer())):
        raise ClusterError(f"--cpus is {cpus:g}. Give a whole number, or a fraction from 0.01.")
    if gpus is None:
        return
    if gpus and not _LEAST_SHARE <= gpus <= 1:
        raise ClusterError(
            f"--gpus is {gpus:g}. A worker uses 0.01 to 1 card: give more --workers for more cards."
        )
    if 0 < gpus < 1 < workers:
        raise ClusterError(
            "NCCL cannot join workers that share a card. Give --workers 1 with a fraction of a "
            "card, or --gpus 1."
        )
    if device == ("cpu" if gpus else "cuda"):
        raise ClusterError(f"--gpus {gpus:g} contradicts device={device}. Leave one of them out.")


def most_at_once(layout: Layout, limit: int | None = None) -> int:
    """Nodes that an autoscaler may add count too: asking for them is what makes it add them."""
    resources = layout.resources
    if 0 < layout.gpus < 1:  # a worker cannot use the ends of two cards
        resources["GPU"] = 1 / int(1 / layout.gpus + 1e-6)
    room = capacity().ever(resources) // layout.workers.least
    return max(1, min(room, limit or _MOST_AT_ONCE))
