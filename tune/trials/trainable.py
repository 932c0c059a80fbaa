"""One Ray Tune trial: a job, trained on Ray Train's workers from one validation to the next."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ray import tune

from cluster.layout import Layout
from cluster.pool import WorkerPool
from cluster.work_queue import TrainingSegment
from data_prep.errors import PcvaeError
from pcvae.runs.run import Record, Run
from pcvae.training.job import Job

Config = dict[str, Any]

_ATTEMPTS = 2


class Work(NamedTuple):
    """A resumed search reports its stored trials again, so that Tune knows of them."""

    job: Job
    validations: Sequence[Any] = ()
    has_ended: bool = False


class Training(tune.Trainable):
    """A result is a validation's figures, or else only the loop's other `records`. Training waits
    at each validation, so a scheduler stops it exactly there. The last result has a `status`.

    Tune reuses this actor, and with it the workers, which take longer to start than a short
    trial takes to train.
    """

    def setup(self, config: Config, describe: Callable[[Config], Work], layout: Layout) -> None:  # type: ignore[override]
        self._describe, self._layout = describe, layout
        self._pool: WorkerPool | None = None
        self._results: Iterator[Record] = iter(())
        self.reset_config(config)

    def reset_config(self, config: Config) -> bool:
        self._stop()
        self._stopping, self._results = False, self._work(self._describe(config))
        return True

    def step(self) -> Record:
        return next(self._results) | {"placement_group": self._pool and self._pool.placement_group}

    def save_checkpoint(self, checkpoint_dir: str) -> Config:
        """Tune asks for one when it pauses a trial. The run has all that is needed to go on."""
        return {"trial": self.config["trial"]}

    def load_checkpoint(self, checkpoint: Config | None) -> None:
        pass

    def cleanup(self) -> None:
        self._stop()
        self._close_pool()

    def _stop(self) -> None:
        """Workers that are between two validations save first."""
        self._stopping = True
        for _ in self._results:
            pass

    def _work(self, work: Work) -> Iterator[Record]:
        yield from work.validations[: -1 if work.has_ended else None]
        if work.has_ended:
            yield {**(work.validations[-1] if work.validations else {}), "done": True}
            return
        try:
            yield from self._train(work.job)
        except PcvaeError as error:
            yield {"done": True, "status": "failed", "error": str(error).partition("\n")[0]}
        except Exception as error:  # the workers may still be training
            self._close_pool()
            yield {"done": True, "status": "failed", "error": f"{type(error).__name__}: {error}"}

    def _train(self, job: Job) -> Iterator[Record]:
        job.check_workers(self._layout.workers.least)
        run, interval, continues = Run(job.run), job.validation_interval(), False
        yield {"records": [{"kind": "begin"}]}
        while not self._stopping:
            # Read from the run, so that a validation whose report a crash lost is heard too.
            progress = run.progress()
            validation = {} if progress.score is None else run.validations()[-1]
            if progress.finished(job.settings):
                yield {**validation, "done": True, "status": "finished"}
                return
            yield validation
            if not self._stopping:
                with job.claimed() as claimed:
                    until = (progress.step // interval + 1) * interval
                    yield from self._segment(TrainingSegment(claimed, until, continues))
                continues = True

    def _segment(self, segment: TrainingSegment) -> Iterator[Record]:
        if self._pool is None or self._pool.closed:
            self._pool = WorkerPool(self._layout, _ATTEMPTS)
        for records in self._pool.train(segment, lambda: self._stopping):
            yield {"records": [record for record in records if record["kind"] != "validation"]}

    def _close_pool(self) -> None:
        if self._pool is not None:
            self._pool.close()
