"""New data with a sample of earlier data among its training examples, so that a model which goes
on to learn it does not forget."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from data_prep.dataset import PreparedData, Split

_MOST_EARLIER = 10  # examples for each new one, which a short training has no time to pass
_MOST_REPEATS = 100


class Replayed(PreparedData):
    """About `share` of the training examples are earlier ones. None of those is outdated."""

    def __init__(
        self,
        new: PreparedData,
        earlier: Sequence[PreparedData],
        share: float,
        is_outdated: Callable[[str], bool],
    ) -> None:
        super().__init__(new.location)
        train, splits = new.split("train"), [each.split("train") for each in earlier]
        wanted = max(5000, _MOST_EARLIER * len(train))
        step = max(1, round(sum(map(len, splits)) / wanted))
        old = [part for each in splits for part in _sample(each, step, is_outdated)]
        odds = sum(len(part["replies"].values) for part in old) / len(train) * (1 - share) / share
        repeats = [min(max(1, round(n)), _MOST_REPEATS) for n in (odds, 1 / (odds or 1))]
        batches = [*train.batches * repeats[0], *old * repeats[1]]
        self._splits["train"] = Split("train", batches, has_ids=False)
        content = hashlib.sha256(f"{new.key} {repeats}".encode())
        for part in old:
            content.update(part.serialize())
        self.key = content.hexdigest()


def _sample(
    split: Split, step: int, is_outdated: Callable[[str], bool]
) -> Iterator[pa.RecordBatch]:
    for batch in split.batches:
        rows = batch.take(np.arange(0, len(batch), step))
        kept = [
            [at for at in replies.as_py() if not is_outdated(texts[at].as_py())]
            for replies, texts in zip(rows["replies"], rows["texts"], strict=True)
        ]
        column = rows.schema.get_field_index("replies")
        yield rows.set_column(column, "replies", pa.array(kept, rows["replies"].type))
