"""Corpus BLEU, 0-100: sacrebleu's, with its 13a tokeniser, lower-cased."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from sacrebleu.metrics import BLEU

from pcvae.metrics.inputs import check_aligned


def corpus_bleu(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """`references[i]` holds the one or more references of `hypotheses[i]`."""
    return signed_bleu(hypotheses, references)[0]


def signed_bleu(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[float, str]:
    """Corpus BLEU, and the signature that says how to reproduce it."""
    check_aligned(hypotheses, references)
    metric = _new_metric()
    # sacrebleu takes one stream per reference position, with None where a reply has fewer.
    score = metric.corpus_score(list(hypotheses), list(zip_longest(*references)))
    return score.score, str(metric.get_signature())


def bleu_statistics(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """[replies, 10]: the two lengths, four match counts and four n-gram totals of each reply."""
    check_aligned(hypotheses, references)
    metric = _new_metric()
    scores = (
        metric.corpus_score([hypothesis], [[reference] for reference in group])
        for hypothesis, group in zip(hypotheses, references, strict=True)
    )
    return np.array([[s.sys_len, s.ref_len, *s.counts, *s.totals] for s in scores])


def bleu_from_statistics(summed: np.ndarray) -> float:
    """Corpus BLEU of the replies whose rows of `bleu_statistics` add up to `summed`."""
    length, reference_length, *counts = summed.tolist()
    return BLEU.compute_bleu(counts[:4], counts[4:], length, reference_length, "exp").score


def _new_metric() -> BLEU:
    # `force` only silences a warning about text that looks tokenised.
    return BLEU(lowercase=True, tokenize="13a", smooth_method="exp", force=True)
