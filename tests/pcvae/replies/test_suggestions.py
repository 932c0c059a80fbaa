import json

import pytest

from pcvae.replies.candidate import Candidate, Suggestion
from pcvae.replies.confidence import Confidence
from pcvae.replies.select import pick, suggested
from pcvae.settings.fields import Decoding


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


@pytest.mark.parametrize(
    ("changes", "count"), [({}, 2), ({"abstain": False}, 3), ({"min_confidence": 0.5}, 3)]
)
def test_an_alternative_must_be_surer_than_the_first_reply_need_be(changes, count):
    sureness = {"Which day?": 0.6, "It is booked.": 0.8, "Is your destination?": 0.65}
    checked = [Candidate(text, confidence=sure) for text, sure in sureness.items()]
    found = suggested(checked, Decoding(**{"abstain": True} | changes), 3, alternatives=0.7)
    assert [each.text for each in found] == list(sureness)[:count]


def test_only_free_text_with_facts_asks_more_of_alternatives_and_a_stored_run_does_not():
    learnt = Confidence.learn(["hello"], ["hello"])
    free = learnt.for_logs(0.3, True, [0.9])
    assert Confidence.from_bytes(free.to_bytes()).alternatives == 0.7
    assert learnt.for_logs(0.9, True, [0.9]).alternatives == 0
    assert learnt.for_logs(0.3, False, [0.9]).alternatives == 0
    stored = json.loads(free.to_bytes())
    del stored["alternatives"]
    assert Confidence.from_bytes(json.dumps(stored).encode()).alternatives == 0
