"""Clusters of value-masked replies, which a codebook starts from, and the plans that they form.

A reply's place has two parts. One is its wording: the leading singular vectors of its tf-idf. The
other is its use: the directions among those that best predict the turns before and after it
(canonical correlation), once what holds for its whole dialogue, the topic, is taken away.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from data_prep.dataset import Split
from pcvae.plans.terms import BUCKETS, hashed, is_bad_news, masked, reply_terms, value_words

_MOST_REPLIES = 30_000
_MOSTLY = 0.9
_RANK = 200
_RIDGE = 0.3
_DUPLICATE = 0.6  # the cosine above which two clusters are one plan
_LEAST_SHARE = 0.002


class Clusters(NamedTuple):
    """A reply's place is its normalised tf-idf @ projection - offset, scaled to length 1."""

    idf: np.ndarray  # (BUCKETS,)
    projection: np.ndarray  # (BUCKETS, W)
    offset: np.ndarray  # (W,)
    centres: np.ndarray  # (at most E, W)
    plans: np.ndarray  # (at most E,) each centre's plan; the commonest is 0


def find_clusters(train: Split, count: int, size: int, seed: int, by_outcome: bool) -> Clusters:
    """`by_outcome` gives the last coordinate to the outcome: -1 for bad news, or else 1. The two
    kinds of reply are then further apart than any two of one kind."""
    replies, surroundings, dialogues, is_bad = _sample(train)
    with threadpool_limits(1):  # every worker must get the same bits
        idf, basis, own = _reduced(replies)
        around = _without_topic(_reduced(surroundings)[2], dialogues)
        mean = own.mean(0)
        own -= mean
        parts = _canonical(own, around)[:, : size // 4], np.eye(len(mean))[:, : size - size // 4]
        directions = np.hstack([p / (np.linalg.norm(own @ p, axis=1).mean() + 1e-9) for p in parts])
        directions = np.pad(directions, ((0, 0), (0, size - directions.shape[1])))
        directions[:, -1] *= not by_outcome
        points = normalize(own @ directions)
        if by_outcome:
            centres, sizes, plans = _by_outcome(points, is_bad, count, seed)
        else:
            centres, sizes = _k_means(points, count, seed)
            plans = _merged(centres)
        plans = np.argsort(-np.bincount(plans, sizes), kind="stable").argsort()[plans]
        return Clusters(idf, basis @ directions, mean @ directions, centres, plans)


def _by_outcome(
    points: np.ndarray, is_bad: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres, their sizes and their plans."""
    share = float(is_bad.mean())
    for_bad = min(count - (share < 1), math.ceil(count * share) + 1) if share else 0
    parts, first = [], 0
    for outcome, own, most in (1, ~is_bad, count - for_bad), (-1, is_bad, for_bad):
        if own.any() and most:
            centres, sizes = _k_means(points[own], most, seed)
            plans = first + _merged(centres)
            centres[:, -1], first = outcome, plans.max() + 1
            parts.append((centres, sizes, plans))
    centres, sizes, plans = map(np.concatenate, zip(*parts, strict=True))
    return centres, sizes, plans


def _sample(train: Split) -> tuple[list[list[int]], list[list[int]], np.ndarray, np.ndarray]:
    """The terms of replies and of what surrounds them, their dialogues, and which are bad news."""
    starts = [*train.dialogue_starts().tolist(), len(train)]
    replies, surroundings, dialogues = [], [], []
    uses: Counter[str] = Counter()
    copies: Counter[str] = Counter()
    for number in range(0, len(starts) - 1, -(-len(train) // _MOST_REPLIES)):
        turns, _, facts = dialogue = train.dialogue(starts[number])
        values = value_words(dialogue)
        words = {turn: masked(text) for turn, text in enumerate(turns)}
        for first, turn, _ in map(train.window, range(starts[number], starts[number + 1])):
            at = turn - first
            terms = [f"{n} {word}" for n in (-2, -1, 1) for word in words.get(at + n, [""])]
            terms += [f"rows {min(2, len(each.rows()))}" for each in facts if each.position == at]
            replies.append(turns[at])
            uses.update(words[at])
            copies.update(word for word in words[at] if word in values)
            surroundings.append(hashed(terms))
            dialogues.append(number)
    # A value in lower case, or at the start of a sentence, is known only by its source.
    copied = {word for word in copies if copies[word] >= _MOSTLY * uses[word]}
    return (
        [reply_terms(reply, copied) for reply in replies],
        surroundings,
        np.unique(dialogues, return_inverse=True)[1],
        np.array(list(map(is_bad_news, replies))),
    )


def _reduced(rows: list[list[int]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The idf, the leading singular vectors of the tf-idf, and the rows in those."""
    rows = [row or [1] for row in rows]
    columns = np.concatenate(rows)
    counts = np.bincount(columns, minlength=BUCKETS)
    idf = (1 + np.log((1 + len(rows)) / (1 + counts))) * (counts > len(rows) // 6000)
    shape = len(rows), BUCKETS
    matrix = sparse.csr_array((idf[columns], columns, np.cumsum([0, *map(len, rows)])), shape)
    used = np.flatnonzero(idf)
    matrix = normalize(matrix)[:, used]
    vectors = randomized_svd(matrix, min(_RANK, *matrix.shape), n_iter=3, random_state=0)[2].T
    basis = np.zeros((BUCKETS, vectors.shape[1]))
    basis[used] = vectors
    return idf, basis, matrix @ vectors


def _without_topic(rows: np.ndarray, dialogues: np.ndarray) -> np.ndarray:
    """Each row less the mean of its dialogue's others. A few others say little of the topic."""
    rows = rows - rows.mean(0)
    sums = np.zeros((dialogues.max() + 1, rows.shape[1]))
    np.add.at(sums, dialogues, rows)
    others = np.bincount(dialogues)[dialogues, None] - 1
    return rows - (sums[dialogues] - rows) / (others + 1)


def _canonical(own: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Directions among `own`, each scaled by how well it correlates with `around`."""

    def whitening(rows: np.ndarray) -> np.ndarray:
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        return axes / np.sqrt(variances.clip(0) + _RIDGE * variances.mean() + 1e-9)

    ours, theirs = whitening(own), whitening(around)
    axes, correlations, _ = np.linalg.svd((own @ ours).T @ (around @ theirs) / len(own))
    return ours @ axes[:, : len(correlations)] * correlations


def _k_means(points: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres and their sizes. A tiny cluster is given up."""
    count = min(count, len(np.unique(points.round(5) + 0.0, axis=0)))
    means = KMeans(count, n_init=2, max_iter=50, random_state=seed % 2**32)
    sizes = np.bincount(means.fit_predict(points), minlength=count)
    kept = sizes >= max(1, _LEAST_SHARE * len(points))
    return means.cluster_centers_[kept], sizes[kept]


def _merged(centres: np.ndarray) -> np.ndarray:
    """Duplicates, such as "have a nice day" and "have a good day", become one plan."""
    if len(centres) == 1:
        return np.zeros(1, int)
    directions = normalize(centres)
    distances = (1 - directions @ directions.T)[np.triu_indices(len(centres), 1)].clip(0)
    return fcluster(linkage(distances, "average"), 1 - _DUPLICATE, "distance") - 1
