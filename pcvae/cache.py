"""Work that depends only on the data, done once on a machine and then mapped into memory. Workers
and trials that want the same entry wait for the first of them."""

import hashlib
import json
import os
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

import data_prep
from data_prep.cache import cache_path, locked
from data_prep.errors import StorageError
from data_prep.storage import Location

_KEPT_SECONDS = 14 * 24 * 3600  # since its last use


def cached(kind: str, key: Any, compute: Callable[[], bytes]) -> pa.Buffer:
    """Without a cache that can be written, the work is only not kept."""
    path = _path(kind, key)
    with ExitStack() as stack:
        with suppress(OSError, StorageError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)  # it holds words of the logs
            stack.enter_context(locked(path))
        if (found := _mapped(path)) is not None:
            return found
        content = compute()
        with suppress(OSError, StorageError):
            _prune(path.parent)
            Location(path).write_bytes(content + _checksum(content))
        return _mapped(path) or pa.py_buffer(content)


def cached_json(kind: str, key: Any, compute: Callable[[], Any]) -> Any:
    return json.loads(bytes(cached(kind, key, lambda: json.dumps(compute()).encode())))


def cached_columns(
    kind: str, key: Any, compute: Callable[[], Mapping[str, pa.Array]]
) -> pa.RecordBatch:
    def written() -> bytes:
        batch, sink = pa.record_batch(dict(compute())), pa.BufferOutputStream()
        with pa.ipc.new_file(sink, batch.schema) as writer:
            writer.write(batch)
        return sink.getvalue().to_pybytes()

    return pa.ipc.open_file(cached(kind, key, written)).get_batch(0)


def is_cached(kind: str, key: Any) -> bool:
    return os.path.exists(_path(kind, key))


def _path(kind: str, key: Any) -> Path:
    name = hashlib.sha256(json.dumps([_code(), key], sort_keys=True).encode()).hexdigest()
    return cache_path(kind, name[:24])


@cache
def _code() -> int:
    """No entry outlives a change to the code that made it."""
    folders = Path(__file__).parent, Path(data_prep.__file__).parent
    return zlib.crc32(
        b"".join(f.read_bytes() for top in folders for f in sorted(top.rglob("*.py")))
    )


def _checksum(content: bytes | pa.Buffer) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _mapped(path: Path) -> pa.Buffer | None:
    """None if it is missing or damaged."""
    with suppress(OSError), pa.memory_map(str(path)) as file:
        whole = file.read_buffer()
        if _checksum(whole[:-4]) == bytes(whole[-4:]):
            with suppress(OSError):
                os.utime(path)
            return whole[:-4]
    return None


def _prune(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                path.unlink()
