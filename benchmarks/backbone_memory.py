"""A CPU worker's memory with a pretrained backbone, at each ZeRO stage, on two workers.

python -m benchmarks.backbone_memory PREPARED_DATA [BACKBONE]
"""

import argparse
import ctypes
import json
import os
import resource
import tempfile
from itertools import islice

import psutil
import torch
from torch import distributed as dist

from cluster.group import Group
from pcvae.training.feed import feed
from pcvae.training.job import Job, make_job
from pcvae.training.loop import Trainer

_WORKERS, _STEPS, _MB = 2, 3, 2**20
_CASES = [(0, False), (2, False), (3, False), (3, True)]


def held() -> float:
    """What the process keeps for itself, once glibc has given back what is free."""
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    memory = psutil.Process().memory_info()
    return round((memory.rss - memory.shared) / _MB)


def work(rank: int, job: Job, store: str) -> None:
    os.environ.update(DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo")
    from cluster.engine import DeepSpeedEngine

    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=_WORKERS)
    trainer = Trainer(job, workers := Group(), DeepSpeedEngine)
    for [(batch, step)] in islice(feed(trainer.examples, trainer.order, workers, 0), _STEPS):
        between = held()
        outcome = trainer.engine.forward(batch, step)
        forward = held()
        trainer.engine.update(outcome.total, job.settings.learning_rate)
        del outcome
    peak = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    if trainer.workers.leads:
        case = job.settings.model_dump(include={"zero_stage", "activation_checkpointing"})
        figures = {"between_steps_mb": between, "after_forward_mb": forward, "peak_mb": peak}
        print(json.dumps({**case, "parameters": trainer.parameters, **figures}), flush=True)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("backbone", nargs="?", default="google/flan-t5-small")
    arguments = parser.parse_args()
    for stage, checkpointing in _CASES:
        choices = {"zero_stage": stage, "activation_checkpointing": checkpointing, "device": "cpu"}
        with tempfile.TemporaryDirectory() as folder:
            job = make_job(
                {"backbone": arguments.backbone, **choices}, arguments.data, f"{folder}/run"
            )
            torch.multiprocessing.spawn(work, (job, f"{folder}/store"), _WORKERS)


if __name__ == "__main__":
    main()
