"""Preparation's `map`, as tasks on a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import data_prep
from cluster.connection import join
from data_prep.errors import PcvaeError
from data_prep.parallel import Map, submitted_ahead


@contextmanager
def ray_map(address: str) -> Iterator[Map]:
    """Join a running cluster. Only chunks of text travel, so its nodes need no shared disk."""
    try:
        import ray
    except ImportError as error:
        raise PcvaeError("--ray-address needs Ray: pip install 'pcvae[cluster]'.") from error

    def run(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        task: Any = ray.remote(lambda item: function(item))
        # More tasks than there are cores keeps them busy, and asks an autoscaler for more.
        ahead = 2 * int(ray.cluster_resources().get("CPU", 0)) + 2
        try:
            for job in submitted_ahead((task.remote(item) for item in items), ahead):
                yield ray.get(job)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise PcvaeError(
                f"A task failed on the cluster: {cause} Check that its nodes have pcvae installed."
            ) from error

    try:
        # The nodes run this copy of the package, so the output cannot depend on theirs.
        join(address, {"py_modules": list(data_prep.__path__)})
    except ConnectionError as error:
        raise PcvaeError(
            f"Cannot join a Ray cluster at {address}: {error}. Give its head's HOST:PORT, or "
            "`auto` on one of its nodes; without --ray-address, this machine's cores are used."
        ) from error
    try:
        yield run
    finally:
        ray.shutdown()
