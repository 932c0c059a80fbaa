"""A run's folder: what it trains, its checkpoints, and which of them is best."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from data_prep.errors import StorageError
from data_prep.storage import Location
from pcvae.errors import DamagedError, RunError
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.manifest import read_manifest, write_manifest
from pcvae.runs.progress import Progress

MANIFEST = "run.json"
METRICS = "metrics.jsonl"

Record = dict[str, Any]


class Run:
    def __init__(self, location: Location) -> None:
        self.location = location

    def exists(self) -> bool:
        return self.location.is_dir() and (self.location / MANIFEST).exists()

    def describe(self, settings: dict[str, Any], data: dict[str, str], parent: str | None) -> None:
        content = {"settings": settings, "data": data, "init_from": parent}
        write_manifest(self.location / MANIFEST, "run", content)

    def description(self) -> dict[str, Any]:
        return read_manifest(self.location / MANIFEST, "run", "settings", "data", "init_from")

    def records(self) -> list[Record]:
        """The lines of metrics.jsonl. A damaged line costs only itself."""
        file, records = self.location / METRICS, []
        for line in file.read_bytes().splitlines() if file.exists() else []:
            with suppress(ValueError):
                records.append(json.loads(line))
        return [record for record in records if isinstance(record, dict) and "step" in record]

    def checkpoints(self) -> Iterator[Checkpoint]:
        """Newest first, without those that are unfinished or cannot be opened."""
        for folder in self._finished():
            with suppress(DamagedError):
                yield Checkpoint(folder)

    def latest(self) -> Checkpoint:
        if newest := next(self.checkpoints(), None):
            return newest
        if folders := self._finished():
            return Checkpoint(folders[0])  # raises, and names the damage
        raise RunError(f"The run {self.location} has no checkpoint yet. Let it train first.")

    def progress(self) -> Progress:
        """How far the run has been saved."""
        newest = next(self.checkpoints(), None)
        return Progress() if newest is None else newest.progress

    def has_checkpoint(self) -> bool:
        """Whole or damaged."""
        return bool(self._finished())

    def best(self) -> Checkpoint:
        """The highest validation score; before any validation, the latest."""
        latest = self.latest()
        if latest.progress.best_step is None:
            return latest
        folder = self.folder(latest.progress.best_step)
        if not (folder / checkpoint.MANIFEST).exists():
            raise DamagedError(
                f"The best checkpoint, {folder}, is missing. Restore it, or give {latest.location}."
            )
        return Checkpoint(folder)

    def resume_point(self, warn: Callable[[str], None]) -> Checkpoint | None:
        """The newest whole checkpoint. Later, damaged ones make way for their replacements."""
        damaged: list[Location] = []
        for folder in self._finished():
            try:
                found = Checkpoint(folder)
                found.verify()
            except DamagedError:
                damaged.append(folder)
                continue
            for folder in damaged:
                warn(f"{folder.name} is damaged, so training goes back to {found.location.name}.")
                folder.remove()
            return found
        if damaged:
            raise DamagedError(
                f"Every checkpoint of {self.location} is damaged. Restore one, or start a new run."
            )
        return None

    def save(self, files: Mapping[str, bytes], progress: Progress, data: dict[str, str]) -> None:
        folder = self.folder(progress.step)
        try:
            Checkpoint.write(folder, files, progress, data)
        except StorageError:
            with suppress(StorageError):
                folder.remove()
            raise
        self.prune(keep_latest=2)

    def prune(self, keep_latest: int) -> None:
        """Keep the latest checkpoints and the best that each names, so any of them can resume."""
        latest = [found.progress for found in self.checkpoints()][:keep_latest]
        kept = {step for progress in latest for step in (progress.step, progress.best_step)}
        for step, folder in self._folders():
            if step not in kept:
                (folder / checkpoint.MANIFEST).remove()
                folder.remove()

    def folder(self, step: int) -> Location:
        return self.location / "checkpoints" / f"step-{step:08d}"

    def _folders(self) -> list[tuple[int, Location]]:
        children = (self.location / "checkpoints").children()
        named = [(re.fullmatch(r"step-(\d+)", child.name), child) for child in children]
        return [(int(match[1]), child) for match, child in reversed(named) if match]

    def _finished(self) -> list[Location]:
        return [folder for _, folder in self._folders() if (folder / checkpoint.MANIFEST).exists()]
