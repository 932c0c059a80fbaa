"""Scoring a fixed sample, with the work shared among the workers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from data_prep.tokenizer import tokenize
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.diversity import distinct
from pcvae.metrics.rouge import best_rouge
from pcvae.models.dialogue import DialogueModel
from pcvae.models.likelihood import Likelihood, likelihood
from pcvae.replies.candidate import Candidate
from pcvae.replies.propose import generate
from pcvae.replies.select import ngram_rows, suggested
from pcvae.replies.verify import Judge, Verifier
from pcvae.text.tokens import spaced
from pcvae.workers import Workers

T = TypeVar("T")

_CHUNK = 128
_SHUFFLES = 20
_UNCHECKED = Verifier()


class Validation(NamedTuple):
    figures: dict[str, Any]
    verifier: Verifier  # with the threshold that suits this model and data


def validate(
    model: DialogueModel, examples: Examples, workers: Workers, verifier: Verifier = _UNCHECKED
) -> Validation:
    """Nothing is withheld from the scores, so that silence cannot raise them."""
    settings = model.settings
    sample = fixed_sample(len(examples), settings.validation_size)
    decoding = settings.decoding().model_copy(update={"abstain": False})

    def measure(numbers: Sequence[int]) -> tuple[Likelihood, list[tuple[list[Candidate], float]]]:
        contexts, found = list(map(examples.split.context, numbers)), []
        for context, proposed in zip(contexts, generate(model, contexts, decoding, 0), strict=True):
            checked = list(Judge(verifier, context, decoding).checked(proposed))
            surest = max(each.confidence or 0 for each in checked)
            found.append((suggested(checked, decoding, 3), surest))
        return likelihood(model, examples, numbers), found

    parts = [part for own in in_chunks(partial(_halving, measure), sample, workers) for part in own]
    threes, surest = zip(*(pair for _, pairs in parts for pair in pairs), strict=True)
    suggestions = [[each.text for each in three] for three in threes]
    replies = [three[0] for three in suggestions]
    references = [examples.split.references(number) for number in sample]
    as_words = spaced if settings.attention else str  # as the model counts them
    figures = {
        **validation_score(map(as_words, replies), (as_words(true[0]) for true in references)),
        "bleu": corpus_bleu(replies, references),
        "rouge_at_3": best_rouge(suggestions, references),
        "distinct_replies": len(set(replies)),
        "replies": len(replies),
        **Likelihood.join([part for part, _ in parts]).figures(),
    }
    if verifier.confidence is not None and verifier.checks is not None:
        coverage, has_facts = verifier.checks.wording.coverage, settings.fact_tokens > 0
        confidence = verifier.confidence.for_logs(coverage, has_facts, surest)
        figures["answered"] = fmean(0 < each >= confidence.threshold for each in surest)
        verifier = replace(verifier, confidence=confidence)
    return Validation(figures, verifier)


def validation_score(replies: Iterable[str], references: Iterable[str]) -> dict[str, float]:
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


def _halving(work: Callable[[Sequence[int]], T], numbers: Sequence[int]) -> list[T]:
    """Long contexts may not fit where training's did, and the checkpoint is not yet saved."""
    try:
        return [work(numbers)]
    except torch.OutOfMemoryError:
        if len(numbers) == 1:
            raise
    half = len(numbers) // 2
    return _halving(work, numbers[:half]) + _halving(work, numbers[half:])


def in_chunks(work: Callable[[Sequence[int]], T], sample: list[int], workers: Workers) -> list[T]:
    """Whole chunks go to one worker each, so no result depends on how many workers there are."""
    chunks = [sample[start : start + _CHUNK] for start in range(0, len(sample), _CHUNK)]
    done = workers.share([work(chunk) for chunk in chunks[workers.rank :: workers.size]])
    return [done[index % workers.size][index // workers.size] for index in range(len(chunks))]
