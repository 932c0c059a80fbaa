"""The training loop. Every worker runs it alike, and the leader also writes the run."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import torch
from safetensors.torch import save
from torch import Tensor

from data_prep.errors import PcvaeError
from pcvae.backbones.spec import backbone_kind, stored_spec_class
from pcvae.devices import with_one_precision
from pcvae.errors import TrainingError
from pcvae.models.build import first_model, new_model
from pcvae.models.dialogue import Outcome
from pcvae.models.likelihood import code_usage
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint, Progress, json_bytes
from pcvae.runs.journal import Journal
from pcvae.runs.run import Record, Run
from pcvae.threads import share_cores
from pcvae.training.descriptions import Descriptions
from pcvae.training.engine import EngineFactory, TorchEngine, TrainingState, learn
from pcvae.training.feed import Parts, batch_order, feed
from pcvae.training.health import collapse_warnings, divergence_diagnosis
from pcvae.training.job import Job
from pcvae.training.lessons import lessons, with_replay
from pcvae.training.validation import validate
from pcvae.workers import Workers

T = TypeVar("T")

MOST_SKIPPED_IN_A_ROW = 10
_STEP_ADVICE = "Raise accumulation_steps, set activation_checkpointing=true, or lower batch_size."


class Trainer:
    """`report` hears, on every worker, records of the kinds start, train, validation, checkpoint
    and warning. A validation is reported once its checkpoint is stored."""

    def __init__(
        self,
        job: Job,
        workers: Workers | None = None,
        make_engine: EngineFactory = TorchEngine,
        report: Callable[[Record], None] = lambda record: None,
    ) -> None:
        share_cores()
        self.job, self.settings, self.run = job, job.settings, Run(job.run)
        self.workers, self.report = workers or Workers(), report
        data, settings = job.open_data(), with_one_precision(job.settings, self.workers)
        self.progress = Progress()
        saved = self._on_leader(self._resume_point)
        parent = None if saved or job.init_from is None else Checkpoint(job.init_from)
        if saved is None:
            self.model = first_model(settings, data, parent, self._warn)
        else:
            self.model = new_model(stored_spec_class(saved).load(settings, saved))
        backbone = self.model.backbone
        self.vocabulary = backbone.spec.vocabulary
        learnt = self._on_leader(lambda: lessons(data, settings, saved, parent))
        replayed = with_replay(data, settings, learnt, self.workers, self._warn)
        self.examples = backbone.examples(replayed, "train")
        self.held_out = backbone.examples(data, "validation")
        self.descriptions = Descriptions(learnt, self.examples, saved)
        if saved is None:
            self.descriptions.begin(self.model, parent)
        self.order = batch_order(self.examples)
        self.examples.prepare((settings.max_steps or math.inf) * self.order.batch_size)
        self.meter = Meter(self.workers, self.order.batch_size)
        self._restore(saved, make_engine)

    def train(
        self,
        interrupted: Callable[[], bool] = lambda: False,
        should_save: Callable[[], bool] = lambda: False,
    ) -> Progress:
        """Run until finished, or until `interrupted` is true on any worker."""
        settings, progress = self.settings, self.progress
        validate_every = settings.validate_every or self.order.steps_per_epoch
        self._announce()
        batches = feed(self.examples, self.order, self.workers, progress.step)
        with closing(batches):
            while not progress.finished(settings):
                self.take_step(next(batches))
                overdue = time.monotonic() - self._saved_at > 60 * settings.checkpoint_minutes
                stopping, overdue = self.workers.any(interrupted(), overdue or should_save())
                saving = overdue or self._due(settings.checkpoint_every)
                saving &= not progress.skipped_in_a_row  # it might push out a sound checkpoint
                scheduled = self._due(validate_every)
                validating = scheduled or progress.finished(settings)
                if validating or self._due(settings.log_every):
                    self._log()
                if validating:
                    self._validate_and_save(scheduled)
                elif stopping or saving:
                    self._save()
                if stopping:
                    break
        return progress

    def take_step(self, parts: Parts) -> None:
        progress = self.progress
        if progress.step and self._due(self.model.latent.restart_every):
            state = self.engine.state()
            self.model.latent.restart(state.weights, state.moments, progress.step)
            self.engine.load(state)
        with _memory_advice(_STEP_ADVICE):
            outcome, updated = learn(self.engine, parts, progress.learning_rate(self.settings))
        progress.step, progress.score = progress.step + 1, None
        progress.updates += updated
        progress.skipped_in_a_row = 0 if updated else progress.skipped_in_a_row + 1
        if progress.skipped_in_a_row >= MOST_SKIPPED_IN_A_ROW:
            self.meter.add(outcome)
            symptom = f"{MOST_SKIPPED_IN_A_ROW} updates in a row were skipped"
            raise TrainingError(divergence_diagnosis(progress.step, symptom, self.meter.read()))
        if updated:
            self.meter.add(outcome)
        else:
            self._warn(f"Step {progress.step} was skipped: its loss or gradient is not finite.")

    def _due(self, every: int) -> bool:
        return every > 0 and self.progress.step % every == 0

    def _resume_point(self) -> Checkpoint | None:
        if not self.run.exists():
            self.job.record()
        return self.run.resume_point(self._warn)

    def _restore(self, saved: Checkpoint | None, make_engine: EngineFactory) -> None:
        self.parameters = sum(parameter.numel() for parameter in self.model.parameters())
        with _memory_advice(self.model.backbone.spec.memory_advice):
            self.engine = make_engine(self.model, self.workers)
        if saved is not None:
            self.progress = saved.progress
            moments = saved.tensors(checkpoint.MOMENTS)
            self.engine.load(TrainingState(saved.tensors(), moments, saved.progress.updates))
        self.journal = (
            Journal(self.run, self.progress.step, self._warn) if self.workers.leads else None
        )
        self._saved_at = time.monotonic()

    def _announce(self) -> None:
        self._tell(
            "start",
            parameters=self.parameters,
            words=len(self.vocabulary),
            examples=len(self.examples),
            steps_per_epoch=self.order.steps_per_epoch,
        )
        self.meter.restart()

    def _log(self) -> None:
        if figures := self.meter.read():
            epoch = self.progress.step / self.order.steps_per_epoch
            rate = self.progress.learning_rate(self.settings)
            self.report(self._note("train", epoch=epoch, learning_rate=rate, **figures))

    def _validate_and_save(self, scheduled: bool) -> None:
        progress = self.progress
        with self.engine.evaluating() as model:
            validation = validate(model, self.held_out, self.workers, self.descriptions.verifier)
            figures = validation.figures
            if not math.isfinite(figures["nll_bound"]):
                symptom = "its validation has no finite loss"
                raise TrainingError(divergence_diagnosis(progress.step, symptom, figures))
            # Scores level off long before a model has learnt its rare cases, and then only jitter.
            is_learning = figures["nll_bound"] < (progress.last_loss or math.inf)
            progress.note_score(figures["score"], self.settings.score_margin * is_learning)
            if scheduled:  # stopping early and going on must not change the schedule
                progress.note_loss(figures["nll_bound"])
            best = progress.best_step == progress.step
            is_kept = best or progress.finished(self.settings)
            extras = self.descriptions.update(model, validation, is_kept, self.workers)
        record = self._note("validation", best=best, **figures)
        self._save(extras)
        self.report(record)
        for warning in collapse_warnings(figures, self.settings.named_plans):
            self._warn(warning)
        self.meter.restart()

    def _save(self, extras: dict[str, bytes] | None = None) -> None:
        state = self.engine.state()

        def write() -> None:
            assert self.journal is not None
            self.job.check_claim()
            files = {
                checkpoint.WEIGHTS: save(state.weights),
                checkpoint.MOMENTS: save(state.moments),
                checkpoint.SETTINGS: json_bytes(self.settings.model_dump()),
                **self.model.backbone.spec.files(),
                **self.descriptions.files,
            }
            self.journal.flush()
            data, kind = self.job.describe_data(), backbone_kind(self.settings)
            self.run.save(files | (extras or {}), self.progress, data, kind)

        self._on_leader(write)
        self._saved_at = time.monotonic()
        self._tell("checkpoint")

    def _on_leader(self, action: Callable[[], T]) -> T:
        """Every worker gets the leader's result, or its error, so that none waits for ever."""
        outcome: Any = None
        if self.workers.leads:
            try:
                outcome = action()
            except PcvaeError as error:
                outcome = error
        outcome = self.workers.share(outcome)[0]
        if isinstance(outcome, PcvaeError):
            raise outcome
        return outcome

    def _note(self, kind: str, **figures: Any) -> Record:
        record = {"kind": kind, "step": self.progress.step, **figures}
        if self.journal is not None:
            self.journal.add(record)
        return record

    def _tell(self, kind: str, **content: Any) -> None:
        self.report({"kind": kind, "step": self.progress.step, **content})

    def _warn(self, message: str) -> None:
        self._tell("warning", message=message)


@contextmanager
def _memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise TrainingError(f"The GPU is out of memory. {advice}") from error


class Meter:
    """The steps since the last record, summed on the device until a record is due."""

    def __init__(self, workers: Workers, batch_size: int) -> None:
        self.workers, self.batch_size = workers, batch_size
        self.restart()

    def restart(self) -> None:
        self._names: list[str] = []
        self._sums: list[Tensor] = []
        self._codes: list[Tensor] = []
        self._started = time.perf_counter()

    def add(self, outcome: Outcome) -> None:
        self._names = ["loss", *outcome.losses]
        with torch.no_grad():
            terms = torch.stack(list(outcome.losses.values())).sum(1) / self.batch_size
            self._sums.append(torch.cat([outcome.total[None], terms]))
        if outcome.codes is not None:
            self._codes.append(outcome.codes)

    def read(self) -> dict[str, Any]:
        """Means over all workers; empty if no step was added."""
        if not self._sums:
            return {}
        means = self.workers.sum(torch.stack(self._sums).mean(0))
        figures = dict(zip(self._names, means.tolist(), strict=True))
        if self._codes:
            figures |= code_usage(torch.cat(self.workers.share(torch.cat(self._codes).cpu())))
        seconds = time.perf_counter() - self._started
        figures["examples_per_second"] = len(self._sums) * self.batch_size / seconds
        self.restart()
        return figures
