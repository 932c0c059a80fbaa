"""One saved model: safetensors and JSON, the same for any worker count and ZeRO stage."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, NonNegativeInt
from typing_extensions import TypedDict

from data_prep.storage import Location
from pcvae.errors import DamagedError, SettingsError
from pcvae.recipes.resolve import checked
from pcvae.runs.manifest import as_shape, damaged, newer, read_manifest, write_manifest
from pcvae.runs.migration import upgraded_settings
from pcvae.settings.fields import Settings

if TYPE_CHECKING:
    from torch import Tensor

MANIFEST = "checkpoint.json"
SETTINGS = "settings.json"
VOCABULARY = "vocabulary.json"
TOKENIZER = "tokenizer.json"  # with the next, a pretrained backbone's in place of VOCABULARY
ARCHITECTURE = "backbone.json"
WEIGHTS = "model.safetensors"
MOMENTS = "optimizer.safetensors"
CODEWORD_EXAMPLES = "codeword_examples.json"
PLANS = "plans.json"
CONFIDENCE = "confidence.json"
CHECKS = "checks.json"
MACROS = "macros.json"
MACRO_FILE = "macro_file.json"
EARLIER_DATA = "earlier_data.json"


FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # never a path


@dataclass
class Progress:
    """Everything about a run's position that is not a tensor."""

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

    def note_score(self, score: float, margin: float = 0.0) -> None:
        self.score = score
        if self.best_score is None or score >= self.best_score - margin * abs(self.best_score):
            self.best_step, self.best_score = self.step, score

    def finished(self, settings: Settings) -> bool:
        converged = self.plateaus > 0 and self._plateau_rate(settings) <= settings.min_learning_rate
        return converged or (settings.max_steps is not None and self.step >= settings.max_steps)

    def _plateau_rate(self, settings: Settings) -> float:
        return settings.learning_rate * settings.plateau_factor**self.plateaus


class DataReference(TypedDict):
    location: str
    fingerprint: str


class Manifest(TypedDict):
    files: dict[FileName, int]  # each one's CRC-32
    progress: dict[str, Any]
    data: DataReference
    backbone: str | None  # its kind


class Checkpoint:
    """Opening reads only the JSON that describes it; each larger file is checked when read."""

    def __init__(self, location: Location) -> None:
        self.location = location
        if not (location / MANIFEST).exists():
            raise self._damaged(f"{MANIFEST} is missing")
        manifest = read_manifest(location / MANIFEST, "checkpoint", Manifest)
        self.files, self.data = manifest["files"], manifest["data"]
        self.backbone = manifest["backbone"]
        self.progress = Progress.from_json(manifest["progress"], location / MANIFEST)
        try:
            self.settings = checked(Settings, upgraded_settings(json.loads(self.read(SETTINGS))))
        except SettingsError as error:  # its checksum holds, so this is what was written
            raise newer(location / SETTINGS, error) from error
        except (TypeError, ValueError) as error:
            raise damaged(location / SETTINGS, error) from error

    @classmethod
    def write(
        cls,
        location: Location,
        files: Mapping[str, bytes],
        progress: Progress,
        data: DataReference,
        backbone: str | None,
        staged: bool = False,
    ) -> "Checkpoint":
        """`staged` files wait under other names until the manifest has switched to them, so
        whatever model was there stays whole until that moment."""
        sums = {name: zlib.crc32(content) for name, content in files.items()}
        places = {
            name: location / (staged_name(name, sums[name]) if staged else name) for name in sums
        }
        for name, content in files.items():
            places[name].write_bytes(content)
        manifest = Manifest(files=sums, progress=asdict(progress), data=data, backbone=backbone)
        write_manifest(location / MANIFEST, "checkpoint", manifest)
        for name in places if staged else ():
            places[name].move(location / name)
        return cls(location)

    def copy(
        self, location: Location, files: Mapping[str, bytes], staged: bool = False
    ) -> "Checkpoint":
        """The same step of the same run, with these files."""
        return self.write(location, files, self.progress, self.data, self.backbone, staged)

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise self._damaged(f"{MANIFEST} does not list {name}")
        cause = "is missing"
        for file in (self.location / name, self.location / staged_name(name, self.files[name])):
            if file.exists():
                if zlib.crc32(content := file.read_bytes()) == self.files[name]:
                    return content
                cause = f"has changed since {MANIFEST} was written"
        raise self._damaged(f"{name} {cause}")

    def read_all(self) -> dict[str, bytes]:
        return {name: self.read(name) for name in self.files}

    def verify(self) -> None:
        for name in self.files:
            self.read(name)

    def tensors(self, name: str = WEIGHTS) -> "dict[str, Tensor]":
        from safetensors.torch import load

        return load(self.read(name))

    def codeword_examples(self) -> list[dict[str, list[str]]]:
        """For each codebook, a few training replies by code; empty if none were kept."""
        return json.loads(self.read(CODEWORD_EXAMPLES)) if CODEWORD_EXAMPLES in self.files else []

    def _damaged(self, cause: str) -> DamagedError:
        return DamagedError(
            f"The checkpoint {self.location} is damaged: {cause}. "
            "Restore it, or give the folder of another checkpoint."
        )


def staged_name(name: str, crc32: int) -> str:
    return f".{name}.{crc32:08x}.tmp"


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
