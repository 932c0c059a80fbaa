"""Generate replies to a split's contexts, and score them."""

from collections.abc import Mapping
from typing import Any

from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from pcvae.decoding.generate import generate
from pcvae.inputs.examples import Examples
from pcvae.inputs.order import fixed_sample
from pcvae.likelihood import fit
from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.scores import score_replies
from pcvae.responder import Responder
from pcvae.settings.fields import Decoding
from pcvae.settings.resolve import changed

# One greedy reply at the prior's mean z, so that only the codes differ between the two BLEUs.
_CODES_ALONE = {"strategy": "greedy", "candidates": 1, "code_temperature": 1.0, "z_scale": 0.0}


def evaluate(
    responder: Responder,
    data: PreparedData,
    split: str = "test",
    limit: int | None = None,
    seed: int = 0,
    changes: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    model, vocabulary = responder.model, responder.vocabulary
    decoding = changed(responder.settings.decoding(), changes or {})
    examples = Examples(data, split, vocabulary, responder.settings)
    numbers = fixed_sample(len(examples), limit)
    if not numbers:
        raise DataError(f"The {split} split of {data.location} is empty. Choose another --split.")
    contexts = [examples.context(number) for number in numbers]
    references = [examples.split.references(number) for number in numbers]

    def replies(decoding: Decoding, pinned: list[list[int]] | None = None) -> list[str]:
        ranked = generate(model, vocabulary, contexts, decoding, seed, pinned)
        return [candidates[0].text for candidates in ranked]

    known = fit(model, examples, numbers)
    codes: dict[str, Any] = {
        "codewords_used": [],
        "oracle_code_bleu": None,
        "sampled_code_bleu": None,
    }
    if known.codes is not None:
        plain = changed(decoding, _CODES_ALONE)
        codes["oracle_code_bleu"] = corpus_bleu(replies(plain, known.codes.tolist()), references)
        codes["sampled_code_bleu"] = corpus_bleu(replies(plain), references)
    return {
        "model": responder.settings.model,
        "step": responder.step,
        "split": split,
        "decoding": decoding.model_dump(),
        **score_replies(replies(decoding), references),
        **codes,
        **known.figures(),
    }
