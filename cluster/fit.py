"""One job on Ray Train's workers, watched from the driver."""

import hashlib
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import ray
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer

from cluster.layout import Layout, capacity
from cluster.relay import STOP, start_relay
from cluster.watcher import Watcher
from pcvae.errors import TrainingError
from pcvae.runs.progress import Progress
from pcvae.runs.run import Record, Run
from pcvae.training.job import Job

MOST_FAILURES_WITHOUT_PROGRESS = 3
_POLL_SECONDS = 0.2
_SECONDS_BETWEEN_REMINDERS = 30
_ABORT_SECONDS = 2
_RESIZE_SECONDS = 30


def fit(
    job: Job,
    layout: Layout,
    report: Callable[[Record], None] = lambda record: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> Progress:
    """Train or resume `job` on the connected cluster, and return its latest saved progress.

    `report` hears, in this thread, the leader's records and those of the kinds `workers` and
    `notice`. Once `interrupted` is true, the workers save and stop. If either function raises,
    they are ended at once. The cluster's resources are free again on return."""
    job.check_workers(layout.workers.most)
    with job.claimed() as job, tempfile.TemporaryDirectory(prefix="pcvae-ray-") as scratch:
        driver = _Driver(job, layout, report)
        try:
            driver.launch(scratch)
            driver.watch(interrupted)
        finally:
            driver.close()
        return Run(job.run).progress()


class _Driver:
    def __init__(self, job: Job, layout: Layout, report: Callable[[Record], None]) -> None:
        self.job, self.layout, self.report = job, layout, report
        self.relay = start_relay()
        self.controller: Any = None
        self.outcome: Future[Any] = Future()
        self.training = False
        self.failures = 0
        self.reminded_at = time.monotonic()

    def launch(self, scratch: str) -> None:
        job, layout, relay = self.job, self.layout, self.relay
        least, most = layout.workers

        def work() -> None:
            from cluster.worker import work  # only the workers need the models

            work(job, layout.threads, relay)

        # Ray's annotations describe the older Train, which it replaces on import.
        trainer: Any = TorchTrainer(
            work,
            scaling_config=ScalingConfig(  # type: ignore[call-arg]
                num_workers=least if least == most else (least, most),  # type: ignore[arg-type]
                use_gpu=layout.gpus > 0,
                resources_per_worker=layout.resources,
                elastic_resize_monitor_interval_s=_RESIZE_SECONDS,
            ),
            # The loop writes the checkpoints, and `_failed` decides when to give up.
            run_config=RunConfig(
                storage_path=scratch,
                failure_config=FailureConfig(max_failures=-1),
                callbacks=[Watcher(relay)],  # type: ignore[list-item]
            ),
        )
        # Ray keeps a killed job's claim on the cluster for three minutes, under this id. With the
        # same id, its successor replaces that claim and does not queue behind it.
        same_for_this_run = hashlib.sha256(str(job.run).encode(errors="replace")).hexdigest()[:32]
        object.__setattr__(trainer.train_run_context, "run_id", same_for_this_run)

        def run() -> None:
            try:
                self.outcome.set_result(trainer.fit())
            except Exception as error:
                self.outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()

    def watch(self, interrupted: Callable[[], bool]) -> None:
        stopping = False
        self._remind(at_once=True)
        while True:
            ended = self.outcome.done()
            for record in ray.get(self.relay.hear.remote(0 if ended else _POLL_SECONDS)):
                self._hear(record)
            if ended:
                break
            if not stopping and interrupted():
                stopping = True
                self.relay.request.remote(STOP)
            if not self.training:
                if stopping and self.controller is not None:
                    return  # there is nothing to save
                self._remind()
        if error := self.outcome.exception():
            raise TrainingError(f"Ray Train failed: {error} Repeat the command to resume.")

    def close(self) -> None:
        if self.controller is not None and not self.outcome.done():
            # A controller that is waiting for resources cannot hear the abort.
            ray.wait([self.controller.abort.remote()], timeout=_ABORT_SECONDS)
            ray.kill(self.controller)
        ray.kill(self.relay)

    def _hear(self, record: Record) -> None:
        match record["kind"]:
            case "controller":
                self.controller = record["handle"]
            case "error":
                raise record["error"]
            case "failure":
                self._failed(record["message"])
            case "resize":
                self._paused("notice", "The cluster has changed size, so the workers start again.")
            case "end":
                pass
            case kind:
                self.training |= kind == "start"
                self.reminded_at = time.monotonic()
                self.failures = 0 if kind == "checkpoint" else self.failures
                self.report(record)

    def _failed(self, message: str) -> None:
        self.failures += 1
        if self.failures >= MOST_FAILURES_WITHOUT_PROGRESS:
            raise TrainingError(
                f"The workers failed {self.failures} times with no new checkpoint. Cure this last "
                f"failure, then repeat the command to resume.\n{message}"
            )
        cause = message.strip().splitlines()[-1][:200]
        self._paused("warning", f"A worker failed, so all go back to the last checkpoint: {cause}")

    def _paused(self, kind: str, message: str) -> None:
        self.training, self.reminded_at = False, time.monotonic()
        self.report({"kind": kind, "message": message})

    def _remind(self, at_once: bool = False) -> None:
        if not at_once and time.monotonic() - self.reminded_at < _SECONDS_BETWEEN_REMINDERS:
            return
        self.reminded_at, workers = time.monotonic(), self.layout.workers
        if (room := capacity().now(self.layout.resources)) < workers.least:
            message = f"Waiting for the cluster to grow: it has room for {room} of {workers}."
        elif at_once:
            return
        else:
            message = f"Waiting for {workers} to start. `ray status` shows what else is running."
        self.report({"kind": "notice", "message": message})
