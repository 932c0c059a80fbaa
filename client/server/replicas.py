"""Copies of the model on Ray Serve. HTTP stays in the command's process, so that there is one
queue and one set of metrics, and a dead replica's batch can go to another."""

import asyncio
import logging
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray import serve
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from client.errors import ServeError
from client.server.jobs import Answer, ApiError, Job
from client.server.model import ServedModel
from cluster.connection import cluster_address, connect, is_on_loopback
from cluster.layout import capacity
from cluster.ray_internals import bind_replica
from data_prep.storage import Location
from pcvae.backbones.spec import load_spec
from pcvae.exports.model import export
from pcvae.macros.file import MacroFile
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.macros import MacroSource
from pcvae.settings.fields import Decoding
from pcvae.terminal import log

_ATTEMPTS = 3  # and no more, in case it is the batch that kills them


class Replica(ServedModel):
    """Gets the model from Ray's object store: its node may not see the run, and a run that is
    still training may have pruned the checkpoint by the time that a replica is replaced."""

    def __init__(self, files: ray.ObjectRef, decoding: Decoding, device: str) -> None:
        self._macros, self._stored = MacroFile(), None
        if is_on_loopback():
            bind_replica(ray.util.get_node_ip_address())
        with tempfile.TemporaryDirectory() as folder:
            for name, content in ray.get(files).items():
                Path(folder, name).write_bytes(content)
            super().__init__(Checkpoint(Location(folder)), decoding, device, lambda: self._macros)

    async def answer_with(self, jobs: list[Job], macros: list[Any]) -> list[Answer | ApiError]:
        """`macros` holds a reference, which Ray would otherwise fetch for every batch."""
        if macros[0] != self._stored:
            self._macros, self._stored = await macros[0], macros[0]
        return await self.answer(jobs)

    async def get_batch_size(self) -> int:
        return self.batch_size


class Replicas:
    def __init__(self, handle: DeploymentHandle, macros: MacroSource) -> None:
        self._handle, self._source = handle, macros
        self._stored = (file := macros()), ray.put(file)
        self.batch_size: int = handle.get_batch_size.remote().result()

    async def answer(self, jobs: list[Job]) -> list[Answer | ApiError]:
        if (file := await asyncio.to_thread(self._source)) is not self._stored[0]:
            self._stored = file, ray.put(file)
        for _ in range(_ATTEMPTS):
            with suppress(ray.exceptions.RayError, RayServeException):
                return await self._handle.answer_with.remote(jobs, [self._stored[1]])
            log.print("A replica failed to answer.")
        return [ApiError(503, "No replica could answer.")] * len(jobs)


@contextmanager
def deployed(
    checkpoint: Checkpoint,
    decoding: Decoding,
    device: str,
    count: int,
    port: int,
    macros: MacroSource,
) -> Iterator[Replicas]:
    if device not in ("cpu", "cuda"):
        raise ServeError(f"With --replicas, --device is cpu or cuda, not {device!r}.")
    resources = {"CPU": 1, "GPU": 1} if device == "cuda" else {"CPU": 1}
    if not cluster_address():
        _require_room(count, resources)
    load_spec(checkpoint).check_decoding(decoding)
    deployment = serve.deployment(
        Replica,
        num_replicas=count,
        ray_actor_options={"num_cpus": 1, "num_gpus": resources.get("GPU", 0)},
        max_ongoing_requests=1,
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0,
        max_constructor_retry_count=3,
        logging_config={"enable_access_log": False},
    )
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    # An application outlives a command that is killed. By this name, the next one replaces it.
    name, files = f"pcvae-{socket.gethostname()}-{port}", _exported(checkpoint)
    with connect(), _removed_afterwards(name):
        _require_room(count, resources)
        log.print(f"Starting {count} replica{'s' * (count != 1)} on Ray Serve.")
        stored = ray.put(files)
        del files
        serve.start(proxy_location="Disabled")
        try:
            handle = serve.run(
                deployment.bind(stored, decoding, device), name=name, route_prefix=None
            )
        except RuntimeError as error:
            raise ServeError(f"A replica did not start: {_cause(name) or error}") from error
        yield Replicas(handle, macros)


def _require_room(count: int, resources: dict[str, int]) -> None:
    cluster = capacity()
    if cluster.possible is not None and (room := cluster.ever(resources)) < count:
        raise ServeError(
            f"Each replica takes a {' and a '.join(resources)}, and there is room for {room}. "
            "Ask for fewer --replicas, or use a larger cluster."
        )


def _cause(name: str) -> str:
    """The last line of a replica's traceback, which Serve's own error leaves out."""
    found = serve.status().applications.get(name)
    messages = [each.message for each in found.deployments.values()] if found else []
    return "".join(messages).strip().rpartition("\n")[2]


def _exported(checkpoint: Checkpoint) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        export(checkpoint, Location(folder), with_examples=True)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


@contextmanager
def _removed_afterwards(name: str) -> Iterator[None]:
    try:
        yield
    finally:
        if cluster_address():  # a private cluster ends with the command
            if name in serve.status().applications:
                serve.delete(name)
            # Left running without proxies, Serve would give none to the next application.
            if not ((left := serve.status()).applications or left.proxies):
                serve.shutdown()
