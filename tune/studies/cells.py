"""A cell: one training and its scores, named by everything that decides them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from data_prep.storage import Location
from pcvae import __version__
from pcvae.errors import DamagedError
from pcvae.evaluation.protocol import Protocol, digest, vectors_identity
from pcvae.runs.manifest import as_shape, read_manifest, write_manifest
from pcvae.runs.migration import without_implied
from pcvae.settings.fields import PretrainedSettings, RuntimeSettings, Settings

Result = dict[str, Any]

# Part of every name. Raise it only when the same settings come to give other scores.
RESULTS_VERSION = "0.1.0"
# These say where a run trains and what it logs, not what it learns.
_INCIDENTAL = RuntimeSettings.model_fields.keys() - {"max_steps", "precision"}


@dataclass(frozen=True)
class Cell:
    data: Location
    fingerprint: str
    protocol: Protocol
    settings: Settings | None = None  # None for the baselines, which need no training
    population: int = 1  # above 1, the best member of a population-based training

    @cached_property
    def identity(self) -> dict[str, Any]:
        settings = None
        if self.settings is not None:
            backbone = self.settings.backbone
            idle = PretrainedSettings.model_fields.keys() if backbone is None else set()
            settings = without_implied(
                self.settings.model_dump(mode="json", exclude=_INCIDENTAL | idle)
            )
            if backbone is not None:
                settings["backbone"] = _backbone_identity(backbone)
            settings["word_vectors"] = vectors_identity(self.settings.word_vectors)
        return {
            "version": RESULTS_VERSION,
            "data": self.fingerprint,
            "protocol": self.protocol.identity(),
            "settings": settings,
            "population": self.population,
        }

    @cached_property
    def name(self) -> str:
        return f"{'baselines' if self.settings is None else 'model'}-{digest(self.identity)}"

    @cached_property
    def run_name(self) -> str:
        """Cells that differ only in how they are scored share their weights."""
        return digest({**self.identity, "protocol": None})

    def __str__(self) -> str:
        if self.settings is None:
            return self.name
        return f"{self.name} ({self.settings.model}, seed {self.settings.seed})"


def _backbone_identity(source: str) -> str:
    """A folder by its name and content, which are the same on every machine."""
    if not (folder := Path(source).expanduser()).is_dir():
        return source
    files = [vectors_identity(str(file)) for file in sorted(folder.iterdir()) if file.is_file()]
    return f"{folder.resolve().name} ({digest(files)})"


class _Baselines(TypedDict):
    identity: dict[str, Any]
    scores: dict[str, Any]
    samples: dict[str, list[dict[str, Any]]] | list[dict[str, Any]]


class _Trained(_Baselines):
    steps: int
    epochs: float
    device: str


def read_result(out: Location, name: str) -> Result | None:
    """None for a cell that is missing or damaged, and so is still to be run."""
    file = out / "cells" / f"{name}.json"
    try:
        result: Result = read_manifest(file, "cell") if file.exists() else {}
        as_shape(_Trained if name.startswith("model") else _Baselines, result, file)
    except DamagedError:
        return None
    checksum = result.pop("checksum", None)  # the first release wrote none
    content = {key: value for key, value in result.items() if not key.startswith("format")}
    whole = checksum in (None, digest(content)) and name.endswith(digest(result["identity"]))
    return result if whole else None


def write_result(out: Location, cell: Cell, content: Mapping[str, Any]) -> Result:
    result = {"identity": cell.identity, "made_by": __version__, **content}
    checksum = {"checksum": digest(result)}
    write_manifest(out / "cells" / f"{cell.name}.json", "cell", result | checksum)
    return result
