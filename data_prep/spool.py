"""Chunks wait on disk for the vocabulary, so that memory does not grow with the corpus."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from data_prep.chunks import Part
from data_prep.dialogue import SPLITS
from data_prep.limits import CONTEXT_TURNS
from data_prep.shards import OPTIONAL_COLUMNS, SCHEMA
from data_prep.vocabulary import UNK, Vocabulary

_SHOWN_FACTS = 200  # characters
_SCHEMA = pa.schema([*SCHEMA, *OPTIONAL_COLUMNS])


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: dict[str, list[Path]] = {split: [] for split in SPLITS}
        # Known once a split's rows have been taken:
        self.tokens: Counter[str] = Counter()
        self.unknown: Counter[str] = Counter()

    def add(self, split: str, part: Part) -> None:
        path = self._folder / f"part-{split}-{len(self._parts[split])}"
        self._parts[split].append(path)
        with pa.ipc.new_file(str(path), part.rows.schema) as file:
            file.write_batch(part.rows)
        path.with_suffix(".words").write_bytes("\n".join(part.words).encode())

    def in_training(self, split: str, column: str) -> np.ndarray:
        """For each key of a held-out split, in order: does the training split have it too?"""
        keys = np.concatenate([np.empty(0, np.uint64), *self._keys(split, column)])
        distinct, places = np.unique(keys, return_inverse=True)
        found = np.zeros(len(distinct), bool)
        if len(distinct):
            for training in self._keys("train", column):
                nearest = np.searchsorted(distinct, training).clip(max=len(distinct) - 1)
                found[nearest[distinct[nearest] == training]] = True
        return found[places]

    def rows(
        self, split: str, vocabulary: Vocabulary, drop: np.ndarray | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The split in the vocabulary's ids, without the examples that `drop` marks."""
        for path in self._parts[split]:
            rows = _read(path)
            columns = {name: rows[name] for name in _SCHEMA.names}
            words = path.with_suffix(".words").read_bytes().decode().split("\n")
            dialogues, replies = rows["tokens"], rows["replies"]
            ids = np.array(vocabulary.encode(words), np.int32)[dialogues.values.values.to_numpy()]
            self.tokens[split] += len(ids)
            self.unknown[split] += int((ids == UNK).sum())
            turns = pa.ListArray.from_arrays(dialogues.values.offsets, ids)
            columns["tokens"] = pa.ListArray.from_arrays(dialogues.offsets, turns)
            if drop is not None:
                keep, drop = ~drop[: len(replies.values)], drop[len(replies.values) :]
                offsets = np.r_[0, keep.cumsum()][replies.offsets.to_numpy()]
                columns["replies"] = pa.ListArray.from_arrays(offsets, replies.values.filter(keep))
            yield pa.RecordBatch.from_pydict(columns, _SCHEMA)

    def samples(self, count: int) -> list[dict[str, Any]]:
        """An example from each of the first training dialogues, to show how they were parsed."""
        rows = (row for path in self._parts["train"] for row in _read(path)[:count].to_pylist())
        samples = []
        for row in islice(rows, count):
            reply = row["replies"][:2][-1]
            turns = slice(max(0, reply - CONTEXT_TURNS), reply + 1)
            *context, text = row["texts"][turns]
            samples.append({"context": context, "reply": text, "speakers": row["speakers"][turns]})
            facts = zip(row["fact_positions"], row["facts"], strict=True)
            if known := [value for position, value in facts if position <= reply]:
                samples[-1]["facts"] = [value[:_SHOWN_FACTS] for value in known[-3:]]
        return samples

    def _keys(self, split: str, column: str) -> Iterator[np.ndarray]:
        for path in self._parts[split]:
            keys = _read(path)[column]
            yield (keys.values if pa.types.is_list(keys.type) else keys).to_numpy().copy()


def _read(path: Path) -> pa.RecordBatch:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).get_batch(0)
