"""A default model reads its facts, on the logs of `tests/lettings.py`."""

import json
import random

import pytest

import pcvae
from tests.lettings import MOVING_OUT, QUESTIONS, answer, flat

FLAT = flat(random.Random(1)) | {"flat": "Z9021", "visit": "2027-01-05"}
LONG_NAME = "Mary Ann van der Berg"


@pytest.fixture(scope="module")
def model(lettings_run):
    return pcvae.load(lettings_run)


def ask(subject, facts=FLAT, caller=""):
    return QUESTIONS[subject][0].format(flat=facts["flat"], caller=caller)


def user(text):
    return {"role": "user", "content": text}


def tool(facts):
    return {"role": "tool", "content": json.dumps(facts)}


@pytest.mark.parametrize(
    ("subject", "change"),
    [
        ("lift", {"has_lift": True}),
        ("lift", {"has_lift": False}),
        ("pets", {"pets_allowed": True}),
        ("pets", {"pets_allowed": False}),
        ("repair", {"visit": None}),
        ("repair", {"visit": ""}),
        ("repair", {"visit": "2027-03-09"}),
        ("repair", {"visit": "2027-11-23", "engineer": LONG_NAME}),
        ("repair", {"visit": "2027-11-23", "engineer": "Bo"}),
        ("balance", {"balance": -1250}),
        ("balance", {"balance": 1250}),
        ("status", {"status": "Under Offer"}),
    ],
)
def test_the_deciding_field_is_read_whatever_the_others_are(model, subject, change):
    rng, answered = random.Random(2), 0
    for facts in (flat(rng) | change for _ in range(10)):
        shown = [each.reply for each in model.suggest(ask(subject, facts), facts=facts)]
        assert shown in ([answer(subject, facts)], [])
        answered += bool(shown)
    assert answered >= 8  # a rare pair of states may leave a fresh model unsure


def test_a_field_is_not_called_blank_when_there_are_no_facts(model):
    assert not model.check(ask("repair"), "There is no visit in the diary yet.").passed


def test_a_customers_own_long_name_is_copied_whole(model):
    assert model.reply(ask("callback", caller=LONG_NAME)) == answer("callback", FLAT, LONG_NAME)


def test_a_rare_long_answer_comes_back_whole_with_its_list(model):
    assert model.reply(ask("leaving")) == MOVING_OUT


def test_facts_give_the_same_answer_however_they_come(model):
    question, prompt = user(ask("repair")), {"role": "system", "content": "Be brief. " * 900}
    ways = [
        model.suggest([question, tool(FLAT)]),
        model.suggest([question], facts=FLAT),
        model.suggest([tool(FLAT), question]),
        model.suggest([question, tool([FLAT])]),
        model.suggest([prompt, question], facts=FLAT),
    ]
    assert ways[0][0].reply == answer("repair", FLAT)
    assert all(each == ways[0] for each in ways)


def test_facts_that_were_already_told_are_not_told_again(model):
    turns = [ask("repair"), answer("repair", FLAT), "Thanks!"]
    assert model.reply(turns, facts=FLAT) == "You're welcome."


@pytest.mark.parametrize("place", [0, 250, 500])
def test_the_named_row_is_found_among_any_number(model, place):
    rng = random.Random(3)
    rows = [flat(rng) for _ in range(500)]
    assert not model.suggest(ask("repair"), facts=rows)
    rows.insert(place, FLAT)
    assert model.reply(ask("repair"), facts=rows) == answer("repair", FLAT)


@pytest.mark.parametrize(("spelling", "passes"), [("No", False), ("N", False), ("yes", True)])
def test_the_checks_read_a_flag_however_it_is_spelt(model, spelling, passes):
    verdict = model.check(ask("lift"), "Flat Z9021 has a lift.", FLAT | {"has_lift": spelling})
    assert verdict.passed == passes


def test_a_field_that_is_set_is_not_called_blank(model):
    verdict = model.check(ask("repair"), "There is no visit in the diary yet.", FLAT)
    assert verdict.reasons == ['The logs do not say this when the field "visit" has such a value.']
