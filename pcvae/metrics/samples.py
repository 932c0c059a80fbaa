"""Precision and recall of several sampled replies per context (Zhao et al. 2017)."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from data_prep.errors import DataError
from data_prep.tokenizer import tokenize
from pcvae.metrics.embedding import MEASURES, Vectors, similarities
from pcvae.metrics.inputs import check_aligned, check_groups
from pcvae.metrics.legacy_bleu import BLEU_3, legacy_bleu


def precision_recall(
    samples: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    vectors: Vectors | None = None,
) -> dict[str, float]:
    """Score N replies to each context against its one or more references.

    Precision is the mean over samples of the best reference's score, and recall the mean over
    references of the best sample's. Both are then averaged over contexts.
    """
    check_aligned(samples, references)
    check_groups(samples, "samples")
    counts = sorted({len(group) for group in samples})
    if len(counts) > 1:
        raise DataError(
            f"The contexts have from {counts[0]} to {counts[-1]} samples. Recall grows with "
            "that number, so draw the same number for each."
        )
    split = cache(tokenize)

    def compare(sample: str, reference: str) -> list[float]:
        reply, target = split(sample), split(reference)
        bleu = legacy_bleu(reply, [target], BLEU_3)
        return [bleu] if vectors is None else [bleu, *similarities(reply, target, vectors)]

    precisions, recalls = [], []
    for drawn, group in zip(samples, references, strict=True):
        # [samples, references, measures]
        table = np.array([[compare(sample, reference) for reference in group] for sample in drawn])
        precisions.append(table.max(axis=1).mean(axis=0))
        recalls.append(table.max(axis=0).mean(axis=0))

    names = ["legacy_bleu_3"] if vectors is None else ["legacy_bleu_3", *MEASURES]
    means = np.mean([precisions, recalls], axis=1).T.tolist()  # [measures, 2]
    scores: dict[str, float] = {"samples": counts[0]}
    for name, (precision, recall) in zip(names, means, strict=True):
        scores[f"{name}_precision"] = precision
        scores[f"{name}_recall"] = recall
        # A cosine can be negative, and a harmonic mean then means nothing.
        positive = min(precision, recall) > 0
        scores[f"{name}_f1"] = 2 * precision * recall / (precision + recall) if positive else 0.0
    return scores
