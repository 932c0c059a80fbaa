"""Read prepared data: memory-mapped shards, with examples as windows onto dialogues."""

import json
import os
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.cache import cache_path, locked
from data_prep.context import Context, Facts
from data_prep.dialogue import SPLITS
from data_prep.errors import DataError, StorageError
from data_prep.feedback import Feedback
from data_prep.shards import FORMAT, FORMAT_VERSION, MANIFEST, VOCABULARY, Fingerprint, checksum
from data_prep.storage import Location, OutageError
from data_prep.vocabulary import Vocabulary


class Window(NamedTuple):
    """An example, as turn numbers counted over its whole split."""

    first: int  # the dialogue's first turn
    reply: int
    end: int  # one past the dialogue's last turn


class _Shard:
    """Views of one file. Offsets are memoryviews, which index several times faster than numpy."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch
        dialogues, replies = batch["tokens"], batch["replies"]
        self.first_turn = dialogues.offsets.to_numpy().data  # per dialogue
        self.first_example = replies.offsets.to_numpy().data  # per dialogue
        self.reply_position = replies.values.to_numpy().data  # per example
        self.first_token = dialogues.values.offsets.to_numpy().data  # per turn
        self.tokens = dialogues.values.values.to_numpy()
        self.columns = dict(zip(batch.schema.names, batch.columns, strict=True))

    def cell(self, column: str, row: int) -> list[Any]:
        """A dialogue's items; none if the data does not have the column."""
        return self.columns[column][row].values.to_pylist() if column in self.columns else []

    def facts(self, row: int) -> tuple[Facts, ...]:
        values = map(json.loads, self.cell("facts", row))
        return tuple(map(Facts, self.cell("fact_positions", row), values))


class Split:
    """The examples of one split. `len()` counts examples."""

    def __init__(self, name: str, batches: list[pa.RecordBatch], has_ids: bool = True) -> None:
        self.name, self.batches = name, batches
        self.has_ids = has_ids  # whether all its tokens count in its own data's vocabulary
        self._shards = shards = [_Shard(batch) for batch in batches]
        self._first_turn = [0, *accumulate(shard.first_turn[-1] for shard in shards)]
        self._first_example = [0, *accumulate(shard.first_example[-1] for shard in shards)]
        self.turn_count: int = self._first_turn[-1]

    def __len__(self) -> int:
        return self._first_example[-1]

    def window(self, example: int) -> Window:
        number, example = _locate(self._first_example, example)
        shard, base = self._shards[number], self._first_turn[number]
        row = bisect_right(shard.first_example, example) - 1
        first = base + shard.first_turn[row]
        return Window(
            first, first + shard.reply_position[example], base + shard.first_turn[row + 1]
        )

    def dialogue(self, example: int) -> Context:
        """The example's whole dialogue: every turn, and all its facts."""
        number, example = _locate(self._first_example, example)
        shard = self._shards[number]
        row = bisect_right(shard.first_example, example) - 1
        turns, speakers = shard.cell("texts", row), shard.cell("speakers", row)
        return Context(tuple(turns), tuple(speakers), shard.facts(row))

    def context(self, example: int) -> Context:
        """The turns before the reply, and the facts known by then."""
        window, (turns, speakers, facts) = self.window(example), self.dialogue(example)
        reply = window.reply - window.first
        known = tuple(each for each in facts if each.position <= reply)
        return Context(turns[:reply], speakers[:reply], known)

    def dialogue_starts(self) -> np.ndarray:
        """The first example of each dialogue that has any."""
        starts = [np.empty(0, np.int64)]
        for shard, base in zip(self._shards, self._first_example, strict=False):
            starts.append(base + np.unique(shard.first_example)[:-1].astype(np.int64))
        return np.concatenate(starts)

    def labels(self, example: int) -> dict[str, Any]:
        """What is known of the reply for evaluation, and is never input."""
        reply = self.window(example).reply
        has_labels = "labels" in self._shards[0].columns
        return json.loads((has_labels and self._value("labels", reply)) or "{}")

    def tokens(self, turn: int) -> np.ndarray:
        """A read-only int32 view of the turn's ids: uncut, never empty, with no BOS or EOS."""
        number, turn = _locate(self._first_turn, turn)
        shard = self._shards[number]
        return shard.tokens[shard.first_token[turn] : shard.first_token[turn + 1]]

    def text(self, turn: int) -> str:
        return self._value("texts", turn)

    def act(self, turn: int) -> str | None:
        return self._value("acts", turn)

    def references(self, example: int) -> list[str]:
        """The reply as read, then any other references that the corpus gives."""
        reply = self.window(example).reply
        return [self.text(reply), *self._value("references", reply)]

    def dialogues(self) -> Iterator[dict[str, Any]]:
        for shard in self._shards:
            rows = shard.batch.select(["texts", "speakers", "acts", "replies"]).to_pylist()
            for number, row in enumerate(rows):
                facts = [each._asdict() for each in shard.facts(number)]
                yield {"split": self.name, "turns": row.pop("texts"), **row, "facts": facts}

    def feedback(self) -> Iterator[Feedback]:
        """Every turn whose suggestions are known."""
        for shard in self._shards:
            for row in range(len(shard.batch) if "offered" in shard.columns else 0):
                turns, speakers = (tuple(shard.cell(name, row)) for name in ("texts", "speakers"))
                facts, replies = shard.facts(row), shard.cell("replies", row)
                for at, offered in enumerate(shard.cell("offered", row)):
                    if at and offered is not None:
                        known = tuple(each for each in facts if each.position <= at)
                        context = Context(turns[:at], speakers[:at], known)
                        sent = turns[at] if at in replies else None
                        yield Feedback(context, json.loads(offered), sent)

    def _value(self, column: str, turn: int) -> Any:
        number, turn = _locate(self._first_turn, turn)
        return self._shards[number].batch[column].values[turn].as_py()


def _locate(starts: list[int], index: int) -> tuple[int, int]:
    """The shard that holds an item, and the item's place in it."""
    index = int(index)
    if not 0 <= index < starts[-1]:
        raise IndexError(f"{index} is outside a split of {starts[-1]}")
    shard = bisect_right(starts, index) - 1
    return shard, index - starts[shard]


class PreparedData:
    """The output of `prepare`. Pickling sends only the location."""

    def __init__(self, location: str | os.PathLike[str] | Location) -> None:
        self.location = Location(location)
        self.manifest = self._read_manifest()
        self.fingerprint: str = self.manifest["fingerprint"]
        # Work on its examples is cached under this, which also tells how they are divided.
        checksums = (shard["crc32"] for name in SPLITS for shard in self.manifest["shards"][name])
        self.key = " ".join([self.fingerprint, *map(str, checksums)])
        self.acts: list[str] = self.manifest["acts"]
        self.has_facts: bool = self.manifest.get("has_facts") is True
        self._folder = self.location / f"shards-{self.fingerprint}"
        self._splits: dict[str, Split] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PreparedData, (self.location,)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        content = self._read_json(self._folder / VOCABULARY)
        try:
            vocabulary = Vocabulary.from_json(content)
        except DataError as error:
            raise DataError(f"{self._folder / VOCABULARY}: {error}") from error
        if not self._was_written_with(vocabulary):
            raise self._damaged(f"{VOCABULARY} does not match {MANIFEST}")
        return vocabulary

    def split(self, name: str) -> Split:
        if name not in SPLITS:
            raise DataError(f"There is no split called {name!r}. Choose {', '.join(SPLITS)}.")
        if name not in self._splits:
            shards = self.manifest["shards"][name]
            self._splits[name] = Split(name, [self._open(shard) for shard in shards])
        return self._splits[name]

    def verify(self) -> None:
        """Raise DataError unless every file is as it was written."""
        _ = self.vocabulary, [self.split(name) for name in SPLITS]

    def _was_written_with(self, vocabulary: Vocabulary) -> bool:
        if "vocabulary_crc32" in self.manifest:
            return checksum(vocabulary) == self.manifest["vocabulary_crc32"]
        fingerprint = Fingerprint(vocabulary)  # the first release stored nothing quicker
        for name in SPLITS:
            for batch in self.split(name).batches:
                fingerprint.add(name, batch)
        return str(fingerprint) == self.fingerprint

    def _read_manifest(self) -> dict[str, Any]:
        if not self.location.is_dir() or not (self.location / MANIFEST).exists():
            raise DataError(
                f"There is no prepared data at {self.location}: it has no {MANIFEST}. "
                "Make some with `pcvae prepare SOURCE --out DIR`, and give that DIR."
            )
        manifest = self._read_json(self.location / MANIFEST)
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise DataError(
                f"{self.location / MANIFEST} is not prepared data. Give `pcvae prepare`'s --out."
            )
        match manifest:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise DataError(f"{self.location} was prepared by a newer pcvae. Upgrade pcvae.")
            case {"fingerprint": str(digest), "acts": list(), "report": dict(), "shards": dict(s)}:
                if digest.isalnum() and all(_is_shard_list(s.get(split)) for split in SPLITS):
                    return manifest
        raise self._damaged(f"{MANIFEST} is incomplete")

    def _read_json(self, file: Location) -> Any:
        try:
            return file.read_json()
        except OutageError:
            raise
        except StorageError as error:
            raise self._damaged(f"{file.name} cannot be read") from error

    def _open(self, shard: dict[str, Any]) -> pa.RecordBatch:
        file = self._folder / shard["file"]
        path = file.local_path if file.is_local else self._cached(file, shard["crc32"])
        try:
            with pa.memory_map(str(path)) as mapped:
                content = mapped.read_buffer()
            if zlib.crc32(content) == shard["crc32"]:
                return pa.ipc.open_file(content).get_batch(0)
        except (OSError, pa.ArrowInvalid) as error:
            raise self._damaged(f"{file.name}, named in {MANIFEST}, cannot be read") from error
        raise self._damaged(f"{file.name} has changed since it was written")

    def _cached(self, file: Location, crc32: int) -> Path:
        """This machine's copy of a remote shard, fetched by the first worker that needs it."""
        path = cache_path("shards", self.fingerprint, file.name)
        with locked(path):
            if not (path.exists() and zlib.crc32(path.read_bytes()) == crc32):
                Location(path).write_bytes(file.read_bytes())
        return path

    def _damaged(self, cause: str) -> DataError:
        return DataError(f"The data at {self.location} is damaged: {cause}. Prepare it again.")


def _is_shard_list(shards: Any) -> bool:
    return isinstance(shards, list) and all(
        isinstance(shard, dict)
        and isinstance(shard.get("crc32"), int)
        and isinstance(shard.get("file"), str)
        and Path(shard["file"]).name == shard["file"]
        for shard in shards
    )
