"""One saved model: safetensors and JSON, the same for any worker count and ZeRO stage."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from data_prep.storage import Location
from pcvae.errors import DamagedError, SettingsError
from pcvae.runs.manifest import read_manifest, write_manifest
from pcvae.runs.progress import Progress
from pcvae.settings.resolve import stored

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


class Checkpoint:
    """Opening reads only the JSON that describes it; each larger file is checked when read."""

    def __init__(self, location: Location) -> None:
        self.location = location
        manifest = read_manifest(location / MANIFEST, "checkpoint", "files", "progress", "data")
        self.data: dict[str, str] = manifest["data"]  # its location and fingerprint
        try:
            self.files: dict[str, int] = dict(manifest["files"])  # name to CRC-32
            self.progress = Progress(**manifest["progress"])
            self.settings = stored(json.loads(self.read(SETTINGS)))
        except (TypeError, ValueError, SettingsError) as error:
            raise self._damaged(str(error).rstrip(".")) from error

    @classmethod
    def write(
        cls,
        location: Location,
        files: Mapping[str, bytes],
        progress: Progress,
        data: dict[str, str],
    ) -> "Checkpoint":
        (location / MANIFEST).remove()
        for name, content in files.items():
            (location / name).write_bytes(content)
        sums = {name: zlib.crc32(content) for name, content in files.items()}
        manifest = {"files": sums, "progress": asdict(progress), "data": data}
        write_manifest(location / MANIFEST, "checkpoint", manifest)
        return cls(location)

    def read(self, name: str) -> bytes:
        file = self.location / name
        if name not in self.files or not file.exists():
            raise self._damaged(f"{name} is missing")
        content = file.read_bytes()
        if zlib.crc32(content) != self.files[name]:
            raise self._damaged(f"{name} has changed since it was written")
        return content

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


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
