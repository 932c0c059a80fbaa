"""How much replies agree, by n-gram F1."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse


def ngram_rows(replies: Sequence[Sequence[Hashable]], longest: int) -> sparse.csr_array:
    """A row of ones for each reply's n-grams of 1 to `longest` words. Each repeat of an n-gram
    has its own column, so the dot product of two rows counts their clipped matches."""
    columns: dict[Hashable, int] = {}
    indices: list[int] = []
    starts = [0]
    for reply in replies:
        grams: Counter[Hashable] = Counter()
        for n in range(1, longest + 1):
            grams.update(zip(*(reply[offset:] for offset in range(n)), strict=False))
        indices += [
            columns.setdefault((gram, k) if k else gram, len(columns))
            for gram, count in grams.items()
            for k in range(count)
        ]
        starts.append(len(indices))
    shape = (len(replies), max(1, len(columns)))
    return sparse.csr_array((np.ones(len(indices)), indices, starts), shape)


def agreement(replies: Sequence[Sequence[int]], weights: Sequence[float] = ()) -> list[float]:
    """Each reply's mean F1 against the others, over n-grams of up to four words. Given the chance
    of each reply as `weights`, it is the expected F1, and so counts the reply itself."""
    if len(replies) == 1 and not weights:
        return [1.0]
    rows = ngram_rows(replies, longest=4)
    sizes = np.diff(rows.indptr)
    scores = 2 * (rows @ rows.T).toarray() / (sizes[:, None] + sizes)
    if weights:
        return (scores @ weights).tolist()
    np.fill_diagonal(scores, 0)
    return (scores.sum(1) / (len(replies) - 1)).tolist()
