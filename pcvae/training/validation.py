"""Scoring a fixed sample, with the work shared among the workers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pcvae.decoding.generate import generate
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.likelihood import Fit, fit
from pcvae.metrics.bleu import corpus_bleu
from pcvae.models.dialogue import DialogueModel
from pcvae.training.score import validation_score
from pcvae.workers import Workers

T = TypeVar("T")

_CHUNK = 128
_EXAMPLES_A_CODEWORD = 3


def validate(model: DialogueModel, examples: Examples, workers: Workers) -> dict[str, Any]:
    settings = model.settings
    sample = fixed_sample(len(examples), settings.validation_size)

    def measure(numbers: Sequence[int]) -> tuple[Fit, list[str]]:
        contexts = [examples.context(number) for number in numbers]
        ranked = generate(model, examples.vocabulary, contexts, settings.decoding(), seed=0)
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
