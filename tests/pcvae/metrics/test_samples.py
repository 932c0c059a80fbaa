import numpy as np
import pytest

from data_prep.errors import DataError
from pcvae.metrics.legacy_bleu import BLEU_3, legacy_bleu
from pcvae.metrics.samples import precision_recall

VECTORS = dict(zip("abcd", np.eye(4), strict=True))


def test_with_one_reference_precision_is_the_mean_sample_and_recall_the_best():
    best = legacy_bleu(["a", "b", "c"], [["a", "b", "c"]], BLEU_3)
    assert precision_recall([["a b c", "x y", ""]], [["A b c"]]) == pytest.approx(
        {
            "samples": 3,
            "legacy_bleu_3_precision": best / 3,
            "legacy_bleu_3_recall": best,
            "legacy_bleu_3_f1": best / 2,
        }
    )


def test_with_several_references_recall_is_their_coverage():
    scores = precision_recall([["a", "a"], ["a", "d"]], [["a", "b", "c", "d"], ["a"]], VECTORS)
    assert scores["embedding_average_precision"] == (1 + 1 / 2) / 2
    assert scores["embedding_average_recall"] == (1 / 4 + 1) / 2
    assert scores["legacy_bleu_3_f1"] == 0


def test_uneven_sample_counts_are_refused():
    with pytest.raises(DataError, match="from 1 to 2 samples"):
        precision_recall([["a"], ["a", "b"]], [["a"], ["b"]])
