"""One job as a Ray Tune trial. It waits at each validation, so a scheduler stops it exactly."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ray.tune import Trainable

from cluster.work_queue import TrainingSegment
from data_prep.errors import PcvaeError
from pcvae.runs.run import Record, Run
from pcvae.training.job import Job
from tune.trials.schedule import validation_interval

if TYPE_CHECKING:
    from cluster.pool import WorkerPool

_ATTEMPTS = 2
_IDLE_POLL_SECONDS = 0.2
_MOST_IDLE_SECONDS = 60


class JobTrainable(Trainable):
    """Tune reuses this actor, and with it the pool. Each result holds some `records`, and the
    last of them is of the kind `end`."""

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
        from cluster.pool import WorkerPool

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
