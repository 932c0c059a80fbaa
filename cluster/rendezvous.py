"""How a pool's workers find each other. Torch's usual way listens on every interface."""

import os
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import ray.train
import torch.distributed
from ray.train.torch import TorchConfig


@dataclass
class FileRendezvous(TorchConfig):
    """For workers on one machine, which meet in a file of `folder`."""

    folder: str = ""

    @property
    def backend_cls(self) -> Any:
        class Backend(TorchConfig().backend_cls):  # type: ignore[misc]
            def on_start(self, workers: Any, config: FileRendezvous) -> None:
                workers.execute(_join, config, f"file://{config.folder}/{uuid.uuid4().hex}")

        return Backend


def _join(config: FileRendezvous, address: str) -> None:
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    place = {"RANK": rank, "WORLD_SIZE": size, "LOCAL_RANK": context.get_local_rank()}
    os.environ.update({name: str(value) for name, value in place.items()})  # for DeepSpeed
    timeout = timedelta(seconds=config.timeout_s)
    torch.distributed.init_process_group(config.backend, address, timeout, size, rank)
