"""What the runner asks of whatever decides the trials. Imports neither Ray nor torch."""

from abc import ABC, abstractmethod

from cluster.work_queue import TrainingSegment
from pcvae.inputs.order import BatchOrder
from pcvae.runs.run import Record
from pcvae.training.job import Job


class Schedule(ABC):
    """Every method is called in the driver's own thread."""

    @abstractmethod
    def next_segment(self) -> TrainingSegment | None:
        """None if there is nothing to begin. A segment goes on to a validation."""

    def is_waiting(self) -> bool:
        """Whether there is nothing to begin now, but will be once the running segments end."""
        return False

    @abstractmethod
    def on_record(self, job: Job, record: Record) -> bool:
        """One of the training loop's records. False, after a validation, ends the segment there.
        A resumed job first repeats the validation that it was saved at."""

    @abstractmethod
    def on_end(self, job: Job, error: str | None) -> None:
        """The segment was trained, or failed. Not called if it was stopped or interrupted."""


def validation_interval(job: Job) -> int:
    settings, examples = job.settings, len(job.open_data().split("train"))
    epoch = BatchOrder(examples, settings.batch_size, settings.seed).steps_per_epoch
    return settings.validate_every or epoch
