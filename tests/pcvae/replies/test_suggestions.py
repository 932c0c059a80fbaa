import pytest

from pcvae.replies.candidate import Candidate, Suggestion
from pcvae.replies.select import pick


def candidates(*rows):
    """Each row is a text, its plan, the plan's probability and the wording's."""
    return [
        Candidate(text, (plan,), (), 0, ["9"] * ("9" in text), str(plan), of_plan, weight=weight)
        for text, plan, of_plan, weight in rows
    ]


def test_a_new_plan_beats_a_likelier_second_wording_unless_it_is_far_less_likely():
    bye = [("Have a good day.", 0, 0.8, 0.6), ("Goodbye now!", 0, 0.8, 0.2)]
    _, second = pick(candidates(*bye, ("Anything else?", 1, 0.1, 0.1)), 2, True)
    assert Suggestion.all_of([second])[0][:3] == ("Anything else?", "1", 0.1)
    first, second = pick(candidates(*bye, ("Which city?", 1, 0.01, 0.01)), 2, True)
    assert second.text == "Goodbye now!"
    assert (first.probability, second.probability) == pytest.approx((0.6, 0.2))


def test_a_repeat_is_never_offered_and_an_invented_value_comes_last():
    rows = [
        ("Yes.", 0, 0.5, 0.5),
        ("yes.", 1, 0.3, 0.3),
        ("At 9", 2, 0.15, 0.15),
        ("No", 3, 0.05, 0.05),
    ]
    assert [each.text for each in pick(candidates(*rows), 4, True)] == ["Yes.", "No", "At 9"]
    assert [each.text for each in pick(candidates(*rows), 2, False)] == ["Yes.", "At 9"]
