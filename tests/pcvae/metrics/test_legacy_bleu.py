import math
import random

import pytest
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from pcvae.metrics.legacy_bleu import BLEU_1, BLEU_3, BLEU_4, legacy_bleu

CAT = "the cat sat on the mat"


@pytest.mark.parametrize(
    ("reference", "hypothesis", "bleu_1", "bleu_4"),
    [
        (CAT, "a dog ran to the park", 0.532382, 0.276462),
        (CAT, "the cat is on a mat", 0.844444, 0.342454),
        (CAT, CAT, 1.333333, 1.116747),
        ("yes .", "yes", 0, 0),
        (CAT, "", 0, 0),
        (CAT, "nothing shared", 0, 0),
        ("", CAT, 0, 0),
    ],
)
def test_values_of_nltk_3_4_5(reference, hypothesis, bleu_1, bleu_4):
    scores = [legacy_bleu(hypothesis.split(), [reference.split()], w) for w in (BLEU_1, BLEU_4)]
    assert scores == pytest.approx([bleu_1, bleu_4], abs=5e-7)


def old_method7(precisions, references, hypothesis, hyp_len):
    filled = [p or 1 / (i + 5 / math.log(hyp_len)) for i, p in enumerate(precisions)]
    return SmoothingFunction().method5(filled, references, hypothesis, hyp_len)


@pytest.mark.parametrize("weights", [BLEU_1, BLEU_3, BLEU_4])
def test_clipping_brevity_and_averaging_match_nltk_with_several_references(weights):
    rng = random.Random(0)
    for _ in range(100):
        hypothesis, *references = (
            rng.choices("abc", k=rng.randint(2, 12)) for _ in range(rng.randint(2, 4))
        )
        expected = sentence_bleu(references, hypothesis, weights, old_method7)
        assert legacy_bleu(hypothesis, references, weights) == pytest.approx(expected)
