"""What each Ray Train worker runs: a check of its storage, then the one training loop."""

import os
import socket
from typing import Any

import ray
import ray.train.torch
import torch

from cluster.group import Group
from cluster.relay import SAVE, STOP, Requests
from data_prep.errors import PcvaeError, StorageError
from pcvae.runs.heartbeat import last_beat
from pcvae.runs.run import Record
from pcvae.training.job import Job
from pcvae.training.loop import Trainer


def work(job: Job, threads: int, relay: Any) -> None:
    device = take_device(threads)
    from cluster.engine import DeepSpeedEngine

    workers, requests = Group(device), Requests(relay)

    def report(record: Record) -> None:
        if workers.leads:
            relay.tell.remote(record)
        if record["kind"] == "validation":
            ray.train.report(record)

    try:
        check_storage(job, workers.rank)
        identity = {"host": socket.gethostname(), "pid": os.getpid(), "device": str(device)}
        report({"kind": "workers", "workers": workers.share(identity)})
        trainer = Trainer(job, workers, DeepSpeedEngine, report)
        trainer.train(lambda: STOP in requests, lambda: SAVE in requests)
        ending: Record = {"kind": "end"}
    except PcvaeError as error:
        # Ray would start the workers again, which cures none of these.
        ending = {"kind": "error", "error": error}
    if workers.leads or ending["kind"] == "error":
        ray.get(relay.tell.remote(ending))


def take_device(threads: int) -> torch.device:
    """Call this before importing DeepSpeed, which chooses its accelerator once."""
    torch.set_num_threads(threads)
    device = ray.train.torch.get_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    os.environ["DS_ACCELERATOR"] = device.type
    return device


def check_storage(job: Job, rank: int) -> None:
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
        raise StorageError(
            f"Worker {rank}, on {socket.gethostname()}, cannot use the data or the run. {error} "
            "Every node must reach --data and --run: put them on a shared folder or an s3:// URI."
        ) from error
