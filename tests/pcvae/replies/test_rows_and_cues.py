"""A reply is checked against the row that it quotes, and against the message that it answers."""

import json
import random

import pytest

from pcvae.grounding import checks
from pcvae.grounding.checks import Checks
from pcvae.grounding.cues import Cues, Message
from pcvae.replies.confidence import Confidence
from pcvae.text.conversation import read_context
from tests.bank import asking
from tests.pcvae.replies.test_checks import learn, reasons

BOATS = [
    f"{first}{last}" for first in ("Kes", "Mar", "Pel", "Tor") for last in ("trel", "lin", "ican")
]
PARTS = ["Bilge Pump", "Mooring Line", "Deck Light", "Fuel Filter", "Tiller Arm"]
DUE, LATE = "{boat} is next inspected on {day}.", "{boat} has missed its inspection of {day}."
READY, RECALLED = "Your {part} is ready at the desk.", "Do not fit the {part}, as it is recalled."
HOURS, NO_BOAT = "The yard opens at dawn.", "That boat is not in your name."
UNDATED = "No day is set for {boat}."


def boat(name, day, is_late=False):
    return {"boat": name, "day": day, "late": is_late}


def part(code, name, is_recalled=False):
    return {"code": code, "part": name, "recalled": is_recalled}


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    rng, tickets = random.Random(0), []
    for number in range(60):
        days = rng.sample(range(1, 29), 3)
        rows = [boat(n, f"{days.pop()} May 2027", rng.random() < 0.3) for n in rng.sample(BOATS, 3)]
        meant = rng.choice(rows)
        if number % 3 == 0:
            undated = [boat(meant["boat"], None), *(row for row in rows if row is not meant)]
            tickets.append((f"Is {meant['boat']} due?", undated, UNDATED.format(**meant)))
        if number % 10 == 0:
            tickets.append(("When is Dunlin inspected?", rows, NO_BOAT))
        answer = (LATE if meant["late"] else DUE).format(**meant)
        tickets.append((f"When is {meant['boat']} inspected?", rows, answer))
        tickets.append((rng.choice(["When do you open?", "What are your hours?"]), None, HOURS))
        for code in (f"P-{5000 + 3 * number + n}" for n in range(3)):
            row = part(code, rng.choice(PARTS), int(code[2:]) % 30 == 2)
            answer = (RECALLED if row["recalled"] else READY).format(**row)
            tickets.append((f"Has {code} come?", row, answer))
    return Checks.from_bytes(learn(tmp_path_factory.mktemp("yard"), tickets).to_bytes())


def test_a_condition_is_held_against_the_row_that_the_reply_quotes(yard):
    rows = [boat("Osprey", "2 June 2027", True), boat("Osprey", "9 July 2028")]
    chat = asking("When is Osprey inspected?", rows)
    passes = [not reasons(yard, chat, each.format(**row)) for row in rows for each in (LATE, DUE)]
    assert passes == [True, False, False, True]


@pytest.mark.parametrize(("asked", "passing"), [("Sea Otter", 1), ("Otter", 0), ("Heron", None)])
def test_only_the_named_row_is_spoken_of(yard, asked, passing):
    rows = [boat("Otter", "2 June 2027"), boat("Sea Otter", "9 July 2028")]
    for number, row in enumerate(rows):
        found = reasons(yard, asking(f"When is {asked} inspected?", rows), DUE.format(**row))
        assert found == [checks.OTHER_ROW] * (number != passing)


@pytest.mark.parametrize(("asked", "found"), [("Otter", [checks.NAMED_ROW]), ("Heron", [])])
def test_a_row_that_is_there_is_not_denied(yard, asked, found):
    rows = [boat("Otter", "2 June 2027"), boat("Sea Otter", "9 July 2028")]
    assert reasons(yard, asking(f"When is {asked} inspected?", rows), NO_BOAT) == found


@pytest.mark.parametrize("day", [None, "2 June 2027"])
def test_a_blank_is_stated_only_of_a_row_that_has_it(yard, day):
    chat = asking("Is Otter due?", [boat("Otter", day), boat("Heron", None)])
    assert bool(reasons(yard, chat, UNDATED.format(boat="Otter"))) == bool(day)


def test_an_answer_may_share_words_with_a_status_and_phrases_with_a_result(tmp_path):
    answer, tickets = "The form is in the box under the stairs.", []
    for number in range(200):
        facts = {"claim": f"C-{1000 + number}", "state": ["under review", "paid"][number % 2]}
        tickets.append(
            (facts["claim"], facts, "Claim {claim} is in the {state} pile.".format(**facts))
        )
    learnt = learn(tmp_path, tickets + [("Where is the form?", None, answer)] * 12)
    assert reasons(learnt, "Where is the form?", answer) == []


def test_a_first_message_of_unknown_words_is_doubted_though_the_logs_have_typing_errors():
    confidence = Confidence.learn(["my balance please"] * 2, ["my balance", "my balnce"] * 9)
    assert confidence.usual == 0
    strange, known = read_context("Who won the football?"), read_context("Is my balance low?")
    assert confidence.factor(strange, True) < 0.1
    assert confidence.factor(known, True) == confidence.factor(strange, False) == 1


def test_a_rare_state_with_its_own_answer_rules_out_the_usual_one(yard):
    for is_recalled, true, false in ((True, RECALLED, READY), (False, READY, RECALLED)):
        chat = asking("Has P-7001 come?", row := part("P-7001", "Sail Bag", is_recalled))
        assert not reasons(yard, chat, true.format(**row))
        assert '"recalled"' in reasons(yard, chat, false.format(**row))[0]


def test_a_lookup_that_the_logs_never_list_is_cut_to_the_named_row(yard):
    rows = [part("P-7001", "Sail Bag"), part("P-7002", "Oar Lock", True)]
    (facts,) = yard.arrival.as_in_the_logs(read_context(asking("Has P-7002 come?", rows))).facts
    assert facts.value == rows[1]


@pytest.mark.parametrize(("name", "passes"), [("Anchor Chain 8 mm", True), ("No part", False)])
def test_a_name_may_have_a_number_and_a_denial_is_no_name(yard, name, passes):
    chat = asking("Has P-7001 come?", row := part("P-7001", name))
    assert (not reasons(yard, chat, READY.format(**row))) == passes


@pytest.mark.parametrize(
    ("message", "is_cued"),
    [("Are you open today?", True), ("Is it?", True), ("When has my mast come?", False)],
)
def test_a_set_sentence_needs_a_word_that_calls_for_it(yard, message, is_cued):
    assert yard.findings(HOURS, yard.evidence(read_context(message))).is_cued == is_cued


def test_a_usual_question_calls_for_its_answer_though_all_its_words_are_common():
    asked = {"Has my order been sent?": 1, "Cancel my order.": 2, "Refund my order.": 3}
    exchanges = [(Message.of([text]), {answer}) for text, answer in asked.items()] * 20
    cues = Cues.learn(exchanges + [(Message.of(["Where is my order?"]), {1})] * 4)
    assert cues.call_for({1}, Message.of(["Where is my order?"]), False)
    assert not cues.call_for({2}, Message.of(["Where is my order?"]), False)
    assert not cues.call_for({1}, Message.of(["Where is my cat?"]), False)


def test_newer_logs_add_cues_and_give_a_known_sentence_no_new_rule():
    newer = [(Message({word}, True), {word + 7}) for word in (3, 4, 5)] * 8
    found = Cues({10: frozenset({1})}).with_newer(newer, novel={12})
    assert found.words == {10: {1, 3}, 12: {5}}


def test_checks_stored_without_these_rules_still_open(yard):
    stored = json.loads(yard.to_bytes())
    del stored["cues"], stored["naming"], stored["arrival"]["never_listed"]
    stored["conditions"]["needs"] = [need[:3] for need in stored["conditions"]["needs"]]
    row = boat("Osprey", "2 June 2027", True)
    chat = asking("When is Osprey inspected?", [row])
    opened = Checks.from_bytes(json.dumps(stored).encode())
    assert [bool(reasons(opened, chat, each.format(**row))) for each in (LATE, DUE)] == [
        False,
        True,
    ]
