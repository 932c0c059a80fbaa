"""Scoring a fixed sample, with the work shared among the workers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from data_prep.tokenizer import tokenize
from pcvae.decoding.consensus import ngram_rows
from pcvae.decoding.generate import generate
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.likelihood import Fit, fit
from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.diversity import distinct
from pcvae.models.dialogue import DialogueModel
from pcvae.workers import Workers

T = TypeVar("T")

_CHUNK = 128
_SHUFFLES = 20
_EXAMPLES_A_CODEWORD = 3


def validate(model: DialogueModel, examples: Examples, workers: Workers) -> dict[str, Any]:
    settings = model.settings
    sample = fixed_sample(len(examples), settings.validation_size)

    def measure(numbers: Sequence[int]) -> tuple[Fit, list[str]]:
        contexts = [examples.split.context(number) for number in numbers]
        ranked = generate(model, contexts, settings.decoding(), seed=0)
        return fit(model, examples, numbers), [candidates[0].text for candidates in ranked]

    parts = _shared(measure, sample, workers)
    replies = [reply for _, texts in parts for reply in texts]
    references = [examples.split.references(number) for number in sample]
    return {
        **validation_score(replies, [texts[0] for texts in references]),
        "bleu": corpus_bleu(replies, references),
        "distinct_replies": len(set(replies)),
        "replies": len(replies),
        **Fit.join([part for part, _ in parts]).figures(),
    }


def validation_score(replies: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """relevance × √diversity, which names the best checkpoint and ranks a search's trials.

    Relevance is the F1 of words and word pairs against the true reply, less the same against
    other contexts' replies, in points of 100: one reply to everything earns 0, and so, on average,
    do random replies. Diversity is Distinct-2 as a share of the references' own, at most 1.
    """
    ours, theirs = ([tokenize(text) for text in texts] for texts in (replies, references))
    count = len(ours)
    rows = ngram_rows([*ours, *theirs], longest=2)
    sizes = np.diff(rows.indptr)

    def mean_f1(shift: int) -> float:
        others = count + np.roll(np.arange(count), shift)
        matches = rows[:count].multiply(rows[others]).sum(1)
        return float(np.mean(2 * matches / np.maximum(sizes[:count] + sizes[others], 1)))

    shifts = {count * k // (_SHUFFLES + 1) for k in range(1, _SHUFFLES + 1)} - {0}
    chance = sum(map(mean_f1, sorted(shifts))) / max(1, len(shifts))
    relevance = round(100 * (mean_f1(0) - chance), 9) + 0.0  # so that equal scores tie exactly
    distinct_2 = distinct(ours, 2)
    diversity = min(1.0, distinct_2 / (distinct(theirs, 2) or 1.0))
    return {
        "score": relevance * diversity**0.5,
        "relevance": relevance,
        "diversity": diversity,
        "distinct_2": distinct_2,
    }


def codeword_examples(
    model: DialogueModel, examples: Examples, workers: Workers
) -> list[dict[str, list[str]]]:
    """For each codebook, a few training replies by code, for the chat to show."""
    sample = fixed_sample(len(examples), 4 * model.settings.validation_size)
    codes = Fit.join(_shared(lambda part: fit(model, examples, part), sample, workers)).codes
    assert codes is not None
    books: list[dict[str, list[str]]] = [{} for _ in model.latent.code_sizes]
    for number, row in zip(sample, codes.tolist(), strict=True):
        text = examples.split.references(number)[0]
        for book, code in zip(books, row, strict=True):
            kept = book.setdefault(str(code), [])
            if len(kept) < _EXAMPLES_A_CODEWORD and text not in kept:
                kept.append(text)
    return books


def _shared(work: Callable[[Sequence[int]], T], sample: list[int], workers: Workers) -> list[T]:
    """Whole chunks go to one worker each, so no result depends on how many workers there are."""
    chunks = [sample[start : start + _CHUNK] for start in range(0, len(sample), _CHUNK)]
    done = workers.share([work(chunk) for chunk in chunks[workers.rank :: workers.size]])
    return [done[index % workers.size][index // workers.size] for index in range(len(chunks))]
