"""The stored form of prepared data: Arrow IPC shards, a vocabulary and a manifest.

    manifest.json                      written last; names the folder below
    shards-FINGERPRINT/vocabulary.json
    shards-FINGERPRINT/train-00000-CRC32.arrow ...

A new preparation fills its own folder and then swaps the manifest, so the earlier data stays whole
until that moment, on a disk or an object store.
"""

import hashlib
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from data_prep.errors import DataError, StorageError
from data_prep.storage import Location
from data_prep.vocabulary import Vocabulary

FORMAT = "pcvae-data"
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
VOCABULARY = "vocabulary.json"
SHARD_BYTES = 8 * 2**20

# A row is a dialogue. Every column but `replies` has one item per turn.
SCHEMA = pa.schema(
    {
        "texts": pa.list_(pa.string()),
        "tokens": pa.list_(pa.list_(pa.int32())),
        "speakers": pa.list_(pa.string()),
        "acts": pa.list_(pa.string()),
        "references": pa.list_(pa.list_(pa.string())),
        "replies": pa.list_(pa.int32()),  # the positions of the turns to learn: one per example
    }
)
# Stored only in data that has them, so that other data keeps its bytes and its fingerprint.
OPTIONAL_COLUMNS = pa.schema(
    {
        "facts": pa.list_(pa.string()),  # JSON
        "fact_positions": pa.list_(pa.int32()),  # for each of the facts, the turns before them
        "labels": pa.list_(pa.string()),  # a JSON object for each turn, or null
        "offered": pa.list_(pa.string()),  # a JSON list of suggestions for each turn, or null
    }
)

_SHARD_FOLDER = re.compile(r"shards-[0-9a-f]{16}")
_LEFTOVER = re.compile(rf"{_SHARD_FOLDER.pattern}|\.{MANIFEST}\.\w+\.tmp|\.DS_Store")


def holds_prepared_data(folder: Location) -> bool:
    """True even if the manifest is damaged, so that such data can be prepared again."""
    names = [child.name for child in folder.children()]
    if MANIFEST not in names:
        return False
    try:
        manifest = (folder / MANIFEST).read_json()
    except StorageError:
        return any(map(_SHARD_FOLDER.fullmatch, names))
    return isinstance(manifest, dict) and manifest.get("format") == FORMAT


def check_replaceable(out: Location) -> None:
    """Refuse a place that holds anything but prepared data or an interrupted preparation."""
    if out.exists() and not out.is_dir():
        raise DataError(f"{out} is a file. Give --out a new or empty folder.")
    if not (holds_prepared_data(out) or all(_LEFTOVER.fullmatch(c.name) for c in out.children())):
        raise DataError(
            f"{out} holds files that `pcvae prepare` did not write, so it is left alone. "
            "Give --out a new or empty folder."
        )


class Fingerprint:
    """A hash of all that a model can learn. Labels do not change that, so they are left out."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._digests: dict[str, Any] = defaultdict(hashlib.sha256)

    def add(self, split: str, batch: pa.RecordBatch) -> None:
        for name in set(batch.schema.names) - {"labels"}:
            self._add(f"{split}.{name}", batch[name])

    def __str__(self) -> str:
        digests = {name: digest.hexdigest() for name, digest in self._digests.items()}
        content = json.dumps([self._vocabulary.to_json(), digests], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def _add(self, name: str, array: pa.Array) -> None:
        """Hash each kind of value as one stream, whatever its padding and division into shards."""
        if pa.types.is_list(array.type):
            self._add(f"{name}.lengths", array.value_lengths())
            self._add(f"{name}.items", array.flatten())
        elif pa.types.is_string(array.type):
            self._add(f"{name}.lengths", pc.binary_length(array).fill_null(-1))
            self._digests[name].update("".join(array.drop_null().to_pylist()).encode())
        else:
            self._digests[name].update(array.to_numpy().astype("<i4").tobytes())


def checksum(vocabulary: Vocabulary) -> int:
    return zlib.crc32(json.dumps(vocabulary.to_json(), sort_keys=True).encode())


class ShardWriter:
    """Collects shards in a local folder, and publishes them when all are there."""

    def __init__(self, folder: Path, vocabulary: Vocabulary, optional: list[str]) -> None:
        self._columns = SCHEMA.names + optional
        self._folder = folder
        self._vocabulary = vocabulary
        self.fingerprint = Fingerprint(vocabulary)
        self._shards: dict[str, list[dict[str, Any]]] = {}

    def write(self, split: str, batches: Iterable[pa.RecordBatch]) -> None:
        shards = self._shards[split] = []
        for batch in _merged(each.select(self._columns) for each in batches):
            path = self._folder / f"{split}-{len(shards):05}.arrow"
            with pa.ipc.new_file(str(path), batch.schema) as file:
                file.write_batch(batch)
            self.fingerprint.add(split, batch)
            # With its checksum in its name, no shard is ever overwritten by different bytes.
            crc32 = zlib.crc32(path.read_bytes())
            path = path.rename(path.with_stem(f"{path.stem}-{crc32:08x}"))
            shards.append({"file": path.name, "crc32": crc32})

    def publish(self, out: Location, description: dict[str, Any]) -> None:
        check_replaceable(out)
        folder = out / f"shards-{self.fingerprint}"
        (folder / VOCABULARY).write_json(self._vocabulary.to_json())
        listed = [shard["file"] for shards in self._shards.values() for shard in shards]
        for name in listed:
            (folder / name).write_bytes((self._folder / name).read_bytes())
        (out / MANIFEST).write_json(
            {
                "format": FORMAT,
                "format_version": FORMAT_VERSION,
                "fingerprint": str(self.fingerprint),
                "shards": self._shards,
                "vocabulary_crc32": checksum(self._vocabulary),
                **description,
            }
        )
        for child in out.children():
            if child != folder and _SHARD_FOLDER.fullmatch(child.name):
                child.remove()
        # Other labels make other shards under the same fingerprint.
        for child in folder.children():
            if child.name.endswith(".arrow") and child.name not in listed:
                child.remove()


def _merged(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size >= SHARD_BYTES:
            yield pa.concat_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)
