"""Train a schedule's segments as Ray Tune trials, on the connected cluster."""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from cluster.layout import Layout
from cluster.pool import WorkerPool
from cluster.work_queue import TrainingSegment
from data_prep.errors import PcvaeError
from pcvae.runs.run import Record, Run
from pcvae.training.job import Job
from tune.trials.resources import most_at_once
from tune.trials.schedule import Schedule, validation_interval

_ATTEMPTS = 2
_IDLE_POLL_SECONDS = 0.2
_MOST_IDLE_SECONDS = 60
# The runs are the record, so Tune keeps none, and the caller handles signals.
_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def run_trials(
    schedule: Schedule,
    layout: Layout,
    interrupted: Callable[[], bool] = lambda: False,
    concurrency: int | None = None,
) -> None:
    """Each trial gets `layout`; as many run at once as fit, or `concurrency` if that is fewer.
    Once `interrupted` is true they save and stop. The resources are free again on return."""
    os.environ.update(_TUNE_ENVIRONMENT)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    searcher = _Searcher(schedule, layout, interrupted)
    with tempfile.TemporaryDirectory(prefix="pcvae-tune-") as scratch:
        tune.Tuner(
            tune.with_resources(_Trial, _beside_the_driver()),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_Scheduler(searcher),
                num_samples=-1,
                max_concurrent_trials=most_at_once(layout, concurrency),
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()
    if searcher.error is not None:
        raise searcher.error


def _beside_the_driver() -> tune.PlacementGroupFactory:
    """A trial's actor only waits. If it held a CPU, the workers of the last trial would not fit."""
    here = ray.get_runtime_context().get_node_id()
    resources = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
    return tune.PlacementGroupFactory(
        [{name: 0.0001 for name in resources if name.startswith("node:")}]
    )


class _Searcher(Searcher):
    """Tune's trials on one side and the schedule on the other."""

    def __init__(self, schedule: Schedule, layout: Layout, interrupted: Callable[[], bool]) -> None:
        super().__init__()
        self.schedule, self.layout, self.interrupted = schedule, layout, interrupted
        self.running: dict[str, Job] = {}
        self.error: PcvaeError | None = None

    def __getstate__(self) -> None:
        """Tune pickles its searcher, for a restore that is never asked of it."""

    def suggest(self, trial_id: str) -> Any:
        if segment := self._ask(self.schedule.next_segment):
            self.running[trial_id] = segment.job
            return {"segment": segment, "layout": self.layout}
        return None if self._ask(self.schedule.is_waiting) else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def goes_on(self, trial_id: str, records: list[Record]) -> bool:
        for record in records:
            if record["kind"] == "end":
                self.end(trial_id, record["error"])
            elif self._ask(self.schedule.on_record, self.running[trial_id], record) is False:
                del self.running[trial_id]
                return False
        # An idle trial stays while the schedule waits, or Tune would send its workers away.
        return bool(self._ask(lambda: trial_id in self.running or self.schedule.is_waiting()))

    def end(self, trial_id: str, error: str | None) -> None:
        if job := self.running.pop(trial_id, None):
            self._ask(self.schedule.on_end, job, error)

    def _ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """None once everything must stop. An error is kept for later, since Tune would bury it."""
        try:
            return None if self.error or self.interrupted() else question(*arguments)
        except PcvaeError as error:
            self.error = error
            return None


class _Scheduler(FIFOScheduler):
    def __init__(self, searcher: _Searcher) -> None:
        super().__init__()
        self.searcher = searcher

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        goes_on = self.searcher.goes_on(trial.trial_id, result["records"])
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        # A placement group outlives the process that made it.
        if placement := trial.last_result.get("placement_group"):
            ray.util.remove_placement_group(placement)
        self.searcher.end(trial.trial_id, "Its process on the driver's node died. Check memory.")


class _Trial(tune.Trainable):
    """One job. It waits at each validation, so a scheduler stops it exactly. Tune reuses this
    actor, and with it the pool. Each result holds some `records`, the last of the kind `end`."""

    def setup(self, config: dict[str, Any]) -> None:
        self._pool: WorkerPool | None = None
        self._records: Iterator[list[Record]] = iter(())
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        self._stop_trial()
        self._stopping, self._records = False, self._work(config["segment"])
        return True

    def step(self) -> dict[str, Any]:
        records = next(self._records)
        return {"records": records, "placement_group": self._pool and self._pool.placement_group}

    def cleanup(self) -> None:
        self._stop_trial()
        self._close_pool()

    def _stop_trial(self) -> None:
        """Workers that are between two validations save first."""
        self._stopping = True
        for _ in self._records:
            pass

    def _work(self, segment: TrainingSegment) -> Iterator[list[Record]]:
        failure = None
        try:
            with segment.job.claimed() as job:
                yield from self._train(job, segment.until)
        except PcvaeError as error:
            failure = str(error).partition("\n")[0]
        except Exception as error:  # the workers may still be training
            self._close_pool()
            failure = f"{type(error).__name__}: {error}"
        yield [{"kind": "end", "error": failure}]
        # The schedule is waiting for other trials, which may be waiting for these resources.
        deadline = time.monotonic() + _MOST_IDLE_SECONDS
        while not self._stopping:
            time.sleep(_IDLE_POLL_SECONDS)
            if time.monotonic() > deadline:
                self._close_pool()
            yield []

    def _train(self, job: Job, until: int | None) -> Iterator[list[Record]]:
        job.check_workers(self.config["layout"].workers.least)
        run, interval = Run(job.run), validation_interval(job)
        while not self._stopping:
            # Read from the run, so that a validation whose report a crash lost is heard too.
            progress = run.progress()
            if progress.score is not None:
                yield run.validations()[-1:]
            ended = progress.finished(job.settings) or (until and progress.step >= until)
            if ended or self._stopping:
                return
            if self._pool is None or self._pool.closed:
                self._pool = WorkerPool(self.config["layout"], _ATTEMPTS)
            segment = TrainingSegment(job, (progress.step // interval + 1) * interval)
            for records in self._pool.train(segment, lambda: self._stopping):
                yield [record for record in records if record["kind"] != "validation"]

    def _close_pool(self) -> None:
        if self._pool is not None:
            self._pool.close()
