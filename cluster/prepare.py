"""Preparation's `map`, as tasks on a Ray cluster."""

import logging
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import data_prep
from data_prep.errors import PcvaeError
from data_prep.parallel import Map, submitted_ahead


@contextmanager
def ray_map(address: str) -> Iterator[Map]:
    """Join a running cluster. Only chunks of text travel, so its nodes need no shared disk."""
    _check_reachable(address)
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
        ray.init(
            address,
            runtime_env={"py_modules": list(data_prep.__path__)},
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise _no_cluster(address, error) from error
    try:
        yield run
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself retries a dead address for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise _no_cluster(address, error) from error


def _no_cluster(address: str, cause: Exception) -> PcvaeError:
    return PcvaeError(
        f"Cannot join a Ray cluster at {address}: {cause}. Give its head's HOST:PORT, or `auto` "
        "on one of its nodes; without --ray-address, this machine's cores are used."
    )
