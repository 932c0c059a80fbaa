"""Ray Train's workers, watched from the driver. Training, searches and studies all use a pool."""

import os
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing
from typing import Any

import ray
from ray import train

from cluster.connection import is_on_loopback
from cluster.layout import Layout, capacity
from cluster.ray_internals import SupervisedTrainer, Supervisor
from cluster.rendezvous import FileRendezvous
from cluster.work_queue import (
    ControllerStarted,
    SegmentEnded,
    TrainingSegment,
    WorkersRestarted,
    WorkersStarted,
    WorkQueue,
)
from pcvae.errors import TrainingError
from pcvae.runs.run import Record
from pcvae.training.job import Job

ATTEMPTS = 3
RESIZE_SECONDS = 30
_POLL_SECONDS = 0.5
_REMINDER_SECONDS = 30
_STOP_SECONDS = 60
_ABORT_SECONDS = 2


def fit(
    job: Job,
    layout: Layout,
    report: Callable[[Record], None],
    interrupted: Callable[[], bool] = lambda: False,
) -> None:
    """Train or resume `job` on the connected cluster. If either function raises, the workers are
    ended at once. The cluster's resources are free again on return."""
    job.check_workers(layout.workers.most)
    with job.claimed() as job, closing(WorkerPool(layout, name=str(job.run))) as pool:
        for records in pool.train(TrainingSegment(job), interrupted):
            for record in records:
                report(record)


class WorkerPool:
    """One `TorchTrainer.fit`, whose workers train one segment after another: starting them costs
    more than a short trial. A segment fails after `attempts` failures with no new checkpoint."""

    def __init__(self, layout: Layout, attempts: int = ATTEMPTS, name: str | None = None) -> None:
        self.layout, self.closed = layout, False
        self.placement_group: Any = None
        self._controller: Any = None
        self._idle = False
        self._outcome: Future[Any] = Future()
        self._scratch = tempfile.TemporaryDirectory(prefix="pcvae-ray-", ignore_cleanup_errors=True)
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        queue: Any = ray.remote(WorkQueue).options(num_cpus=0, label_selector=here).remote()
        self._queue = queue

        def serve() -> None:
            from cluster.worker import serve  # only the workers need the models

            serve(layout.threads, queue)

        if len(ray.nodes()) == 1 and capacity().possible == []:  # there is nowhere to move to
            os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        least, most = layout.workers
        api: Any = train  # type checkers see its older classes
        scaling = api.ScalingConfig(
            num_workers=least if least == most else (least, most),
            use_gpu=layout.gpus > 0,
            resources_per_worker=layout.resources,
            elastic_resize_monitor_interval_s=RESIZE_SECONDS,
        )
        storage = api.RunConfig(storage_path=self._scratch.name)  # the loop saves for itself
        local = FileRendezvous("nccl" if layout.gpus else "gloo", folder=self._scratch.name)
        trainer = SupervisedTrainer(
            serve,
            torch_config=local if is_on_loopback() else None,
            scaling_config=scaling,
            run_config=storage,
        )
        trainer.supervisor = Supervisor(queue, attempts)
        if name is not None:
            trainer.identify(name)
        threading.Thread(target=self._fit, args=(trainer,), daemon=True).start()

    def train(
        self, segment: TrainingSegment, interrupted: Callable[[], bool]
    ) -> Iterator[list[Record]]:
        """The leader's records and those of the kinds `workers` and `notice`, at each poll. Once
        `interrupted` is true, the workers save and the pool closes. An error closes it too,
        unless that is the loop's own TrainingError."""
        self._queue.put.remote(segment)
        self._idle = placed = training = stopping = False
        yield self._reminder(only_if_too_small=True)
        heard_at = time.monotonic()
        while not self.closed:
            ended, records = self._outcome.done(), []
            for message in self._receive():
                heard_at = time.monotonic()
                match message:
                    case WorkersRestarted(reason):
                        placed = training = False
                        records.append({"kind": "notice", "message": reason})
                    case SegmentEnded(error):
                        # Every worker raises a TrainingError at the same step. After another,
                        # some may be waiting for the one that failed.
                        self._idle = isinstance(error, TrainingError | None)
                        if stopping or not self._idle:
                            self.close()
                        yield records
                        if error is not None:
                            raise error
                        return
                    case dict():
                        placed = True
                        training |= message["kind"] == "start"
                        records.append(message)
            if not placed and time.monotonic() - heard_at > _REMINDER_SECONDS:
                heard_at = time.monotonic()
                records += self._reminder()
            yield records
            if not stopping and (stopping := interrupted()):
                self._queue.request.remote("stop")
            if ended or (stopping and not training):  # there is nothing to save
                self.close()
            if ended and (cause := self._outcome.exception()):
                raise TrainingError(f"Ray Train failed: {cause} Repeat the command to resume.")

    def close(self) -> None:
        """Free the workers' resources. Those that are still training do not save."""
        if self.closed:
            return
        if self._idle:
            self._queue.request.remote("stop")
            wait([self._outcome], _STOP_SECONDS)
        while self._controller is None and not self._outcome.done():
            self._receive()
        if not self._outcome.done():
            # A controller that is waiting for resources cannot hear the abort.
            ray.wait([self._controller.abort.remote()], timeout=_ABORT_SECONDS)
            ray.kill(self._controller)
        if self.placement_group is not None:
            ray.util.remove_placement_group(self.placement_group)
        ray.kill(self._queue)
        self._scratch.cleanup()
        self.closed = True

    def _fit(self, trainer: SupervisedTrainer) -> None:
        try:
            self._outcome.set_result(trainer.fit())
        except Exception as error:
            self._outcome.set_exception(error)

    def _receive(self) -> list[Any]:
        messages = ray.get(self._queue.receive.remote(_POLL_SECONDS))
        for message in messages:
            match message:
                case ControllerStarted(handle):
                    self._controller = pickle.loads(handle)
                case WorkersStarted(placement_group):
                    self.placement_group = placement_group
        return messages

    def _reminder(self, only_if_too_small: bool = False) -> list[Record]:
        workers = self.layout.workers
        if (room := capacity().now(self.layout.resources)) < workers.least:
            message = (
                f"Waiting for the cluster to grow: it has room for {room} of {workers}. "
                "If no node comes, the autoscaler's log says why: `ray monitor CLUSTER.yaml`."
            )
        elif only_if_too_small:
            return []
        else:
            message = f"Waiting for {workers} to start. `ray status` shows what else is running."
        return [{"kind": "notice", "message": message}]
