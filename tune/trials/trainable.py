"""One job as a Ray Tune trial. It waits at each validation, so a scheduler stops it exactly."""

import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from ray.tune import Trainable

from data_prep.errors import PcvaeError
from pcvae.runs.run import Record, Run
from pcvae.training.job import Job
from tune.trials.desk import Leg
from tune.trials.schedule import Order, validation_interval

if TYPE_CHECKING:
    from tune.trials.crew import Crew

_ATTEMPTS = 2
_IDLE_POLL_SECONDS = 0.2
_MOST_IDLE_SECONDS = 60


class JobTrainable(Trainable):
    """Tune reuses this actor, and with it the crew. Each result holds some `records`, and the
    last of them is of the kind `end`."""

    def setup(self, config: dict[str, Any]) -> None:
        self._crew: Crew | None = None
        self._records = self._work(config["order"])

    def reset_config(self, config: dict[str, Any]) -> bool:
        if self._crew is not None and self._crew.busy:  # it was interrupted between validations
            self._dismiss()
        self._records.close()
        self._records = self._work(config["order"])
        return True

    def step(self) -> dict[str, Any]:
        return {"records": next(self._records), "placement": self._crew and self._crew.placement}

    def cleanup(self) -> None:
        self._dismiss()  # first, since the workers save only while the run is claimed
        self._records.close()

    def _work(self, order: Order) -> Generator[list[Record], None, None]:
        failure = None
        try:
            with order.job.claimed() as job:
                yield from self._train(job, order.until)
        except PcvaeError as error:
            failure = str(error)
        except Exception as error:  # the crew may be in the middle of a leg
            self._dismiss()
            failure = f"{type(error).__name__}: {error}"
        yield [{"kind": "end", "error": failure}]
        # The schedule is waiting for other trials, which may be waiting for these resources.
        deadline = time.monotonic() + _MOST_IDLE_SECONDS
        while True:
            time.sleep(_IDLE_POLL_SECONDS)
            if time.monotonic() > deadline:
                self._dismiss()
            yield []

    def _train(self, job: Job, until: int | None) -> Iterator[list[Record]]:
        job.check_workers(self.config["layout"].workers.least)
        run, interval = Run(job.run), validation_interval(job)
        while True:
            # Read from the run, so that a validation whose report a crash lost is heard too.
            progress = run.progress()
            if progress.score is not None:
                yield [r for r in run.records() if r["kind"] == "validation"][-1:]
            if progress.finished(job.settings) or (until and progress.step >= until):
                return
            yield from self._take(Leg(job, (progress.step // interval + 1) * interval))

    def _take(self, leg: Leg) -> Iterator[list[Record]]:
        from tune.trials.crew import Crew, WorkersLost

        for attempt in range(1, _ATTEMPTS + 1):
            if self._crew is None or self._crew.closed:
                self._crew = Crew(self.config["layout"])
            try:
                yield from self._crew.train(leg)
                return
            except WorkersLost as error:
                if attempt == _ATTEMPTS:
                    raise
                yield [{"kind": "retry", "message": str(error)}]

    def _dismiss(self) -> None:
        if self._crew is not None:
            self._crew.close()
            self._crew = None
