"""What is scored and how, apart from the model and its decoding."""

import hashlib
import json
from functools import cache
from typing import Any, Literal

from data_prep.storage import Location
from pcvae.settings.fields import Group, setting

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
