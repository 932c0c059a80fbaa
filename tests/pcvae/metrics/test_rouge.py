import pytest

from pcvae.metrics.rouge import best_rouge, self_rouge, suggestion_scores, weighted_rouge


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("a b c d", "a b c d", 1),
        ("a b c d", "a b c e", 3 / 4 / 6 + 2 / 3 / 3 + 1 / 2 / 2),
        ("a a a", "a", 2 / 4 / 6),
        ("a", "a", 1 / 6),
        ("a", "b", 0),
        ("", "", 0),
    ],
)
def test_weighted_rouge(a, b, expected):
    assert weighted_rouge(a.split(), b.split()) == pytest.approx(expected)
    assert weighted_rouge(b.split(), a.split()) == pytest.approx(expected)


def test_the_best_suggestion_counts_against_any_reference():
    suggestions = [["no", "See you there"], ["no", "never"]]
    assert best_rouge(suggestions, [["bye", "see you there"], ["yes"]]) == pytest.approx(50)


def test_self_rouge_is_the_mean_over_pairs():
    assert self_rouge([["a b c", "a b c", "x y z"], ["alone"]]) == pytest.approx(100 / 3)
    assert self_rouge([["alone"]]) is None


def test_suggestions_differ_only_if_there_are_three_with_different_words():
    suggestions = [["Yes.", "No.", "Maybe."], ["Yes.", "yes!", "No."], ["Yes.", "No."]]
    assert suggestion_scores(suggestions, [["Yes."]] * 3)["suggestions_differ"] == 1 / 3
