"""Everything about a run's position that is not a tensor."""

from dataclasses import dataclass, fields
from typing import Any

from pydantic import NonNegativeInt

from data_prep.storage import Location
from pcvae.runs.manifest import as_shape, damaged, newer
from pcvae.settings.fields import Settings


@dataclass
class Progress:
    step: NonNegativeInt = 0  # batches taken; with the seed, this is the position in the data
    updates: NonNegativeInt = 0  # those that changed the weights
    skipped_in_a_row: int = 0
    plateaus: NonNegativeInt = 0  # validations whose loss was worse than the one before
    last_loss: float | None = None
    score: float | None = None  # at this step, if it was validated
    best_step: int | None = None
    best_score: float | None = None

    @classmethod
    def from_json(cls, values: dict[str, Any], file: Location) -> "Progress":
        """A field that is added later must be filled in here, for older checkpoints."""
        names = {field.name for field in fields(cls)}
        if missing := sorted(names - values.keys()):
            raise damaged(file, f"its progress has no {missing[0]!r}")
        if unknown := sorted(values.keys() - names):
            raise newer(file, f"its progress has {unknown[0]!r}")
        if values["best_step"] is None and values["best_score"] is not None:
            raise damaged(file, "its best score has no step")
        return as_shape(cls, values, file)

    def learning_rate(self, settings: Settings) -> float:
        rate = self._plateau_rate(settings)
        if settings.decay_steps:
            remaining = 2 * (1 - self.step / settings.decay_steps)
            rate *= 0.1 + 0.9 * min(1.0, max(0.0, remaining))
        return rate

    def note_loss(self, loss: float) -> None:
        self.plateaus += self.last_loss is not None and loss > self.last_loss
        self.last_loss = loss

    def note_score(self, score: float) -> None:
        self.score = score
        if self.best_score is None or score >= self.best_score:
            self.best_step, self.best_score = self.step, score

    def finished(self, settings: Settings) -> bool:
        converged = self.plateaus > 0 and self._plateau_rate(settings) <= settings.min_learning_rate
        return converged or (settings.max_steps is not None and self.step >= settings.max_steps)

    def _plateau_rate(self, settings: Settings) -> float:
        return settings.learning_rate * settings.plateau_factor**self.plateaus
