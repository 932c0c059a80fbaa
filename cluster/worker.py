"""What each worker of a pool runs: the one training loop, for one segment after another."""

import gc
import math
import os
import socket
from typing import Any

import ray
import ray.train.torch
import torch

from cluster.group import Group
from cluster.work_queue import Request
from data_prep.errors import PcvaeError, StorageError
from data_prep.storage import OutageError
from pcvae.runs.heartbeat import last_beat
from pcvae.runs.run import Record
from pcvae.training.job import Job
from pcvae.training.loop import Trainer


def serve(threads: int, queue: Any) -> None:
    torch.set_num_threads(threads)
    device = ray.train.torch.get_device()
    os.environ["DS_ACCELERATOR"] = device.type  # DeepSpeed reads this once, on import
    from cluster.engine import DeepSpeedEngine

    workers, requests = Group(device), _Requests(queue)

    def report(record: Record) -> None:
        if workers.leads:
            queue.send.remote(record)
        if record["kind"] == "validation":
            ray.train.report(record)

    def start(job: Job) -> Trainer:
        _check_storage(job, workers.rank)
        identity = {"host": socket.gethostname(), "pid": os.getpid(), "device": str(device)}
        report({"kind": "workers", "workers": workers.share(identity)})
        return Trainer(job, workers, DeepSpeedEngine, report)

    def train(trainer: Trainer, until: float) -> None:
        if (progress := trainer.progress).step < until:
            trainer.train(
                lambda: progress.step >= until or "stop" in requests, lambda: "save" in requests
            )

    gc.freeze()  # so that collecting a finished model does not visit every library
    trainer: Any = None
    number, segment = ray.get(queue.take.remote(0))
    while segment is not None:
        if trainer is not None and not segment.continues:
            trainer.engine.close()
            trainer = None
            gc.collect()
            torch.cuda.empty_cache()  # other trials may share the card
        try:
            trainer = trainer or start(segment.job)
            trainer.job = segment.job  # with its present claim
            train(trainer, segment.until or math.inf)
            if workers.leads:
                queue.end.remote(number, None)
        except OutageError:
            raise  # Ray starts the workers again, which would cure no other of our errors
        except PcvaeError as error:
            queue.end.remote(number, error)
        number, segment = ray.get(queue.take.remote(number))


class _Requests:
    """A worker's view of the open requests. Looking sends no message."""

    def __init__(self, queue: Any) -> None:
        self._queue = queue
        self._known: frozenset[Request] = frozenset()
        self._next = queue.requests.remote(self._known)

    def __contains__(self, name: Request) -> bool:
        if ray.wait([self._next], timeout=0)[0]:
            self._known = ray.get(self._next)
            self._next = self._queue.requests.remote(self._known)
        return name in self._known


def _check_storage(job: Job, rank: int) -> None:
    """Read the data, and write in the same run folder as the driver."""
    try:
        data = job.open_data()
        for name in ("train", "validation"):
            data.split(name)
        if last_beat(job.run) is None:
            raise StorageError(f"The run {job.run} is not there.")
        probe = job.run / f".worker-{rank}"
        probe.write_bytes(b"")
        probe.remove()
    except PcvaeError as error:
        raise (OutageError if isinstance(error, OutageError) else StorageError)(
            f"Worker {rank}, on {socket.gethostname()}, cannot use the data or the run. {error} "
            "Every node must reach --data and --run: put them on a shared folder or an s3:// URI."
        ) from error
