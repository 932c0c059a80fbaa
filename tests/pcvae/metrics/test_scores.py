import json

import numpy as np
import pytest

from data_prep.errors import DataError
from pcvae.metrics.bleu import corpus_bleu
from pcvae.metrics.samples import precision_recall
from pcvae.metrics.scores import score_replies
from pcvae.metrics.spread import standard_errors


def test_every_score_of_a_small_case():
    replies = ["The cat is on a mat", "I don't know."]
    references = [["the cat sat on the mat"], ["Tomorrow", "At noon"]]
    scores = score_replies(replies, references)
    assert "tok:13a" in scores.pop("bleu_signature")
    del scores["meteor_wordnet"]
    assert scores == pytest.approx(
        {
            "bleu": corpus_bleu(replies, references),
            "distinct_1": 1,
            "distinct_2": 1,
            "meteor": 4 / 6 * (1 - 0.5) / 2,  # NLTK pairs "the" with the last one: four chunks
            "dull_rate": 0.5,
            "legacy_bleu_1": 0.844444 / 2,
            "legacy_bleu_4": 0.342454 / 2,
            "unique_trigrams": 7,
            "conditional_bigram_entropy": 0,
            "replies": 2,
            "mean_length": 5.5,
        },
        abs=1e-6,
    )


@pytest.mark.parametrize("reply", ["", " ", "yes", "?", "你好"])
@pytest.mark.parametrize("reference", ["", "yes"])
def test_empty_and_one_word_texts_give_plain_finite_numbers(reply, reference):
    scores = score_replies([reply], [[reference]], {"yes": np.ones(2, dtype=np.float32)})
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert scores["bleu"] == scores["distinct_2"] == scores["legacy_bleu_4"] == 0
    assert scores["embedding_average"] == pytest.approx(float(reply == reference == "yes"))


@pytest.mark.parametrize("metric", [score_replies, corpus_bleu, standard_errors, precision_recall])
@pytest.mark.parametrize(
    ("replies", "references", "message"),
    [
        ([], [], "no replies"),
        (["a", "b"], [["a"]], r"replies \(2\) and of reference lists \(1\) differ"),
        (["a", "b"], [["a"], []], r"references\[1\] must be a list"),
        (["a"], ["a sentence"], r"references\[0\] must be a list"),
        ("a", [["a"]], "one string"),
    ],
)
def test_misshapen_input_is_refused(metric, replies, references, message):
    with pytest.raises(DataError, match=message):
        metric(replies, references)
