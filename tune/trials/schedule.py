"""What the runner asks of whatever decides the trials. Imports neither Ray nor torch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from pcvae.inputs.order import BatchOrder
from pcvae.runs.run import Record
from pcvae.training.job import Job


@dataclass(frozen=True, repr=False)
class Order:
    """Train or resume `job`: to its end, or to the first validation at or after `until`."""

    job: Job
    until: int | None = None


class Schedule(ABC):
    """Every method is called in the driver's own thread."""

    @abstractmethod
    def next_order(self) -> Order | None:
        """None if there is nothing to begin."""

    def is_waiting(self) -> bool:
        """Whether there is nothing to begin now, but will be once the running orders end."""
        return False

    @abstractmethod
    def hear(self, job: Job, record: Record) -> bool:
        """One of the training loop's records. False, after a validation, ends the order there.
        A resumed job first repeats the validation that it was saved at."""

    @abstractmethod
    def ended(self, job: Job, error: str | None) -> None:
        """The order was carried out, or failed. Not called if `hear` or an interruption ends it."""


def validation_interval(job: Job) -> int:
    settings, examples = job.settings, len(job.open_data().split("train"))
    epoch = BatchOrder(examples, settings.batch_size, settings.seed).steps_per_epoch
    return settings.validate_every or epoch
