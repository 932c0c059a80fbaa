"""Pretrained word vectors in GloVe's text format."""

import os
from collections.abc import Iterable

import numpy as np


def read_word_vectors(
    source: str | os.PathLike[str], words: Iterable[str]
) -> dict[str, np.ndarray]:
    wanted = set(words)
    with open(source, encoding="utf-8") as file:
        rows = (line.rstrip().split(" ") for line in file)
        return {row[0]: np.array(row[1:], np.float32) for row in rows if row[0] in wanted}
