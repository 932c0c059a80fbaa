"""Ray Train workers that outlast a trial, because starting them costs more than a short trial."""

import os
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import Any

import ray
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer

from cluster.layout import Layout
from cluster.relay import STOP
from cluster.watcher import Watcher
from pcvae.errors import TrainingError
from pcvae.runs.run import Record
from tune.trials.desk import Leg, start_desk

_POLL_SECONDS = 1.0
_SAVE_SECONDS = 60
_ABORT_SECONDS = 2


class WorkersLost(TrainingError):
    """A worker died or raised. Another crew may fare better."""


class _LeanTrainer(TorchTrainer):
    """Each of these callbacks starts a process: to share out Ray Data, which is not used, and to
    remove the placement group, which the crew does itself."""

    def _create_default_callbacks(self) -> list[Any]:
        idle = (DatasetsCallback, PlacementGroupCleanerCallback)
        return [c for c in super()._create_default_callbacks() if not isinstance(c, idle)]


class Crew:
    """One `TorchTrainer.fit`, whose workers train whatever they are handed until it is closed."""

    def __init__(self, layout: Layout) -> None:
        self.placement: Any = None  # the workers' placement group, once they have started
        self.busy = self.closed = False
        self._controller: Any = None
        self._desk = desk = start_desk()
        self._scratch = tempfile.TemporaryDirectory(prefix="pcvae-ray-")
        self._outcome: Future[Any] = Future()

        def serve() -> None:
            from tune.trials.worker import serve  # only the workers need the models

            serve(layout.threads, desk)

        if len(ray.nodes()) == 1:  # one more process, and nowhere to move to
            os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        trainer = _LeanTrainer(
            serve,
            scaling_config=ScalingConfig(
                num_workers=layout.workers.least,
                use_gpu=layout.gpus > 0,
                resources_per_worker=layout.resources,
            ),
            run_config=RunConfig(
                storage_path=self._scratch.name,
                failure_config=FailureConfig(max_failures=0, max_preemption_failures=0),
                callbacks=[Watcher(desk)],  # type: ignore[list-item]
            ),
        )
        threading.Thread(target=self._fit, args=(trainer,), daemon=True).start()

    def train(self, leg: Leg) -> Iterator[list[Record]]:
        """The leader's records, every second at least, until the leg is saved."""
        self._desk.assign.remote(leg)
        self.busy = True
        while not self._outcome.done():
            records = self._hear()
            for ending in (record for record in records if "error" in record):
                self.busy = False
                if ending["kind"] == "broken":  # the other workers may be waiting for that one
                    self._abort()
                if ending["error"]:
                    raise TrainingError(ending["error"])
            yield [r for r in records if r["kind"] in ("start", "train", "checkpoint", "warning")]
            if not self.busy:
                return
        self._abort()
        cause = str(self._outcome.exception()).strip().splitlines()[-1]
        raise WorkersLost(f"A worker failed: {cause}")

    def close(self) -> None:
        """Let the workers save what they are training, and free their resources."""
        if self.closed:
            return
        self._desk.request.remote(STOP)
        if self.placement is not None:
            wait([self._outcome], _SAVE_SECONDS)
        self._abort()

    def _fit(self, trainer: TorchTrainer) -> None:
        try:
            self._outcome.set_result(trainer.fit())
        except Exception as error:
            self._outcome.set_exception(error)

    def _hear(self) -> list[Record]:
        records = ray.get(self._desk.hear.remote(_POLL_SECONDS))
        for record in records:
            self._controller = record.get("handle", self._controller)
            self.placement = record.get("placement", self.placement)
        return records

    def _abort(self) -> None:
        while self._controller is None and not self._outcome.done():
            self._hear()
        if not self._outcome.done():
            # A controller that is waiting for resources cannot hear the abort.
            ray.wait([self._controller.abort.remote()], timeout=_ABORT_SECONDS)
            ray.kill(self._controller)
        if self.placement is not None:
            ray.util.remove_placement_group(self.placement)
        ray.kill(self._desk)
        self._scratch.cleanup()
        self.closed = True
