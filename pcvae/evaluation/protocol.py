"""What is scored and how: the protocol, the runs and their data. Nothing here imports torch."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from data_prep.storage import Location
from pcvae.errors import RunError
from pcvae.recipes.resolve import checked
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.find import find_checkpoint
from pcvae.settings.fields import Decoding, Group, setting

Part = Literal["baselines", "control", "likelihood", "suggestions", "plans"]


class Protocol(Group):
    split: Literal["train", "validation", "test"] = setting("test", "Whose contexts are answered.")
    limit: int | None = setting(None, "Score a fixed sample of this many contexts.", ge=1)
    seed: int = setting(0, "Seeds the generated replies, the random row and the bootstrap.")
    word_vectors: str | None = setting(None, "A GloVe file or name; else `full` derives vectors.")
    full: bool = setting(False, "Add the costly metrics.")
    samples: int = setting(10, "N: replies a context for precision and recall.", ge=1, le=256)
    probe_limit: int = setting(
        200, "Contexts for precision, recall, self-chat and pinned plans.", ge=1
    )
    self_chat_turns: int = setting(10, "A self-chat is stopped at this length.", ge=1, le=100)
    skip: tuple[Part, ...] = setting((), "Parts that are left out, for speed.")

    def identity(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude=set() if self.skip else {"skip"})
        return fields | {"word_vectors": vectors_identity(self.word_vectors)}


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def vectors_identity(source: str | None) -> str | None:
    """A file of vectors by its name and content, which are the same on every machine."""
    if source is None or not (location := Location(source)).is_local:
        return source
    path = location.local_path
    file = path.parent if path.parent.is_file() else path  # a path may lead into a zip
    if not file.is_file():
        return source
    return f"{path.name} ({_file_digest(str(file), file.stat().st_mtime_ns)})"


@cache
def _file_digest(path: str, modified: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def open_runs(
    runs: Sequence[str], data: str | None, last: bool, decoding: Mapping[str, Any]
) -> tuple[dict[str, Checkpoint], PreparedData]:
    """Each run's checkpoint by a short name, and `data` or else the data that they share."""
    checked(Decoding, decoding)
    places = [Location(run) for run in runs]
    if len(set(places)) < len(places):
        raise RunError("One run is named twice. Name each once.")
    names = [place.name for place in places]
    checkpoints = {
        name if names.count(name) == 1 else run: find_checkpoint(run, last)
        for run, name in zip(runs, names, strict=True)
    }
    if data is not None:
        return checkpoints, PreparedData(data)
    sources = [checkpoint.data for checkpoint in checkpoints.values()]
    if len({source["fingerprint"] for source in sources}) > 1:
        raise DataError("These runs were trained on different data. Choose one with --data.")
    if not Location(sources[0]["location"]).exists():
        raise DataError(
            f"This model's data is no longer at {sources[0]['location']}. Name it with --data."
        )
    prepared = PreparedData(sources[0]["location"])
    if prepared.fingerprint != sources[0]["fingerprint"]:
        raise DataError(
            f"{prepared.location} has changed since this model was trained. "
            "Name it with --data to score on it all the same."
        )
    return checkpoints, prepared
