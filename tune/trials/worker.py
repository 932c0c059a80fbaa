"""What each worker of a crew runs: the one training loop, for one leg after another."""

import gc
from itertools import count
from typing import Any

import ray
import torch

from cluster.group import Group
from cluster.relay import SAVE, STOP, Requests
from cluster.worker import check_storage, take_device
from data_prep.errors import PcvaeError
from pcvae.errors import TrainingError
from pcvae.runs.run import Record
from pcvae.training.loop import Trainer
from tune.trials.desk import Leg


def serve(threads: int, desk: Any) -> None:
    device = take_device(threads)
    from cluster.engine import DeepSpeedEngine

    workers, requests = Group(device), Requests(desk)

    def report(record: Record) -> None:
        if workers.leads:
            desk.tell.remote(record)

    def train(leg: Leg) -> None:
        check_storage(leg.job, workers.rank)
        trainer: Any = Trainer(leg.job, workers, DeepSpeedEngine, report)
        try:
            if trainer.progress.step < leg.until:
                trainer.train(
                    lambda: trainer.progress.step >= leg.until or STOP in requests,
                    lambda: SAVE in requests,
                )
        finally:
            if trainer.journal is not None:
                trainer.journal.close()
            trainer.engine.deepspeed.destroy()  # its hooks would keep the model for ever

    report({"kind": "ready", "placement": ray.util.get_current_placement_group()})
    gc.freeze()  # so that collecting a finished model does not visit every library
    for done in count():
        if (leg := ray.get(desk.next_leg.remote(done))) is None:
            return
        try:
            train(leg)
            report({"kind": "end", "error": None})
        except TrainingError as error:  # every worker raises it at the same step
            report({"kind": "end", "error": str(error)})
        except PcvaeError as error:
            desk.tell.remote({"kind": "broken", "error": str(error)})
        gc.collect()
        torch.cuda.empty_cache()  # other trials may share the card
