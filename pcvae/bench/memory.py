"""A worker's memory, read in a new process that does nothing but train."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import Any

import psutil
import torch

from pcvae.devices import choose_device
from pcvae.runs.run import Record
from pcvae.training.job import Job
from pcvae.training.loop import Trainer
from pcvae.workers import Workers

_MB = 2**20


def footprint(job: Job) -> dict[str, Any]:
    """Train `job` to its end, with one validation and one checkpoint."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_train, job, torch.get_num_threads()).result()


def _train(job: Job, threads: int) -> dict[str, Any]:
    torch.set_num_threads(threads)
    device, rates, private = choose_device(job.settings.device), [], []

    def watch(record: Record) -> None:
        if record["kind"] == "train":
            rates.append(record["examples_per_second"])
            # Linux counts mapped files, the shards among them, as shared.
            memory = psutil.Process().memory_info()
            private.append(memory.rss - getattr(memory, "shared", 0))

    Trainer(job, Workers(device), report=watch).train()
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / _MB,
        "private_mb": median(private) / _MB,
        "gpu_peak_mb": torch.cuda.max_memory_allocated() / _MB if device.type == "cuda" else None,
        "examples_per_second": median(rates),
    }
