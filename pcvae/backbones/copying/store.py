"""A split's features, computed once and kept as Arrow in the cache. Imports no torch."""

import hashlib
import json
import random
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from data_prep.dataset import PreparedData, Split
from data_prep.parallel import process_map
from pcvae.backbones.copying.features import Pass, read_examples
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.cache import cached_columns, is_cached
from pcvae.settings.fields import Settings

_KIND = "features"
_CHUNK = 4096  # examples in a file, and then the rest of a dialogue
_SETTINGS = {
    *("context_turns", "context_tokens", "turn_tokens", "fact_tokens", "named_rows_first"),
    *("whole_turns", "whole_values", "field_states", "end_cut_replies", "named_plans"),
}


class Store:
    def __init__(
        self, data: PreparedData, name: str, vocabulary: CopyVocabulary, settings: Settings
    ) -> None:
        self._split = data.split(name)
        self._compute = partial(_chunk, vocabulary, settings)
        words = hashlib.sha256(json.dumps(vocabulary.to_json()).encode()).hexdigest()
        self._key = [data.key, name, words, settings.model_dump(include=_SETTINGS)]
        self._chunks: list[list[tuple[np.ndarray, memoryview]]] = []

    def is_cached(self) -> bool:
        return all(is_cached(_KIND, key) for key, *_ in self._parts())

    def open(self, processes: int) -> None:
        # In an order of its own, so that workers on one machine share the work.
        missing = [part for part in self._parts() if not is_cached(_KIND, part[0])]
        random.Random().shuffle(missing)
        parts = ((key, shard.take(rows), None) for key, shard, rows in missing)
        for _ in process_map(processes)(partial(_store, self._compute), parts):
            pass
        seats = []
        for number, batch in enumerate(map(self._compute, self._parts())):
            columns = map(batch.column, Pass._fields)
            self._chunks.append([(c.values.to_numpy(), c.offsets.to_numpy().data) for c in columns])
            own = batch["seats"].values.to_numpy().reshape(-1, 2)
            seats.append(np.column_stack([np.full(len(own), number, np.int32), own]))
        self._seats = np.concatenate(seats)

    def take(self, numbers: list[int]) -> tuple[list[Pass], np.ndarray]:
        """As `read_examples` would give them, but for other prompts in the passes."""
        found: dict[tuple[int, int], int] = {}
        seats = self._seats[numbers]
        seats[:, 1] = [found.setdefault((n, row), len(found)) for n, row in seats[:, :2].tolist()]
        passes = [
            Pass(*[values[starts[row] : starts[row + 1]] for values, starts in self._chunks[chunk]])
            for chunk, row in found
        ]
        return passes, seats[:, 1:]

    def _parts(self) -> Iterator[tuple[list[Any], pa.RecordBatch, np.ndarray]]:
        for number, shard in enumerate(self._split.batches):
            firsts = shard["replies"].offsets.to_numpy()
            rows = np.flatnonzero(np.diff(firsts))
            for part in np.split(rows, np.flatnonzero(np.diff(firsts[rows] // _CHUNK)) + 1):
                if len(part):
                    yield [*self._key, number, int(part[0])], shard, part


def _store(compute: Any, part: Any) -> None:
    compute(part)


def _chunk(
    vocabulary: CopyVocabulary,
    settings: Settings,
    part: tuple[list[Any], pa.RecordBatch, np.ndarray | None],
) -> pa.RecordBatch:
    """A row for each pass. The first also has every example's seat."""
    key, shard, rows = part

    def columns() -> dict[str, pa.Array]:
        split = Split("", [shard if rows is None else shard.take(rows)])
        passes, seats, _ = read_examples(split, range(len(split)), vocabulary, settings)
        found = dict(zip(Pass._fields, map(pa.array, zip(*passes, strict=True)), strict=True))
        return found | {"seats": pa.array([seats.ravel(), *[None] * (len(passes) - 1)])}

    return cached_columns(_KIND, key, columns)
