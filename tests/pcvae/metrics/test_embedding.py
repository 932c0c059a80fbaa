import math

import numpy as np
import pytest

from pcvae.metrics.embedding import embedding_scores, similarities

VECTORS = {"a": np.array([1, 0]), "b": np.array([0, 2]), "c": np.array([-3, 4]), "0": np.zeros(2)}


def test_a_small_case_worked_out():
    average = 4 / math.sqrt(20)  # (-2, 4) against (0, 2)
    greedy = ((0 + 0.8) / 2 + 0.8) / 2
    extrema = 0.8  # (-3, 4) against (0, 2)
    scores = similarities(["a", "unknown", "c"], ["b"], VECTORS)
    assert scores == pytest.approx([average, greedy, extrema])


def test_opposite_words_score_below_zero():
    assert similarities(["a"], ["c"], VECTORS) == pytest.approx([-0.6] * 3)


@pytest.mark.parametrize("reply", [[], ["unknown"], ["0"]])
def test_a_reply_without_a_direction_scores_zero(reply):
    assert similarities(reply, ["a"], VECTORS) == [0, 0, 0]


def test_long_texts_score_like_short_ones():
    short = similarities(["a", "c"], ["b"], VECTORS)
    assert similarities(["a"] * 300 + ["c"] * 300, ["b"] * 300, VECTORS) == pytest.approx(short)


def test_the_best_reference_counts():
    scores = embedding_scores([["a"], []], [[["b"], ["a"]], [["a"]]], VECTORS)
    assert scores == {"embedding_average": 0.5, "embedding_greedy": 0.5, "embedding_extrema": 0.5}
