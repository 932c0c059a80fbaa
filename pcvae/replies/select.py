"""Choosing among candidates: how much they agree, and of those that pass, a few that differ and
cover what is likely to be wanted."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from pcvae.metrics.rouge import weighted_rouge
from pcvae.replies.candidate import Candidate
from pcvae.settings.fields import Decoding
from pcvae.text.tokens import folded, split

_ALIKE = 0.6  # the weighted ROUGE above which two replies say the same
_SAME_PLAN = 0.3  # what a plan's second wording is worth beside a new plan


def shown(
    checked: Iterable[Candidate], decoding: Decoding, most: int | None = None
) -> list[Candidate]:
    """Those that may be shown, the best first. If there is none, the fallback alone."""
    good: list[Candidate] = []
    others: list[Candidate] = []
    for each in checked:
        flaws = each.reasons if decoding.abstain else decoding.prefer_supported and each.unsupported
        (others if flaws or each.is_barred else good).append(each)
        if len(good) == most:
            break
    if not decoding.abstain:
        good = [*good, *(each for each in others if not each.is_barred)][:most]
    return good or [_fallback(others[0], decoding.fallback)]


def _fallback(best: Candidate, text: str) -> Candidate:
    """It keeps the withheld reply's confidence and reasons, and nothing that it said."""
    silent = Candidate(text, best.codes, best.code_probabilities, abstained=True)
    return replace(silent, confidence=best.confidence, reasons=best.reasons)


def suggested(
    checked: Iterable[Candidate], decoding: Decoding, count: int, alternatives: float = 0.0
) -> list[Candidate]:
    """All but the first need the confidence `alternatives`, unless the user has set their own."""
    ranked = shown(checked, decoding)
    least = alternatives if decoding.abstain and decoding.min_confidence is None else 0.0
    return ranked if ranked[0].abstained else pick(ranked, count, decoding.prefer_supported, least)


def pick(
    candidates: Sequence[Candidate], count: int, prefer_supported: bool, least: float = 0.0
) -> list[Candidate]:
    """The winner, then each time the reply that most raises the expected overlap of the best one
    with a candidate. Fewer than `count` if the candidates have no more different texts."""
    tokens = [list(map(folded, split(each.text))) for each in candidates]
    overlaps = np.array([[1.0 if a == b else weighted_rouge(a, b) for b in tokens] for a in tokens])
    weights = np.array([each.weight for each in candidates])
    sure = [n for n, each in enumerate(candidates) if (each.confidence or 0) >= least]
    chosen = [0]

    def of_its_plan(number: int) -> list[int]:
        own = candidates[number]
        return [
            n for n in chosen if own.probability is not None and candidates[n].codes == own.codes
        ]

    def merit(number: int) -> tuple[bool, bool, float]:
        gain = (overlaps[number] - overlaps[chosen].max(0)).clip(0) @ weights
        is_fit = not (prefer_supported and candidates[number].unsupported)
        is_new = overlaps[number, chosen].max() < _ALIKE
        return is_fit, is_new, gain * (_SAME_PLAN if of_its_plan(number) else 1)

    def probability(number: int) -> float:
        if (of_plan := candidates[number].probability) is None:
            return weights[overlaps[chosen].argmax(0) == chosen.index(number)].sum()
        return of_plan * (weights[number] / weights[of_its_plan(number)].sum().clip(1e-300))

    while len(chosen) < count:
        others = [n for n in sure if all(tokens[n] != tokens[c] for c in chosen)]
        if not others:
            break
        chosen.append(max(others, key=merit))
    return [replace(candidates[n], probability=float(probability(n))) for n in chosen]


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
