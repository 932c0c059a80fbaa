"""What to train, checked before anything starts or is stored. Imports no torch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from data_prep.word_vectors import GLOVE_NAMES, read_word_vectors
from pcvae.errors import DamagedError, RunError, SettingsError, TrainingError
from pcvae.pretrained.library import (
    check_lengths,
    fetch_architecture,
    fetch_tokenizer,
    is_folder,
    require_extra,
)
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.find import Place, find_checkpoint, new_run_location
from pcvae.runs.heartbeat import check_holder, heartbeat
from pcvae.runs.run import Run
from pcvae.settings.fields import RuntimeSettings, Settings
from pcvae.settings.resolve import checked, resolve
from pcvae.variants import find_variant


@dataclass(frozen=True)
class Job:
    run: Location
    data: Location
    fingerprint: str
    settings: Settings
    init_from: Location | None = None  # a checkpoint
    holder: str | None = None  # the heartbeat's name, while the run is claimed

    @contextmanager
    def claimed(self, waiting: Callable[[str], None] = lambda message: None) -> Iterator["Job"]:
        """Keep other jobs off the run, and record it. Train the job that this gives."""
        if self.holder is not None:
            yield self
            return
        with heartbeat(self.run, waiting) as holder:
            self.record()
            yield replace(self, holder=holder)

    def check_claim(self) -> None:
        if self.holder is not None:
            check_holder(self.run, self.holder)

    def is_finished(self) -> bool:
        """Whether the newest checkpoint is whole, and leaves nothing to train."""
        newest = next(Run(self.run).checkpoints(), None)
        if newest is None or not newest.progress.finished(self.settings):
            return False
        try:
            newest.verify()
        except DamagedError:
            return False
        return True

    def describe_data(self) -> dict[str, str]:
        return {"location": str(self.data), "fingerprint": self.fingerprint}

    def record(self) -> None:
        """Create the run, or note its new runtime settings."""
        parent = None if self.init_from is None else str(self.init_from)
        Run(self.run).describe(self.settings.model_dump(), self.describe_data(), parent)

    def open_data(self) -> PreparedData:
        data = PreparedData(self.data)
        if data.fingerprint != self.fingerprint:
            raise TrainingError(f"{self.data} changed after the run began. Start a new run.")
        return data

    def check_workers(self, workers: int) -> None:
        batch = min(self.settings.batch_size, len(self.open_data().split("train")))
        if workers > batch:
            raise TrainingError(
                f"{workers} workers cannot share a batch of {batch} examples. "
                "Use fewer workers or a larger batch_size."
            )


def plan(
    choices: Mapping[str, Any],
    data: Place | None = None,
    run: Place | None = None,
    init_from: Place | None = None,
) -> Job:
    """A new run, or the continuation of `run`. `choices` holds only what the user gave."""
    vectors = choices.get("word_vectors")
    if isinstance(vectors, str) and vectors not in GLOVE_NAMES:
        choices = {**choices, "word_vectors": str(Location(vectors))}  # workers run elsewhere
    backbone = choices.get("backbone")
    if isinstance(backbone, str) and backbone and is_folder(backbone):
        choices = {**choices, "backbone": str(Location(backbone))}
    if run is not None and (begun := Run(Location(run))).exists():
        # While nothing is saved, a command that says what to train replaces a mistaken one.
        says_what = data or init_from or choices.keys() - RuntimeSettings.model_fields.keys()
        if begun.has_checkpoint() or not says_what:
            return _continuation(begun, choices, data, init_from)
    elif run is not None and _is_occupied(Location(run)):
        raise RunError(f"{Location(run)} holds something that is not a run. Choose a new folder.")
    parent = None if init_from is None else find_checkpoint(init_from)
    if parent is None:
        settings = resolve(choices)
    else:
        # A fine-tune keeps its parent's model, and takes its own runtime settings.
        inherited = parent.settings.model_dump(exclude={*RuntimeSettings.model_fields})
        settings = resolve({**inherited, "word_vectors": None, **choices})
        if settings.backbone != parent.settings.backbone:
            raise RunError("A fine-tune keeps its parent's backbone. Leave out --backbone.")
    if settings.backbone is not None:
        _check_backbone(settings, parent)
    if data is None:
        from data_prep.prepare import builtin_data

        data = builtin_data()
    prepared = PreparedData(data)
    if min(len(prepared.split(name)) for name in ("train", "validation")) < 1:
        raise TrainingError(f"{prepared.location} needs training and validation examples.")
    if find_variant(settings.model).needs_acts and not prepared.acts:
        raise TrainingError(
            f"{settings.model} needs dialogue acts on the training replies, and "
            f"{prepared.location} has none. Use a corpus that has them, such as dailydialog."
        )
    if parent is None and settings.word_vectors is not None:
        read_word_vectors(settings.word_vectors, [], settings.embedding_size)
    return Job(
        run=new_run_location(settings.model) if run is None else Location(run),
        data=prepared.location,
        fingerprint=prepared.fingerprint,
        settings=settings,
        init_from=None if parent is None else parent.location,
    )


def _check_backbone(settings: Settings, parent: Checkpoint | None) -> None:
    assert settings.backbone is not None
    if find_variant(settings.model).needs_gru:
        raise SettingsError(f"{settings.model} works only on the GRU. Leave out --backbone.")
    if settings.word_vectors is not None:
        raise SettingsError("A pretrained backbone has its own vectors. Leave out word_vectors.")
    require_extra()
    architecture = None if parent is None else parent.architecture()
    if architecture is None:
        architecture = fetch_architecture(settings.backbone)
        fetch_tokenizer(settings.backbone)
    check_lengths(architecture, settings, settings.max_reply_tokens)


def _is_occupied(location: Location) -> bool:
    # Dot files are the system's, or drafts that a killed job left.
    names = [child.name for child in location.children() if not child.name.startswith(".")]
    return bool(names) or (location.exists() and not location.is_dir())


def _continuation(
    run: Run, choices: Mapping[str, Any], data: Place | None, init_from: Place | None
) -> Job:
    stored = run.description()
    before = checked(Settings, stored["settings"])
    settings = checked(Settings, {**stored["settings"], **choices})
    differences = [
        f"{name} was {getattr(before, name)!r} and is now {getattr(settings, name)!r}"
        for name in Settings.model_fields
        if name not in RuntimeSettings.model_fields
        and getattr(before, name) != getattr(settings, name)
    ]
    prepared = PreparedData(stored["data"]["location"] if data is None else data)
    if prepared.fingerprint != stored["data"]["fingerprint"]:
        differences.append(
            f"the data at {prepared.location} is not the data that it was trained on "
            f"(fingerprint {prepared.fingerprint}, not {stored['data']['fingerprint']})"
        )
    if init_from is not None and stored["init_from"] is None:
        differences.append("it was started without --init-from")
    if differences:
        raise RunError(
            f"{run.location} cannot resume: {'; '.join(differences)}. "
            "Give a new --run, with --init-from to start from this one's weights."
        )
    parent = None if stored["init_from"] is None else Location(stored["init_from"])
    return Job(run.location, prepared.location, prepared.fingerprint, settings, parent)
