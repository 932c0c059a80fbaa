"""A run's folder: what it trains, its checkpoints, and which of them is best."""

import json
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from pydantic import BaseModel
from typing_extensions import TypedDict

from data_prep.errors import StorageError
from data_prep.storage import Location
from pcvae.errors import DamagedError, RunError, SettingsError, warn_of_damage
from pcvae.recipes.resolve import checked
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint, DataReference, Progress
from pcvae.runs.manifest import as_shape, damaged, newer, read_manifest, write_manifest
from pcvae.runs.migration import upgraded_settings
from pcvae.settings.fields import Settings

MANIFEST = "run.json"
METRICS = "metrics.jsonl"
SET_ASIDE = "damaged"

Record = dict[str, Any]


class Description(TypedDict):
    settings: dict[str, Any]
    data: DataReference
    init_from: str | None


class Validation(BaseModel, strict=True):
    """What the readers of a validation's record rely on."""

    best: bool
    score: float
    bleu: float
    distinct_2: float
    nll_bound: float
    replies: int
    distinct_replies: int
    kl: float = 0
    codewords_used: list[int] = []
    code_perplexity: list[float] = []


class Run:
    def __init__(self, location: Location) -> None:
        self.location = location

    @classmethod
    def holding(cls, saved: Checkpoint) -> "Run | None":
        """None for an export, whose neighbours are not its own."""
        run = cls(saved.location.parent.parent)
        return run if run.folder(saved.progress.step) == saved.location and run.exists() else None

    def exists(self) -> bool:
        return self.location.is_dir() and (self.location / MANIFEST).exists()

    def describe(self, settings: dict[str, Any], data: DataReference, parent: str | None) -> None:
        content = Description(settings=settings, data=data, init_from=parent)
        write_manifest(self.location / MANIFEST, "run", content)

    def description(self) -> Description:
        description = read_manifest(self.location / MANIFEST, "run", Description)
        settings_in(self.location / MANIFEST, description["settings"])
        return description

    def records(self) -> list[Record]:
        """The lines of metrics.jsonl. A damaged line costs only itself."""
        file, records = self.location / METRICS, []
        for line in file.read_bytes().splitlines() if file.exists() else []:
            with suppress(ValueError, RecursionError):
                records.append(json.loads(line))
        return [r for r in records if isinstance(r, dict) and isinstance(r.get("step"), int)]

    def validations(self) -> list[Record]:
        found = []
        for record in self.records():
            if record.get("kind") == "validation":
                try:
                    as_shape(Validation, record, self.location / METRICS)
                    found.append(record)
                except DamagedError as error:
                    warn_of_damage(f"{error} The validation at step {record['step']} is left out.")
        return found

    def checkpoints(self) -> Iterator[Checkpoint]:
        """Newest first, without those that are unfinished or cannot be opened."""
        for folder in self._folders():
            with suppress(DamagedError):
                yield self._open(folder)

    def latest(self) -> Checkpoint:
        """The newest that opens, with a warning for each newer one that does not."""
        found = self._newest(warn_of_damage)
        if found is None:
            raise RunError(
                f"The run {self.location} has no checkpoint yet: no folder of it has a "
                f"{checkpoint.MANIFEST}. Let it train first."
            )
        return found

    def progress(self) -> Progress:
        """How far the run has been saved."""
        newest = next(self.checkpoints(), None)
        return Progress() if newest is None else newest.progress

    def has_checkpoint(self) -> bool:
        """Whole or damaged."""
        return any((folder / checkpoint.MANIFEST).exists() for folder in self._folders())

    def best(self) -> Checkpoint:
        """The highest validation score; before any validation, the latest."""
        latest = self.latest()
        if latest.progress.best_step is None:
            return latest
        folder = self.folder(latest.progress.best_step)
        if not (file := folder / checkpoint.MANIFEST).exists():
            raise DamagedError(
                f"The best checkpoint is missing: there is no {file}. "
                f"Restore it, or give {latest.location}."
            )
        return self._open(folder)

    def resume_point(self, warn: Callable[[str], None]) -> Checkpoint | None:
        """The newest whole checkpoint. Later ones are set aside, as their weights may be sound."""
        found = self._newest(warn, whole=True)
        for folder in self._folders():
            if found is not None and folder == found.location:
                break
            if _has_weights(folder):
                aside = self.location / SET_ASIDE / f"{folder.name}-{uuid.uuid4().hex[:4]}"
                folder.move(aside)
                warn(f"{folder.name} is now {aside}. Delete it if you have no use for it.")
            folder.remove()
        return found

    def save(
        self, files: Mapping[str, bytes], progress: Progress, data: DataReference, backbone: str
    ) -> None:
        folder = self.folder(progress.step)
        try:
            Checkpoint.write(folder, files, progress, data, backbone)
        except StorageError:
            with suppress(StorageError):
                folder.remove()
            raise
        self.prune(keep_latest=2)

    def prune(self, keep_latest: int) -> None:
        """Keep the latest checkpoints and the best that each names, so any of them can resume."""
        latest = [found.progress for found in islice(self.checkpoints(), keep_latest)]
        kept = {step for progress in latest for step in (progress.step, progress.best_step)}
        for folder in self._folders():
            if latest and (step := _step(folder)) < latest[0].step and step not in kept:
                if not folder.is_link():
                    (folder / checkpoint.MANIFEST).remove()
                folder.remove()

    def folder(self, step: int) -> Location:
        return self.location / "checkpoints" / f"step-{step:08d}"

    def _folders(self) -> list[Location]:
        children = (self.location / "checkpoints").children()
        return [child for child in reversed(children) if re.fullmatch(r"step-\d+", child.name)]

    def _open(self, folder: Location) -> Checkpoint:
        found = Checkpoint(folder)
        if found.progress.step != _step(folder):
            raise damaged(folder / checkpoint.MANIFEST, "its step is not its folder's")
        return found

    def _newest(self, warn: Callable[[str], None], whole: bool = False) -> Checkpoint | None:
        faults = []
        for folder in self._folders():
            try:
                found = self._open(folder)
                if whole:
                    found.verify()
            except DamagedError as error:
                if _has_weights(folder) or (folder / checkpoint.MANIFEST).exists():
                    faults.append(error)
                continue
            for fault in faults:
                warn(f"{fault} Meanwhile the run goes back to {folder.name}.")
            return found
        if self.has_checkpoint() and faults:
            raise DamagedError(f"Every checkpoint of the run is damaged. {faults[0]}")
        return None


def settings_in(file: Location, values: dict[str, Any]) -> Settings:
    """Settings that are stored with no checksum. None may be missing, or it would change."""
    names, values = Settings.model_fields.keys(), upgraded_settings(values)
    if missing := sorted(names - values.keys()):
        raise damaged(file, f"it has no setting {missing[0]!r}")
    if unknown := sorted(values.keys() - names):
        raise newer(file, f"it has a setting {unknown[0]!r}")
    try:
        return checked(Settings, values)
    except SettingsError as error:
        raise damaged(file, error) from error


def _step(folder: Location) -> int:
    return int(folder.name.removeprefix("step-"))


def _has_weights(folder: Location) -> bool:
    return folder.is_dir() and (folder / checkpoint.WEIGHTS).exists()
