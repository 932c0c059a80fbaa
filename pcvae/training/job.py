"""What to train, checked before anything starts or is stored. Only a fine-tune needs torch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from data_prep.word_vectors import GLOVE_NAMES, read_word_vectors
from pcvae.backbones.spec import spec_class
from pcvae.errors import DamagedError, RunError, TrainingError
from pcvae.hub import is_folder
from pcvae.inputs.order import BatchOrder
from pcvae.recipes.auto import GPU_EFFORT
from pcvae.recipes.resolve import changed, fine_tuned, resolve, with_usual_model
from pcvae.runs.ancestry import all_data, reachable
from pcvae.runs.checkpoint import MACROS, DataReference
from pcvae.runs.find import Place, find_checkpoint, new_run_location
from pcvae.runs.heartbeat import check_holder, heartbeat
from pcvae.runs.run import Run, settings_in
from pcvae.settings.fields import RuntimeSettings, Settings
from pcvae.variants import check_accumulation, check_plans, find_variant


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

    def lacks_checks(self) -> bool:
        """Whether a checkpoint was stored by a release that learnt no checks, or no macros."""
        saved = Run(self.run).checkpoints() if self.settings.learns_checks else ()
        return any(MACROS not in each.files for each in saved)

    def describe_data(self) -> DataReference:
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

    def validation_interval(self) -> int:
        settings, examples = self.settings, len(self.open_data().split("train"))
        epoch = BatchOrder(examples, settings.batch_size, settings.seed).steps_per_epoch
        return settings.validate_every or epoch

    def check_workers(self, workers: int) -> None:
        batch = min(self.settings.batch_size, len(self.open_data().split("train")))
        if workers > batch:
            raise TrainingError(
                f"{workers} workers cannot share a batch of {batch} examples. "
                "Use fewer workers or a larger batch_size."
            )


def make_job(
    choices: Mapping[str, Any],
    data: Place | None = None,
    run: Place | None = None,
    init_from: Place | None = None,
    has_gpu: Callable[[], bool] = bool,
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
    elif run is not None and is_occupied(Location(run)):
        raise RunError(
            f"{Location(run)} is not empty, and is not a run: it has no run.json. "
            "Choose a new folder."
        )
    parent = None if init_from is None else find_checkpoint(init_from)
    if parent is None:
        # A mistaken setting is named before any data is fetched, and the hub is asked once.
        choices = with_usual_model(choices)
        usual = resolve(choices)
        if usual.preset == "auto" and usual.device != "cpu" and "effort" not in choices:
            choices = {**choices, "effort": GPU_EFFORT if has_gpu() else usual.effort}
    if data is None:
        from data_prep.prepare import builtin_data

        data = builtin_data()
    prepared = PreparedData(data)
    if min(len(prepared.split(name)) for name in ("train", "validation")) < 1:
        raise TrainingError(f"{prepared.location} needs training and validation examples.")
    if parent is None:
        settings = resolve(choices, prepared)
    else:
        settings = fine_tuned(parent.settings, choices, prepared, bool(reachable(all_data(parent))))
    if parent is not None and settings.backbone != parent.settings.backbone:
        raise RunError("A fine-tune keeps its parent's backbone. Leave out --backbone.")
    if find_variant(settings.model).needs_acts and not prepared.acts:
        raise TrainingError(
            f"{settings.model} needs dialogue acts on the training replies, and "
            f"{prepared.location} has none. Use a corpus that has them, such as dailydialog."
        )
    check_plans(settings)
    check_accumulation(settings)
    spec_class(settings).check(settings, parent)
    if parent is not None:
        from pcvae.models.build import check_inheritance

        check_inheritance(settings, parent)
    elif settings.word_vectors is not None:
        read_word_vectors(settings.word_vectors, [], settings.embedding_size)
    return Job(
        run=new_run_location(settings.model) if run is None else Location(run),
        data=prepared.location,
        fingerprint=prepared.fingerprint,
        settings=settings,
        init_from=None if parent is None else parent.location,
    )


def is_occupied(location: Location) -> bool:
    # Dot files are the system's, or drafts that a killed job left.
    names = [child.name for child in location.children() if not child.name.startswith(".")]
    return bool(names) or (location.exists() and not location.is_dir())


def _continuation(
    run: Run, choices: Mapping[str, Any], data: Place | None, init_from: Place | None
) -> Job:
    described = run.description()
    before = settings_in(run.location, described["settings"])
    settings = changed(before, choices)
    differences = [
        f"{name} was {getattr(before, name)!r} and is now {getattr(settings, name)!r}"
        for name in Settings.model_fields
        if name not in RuntimeSettings.model_fields
        and getattr(before, name) != getattr(settings, name)
    ]
    prepared = PreparedData(described["data"]["location"] if data is None else data)
    if prepared.fingerprint != described["data"]["fingerprint"]:
        differences.append(
            f"the data at {prepared.location} is not the data that it was trained on "
            f"(fingerprint {prepared.fingerprint}, not {described['data']['fingerprint']})"
        )
    parent = None if described["init_from"] is None else Location(described["init_from"])
    if init_from is not None and not _leads_to(Location(init_from), parent):
        how = "without --init-from" if parent is None else f"from {parent}"
        differences.append(f"it was started {how}")
    if differences:
        raise RunError(
            f"{run.location} cannot resume: {'; '.join(differences)}. "
            "Give a new --run, with --init-from to start from this one's weights."
        )
    check_accumulation(settings)
    return Job(run.location, prepared.location, prepared.fingerprint, settings, parent)


def _leads_to(given: Location, checkpoint: Location | None) -> bool:
    """The parent run may have trained on since, so any of its checkpoints counts."""
    return checkpoint is not None and f"{checkpoint}/".startswith(f"{given}/")
