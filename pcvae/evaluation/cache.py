"""Work that depends only on the data, done once and kept in the user's cache."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from data_prep.cache import cache_path, locked
from data_prep.storage import Location
from pcvae import __version__
from pcvae.evaluation.protocol import digest
from pcvae.metrics.word_vectors import WordVectors


def cached(
    key: list[Any],
    compute: Callable[[], Any],
    encode: Callable[[Any], bytes] = lambda value: json.dumps(value).encode(),
    decode: Callable[[bytes], Any] = json.loads,
) -> Any:
    path = cache_path("evaluation", f"{key[0]}-{digest([__version__, *key])}")
    with locked(path):
        with suppress(OSError, ValueError, KeyError, SafetensorError):  # missing or damaged
            return decode(path.read_bytes())
        value = compute()
        Location(path).write_bytes(encode(value))
        return value


def cached_vectors(key: list[Any], compute: Callable[[], WordVectors]) -> WordVectors:
    return cached(key, compute, _vectors_to_bytes, _vectors_from_bytes)


def _vectors_to_bytes(vectors: WordVectors) -> bytes:
    names = np.frombuffer(json.dumps([vectors.source, *vectors]).encode(), np.uint8)
    return save({"names": names, "table": np.stack(list(vectors.values()))})


def _vectors_from_bytes(content: bytes) -> WordVectors:
    stored = load(content)
    source, *words = json.loads(stored["names"].tobytes())
    return WordVectors(dict(zip(words, stored["table"], strict=True)), source)
