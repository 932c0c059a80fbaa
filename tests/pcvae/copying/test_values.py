"""What a reply copies whole, and in which form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.context import Context, Facts, Field
from data_prep.vocabulary import SPECIALS
from pcvae.backbones.copying.features import read
from pcvae.backbones.copying.passages import learn_passages
from pcvae.backbones.copying.segments import Dialogue
from pcvae.backbones.copying.source import Source
from pcvae.backbones.copying.usage import Usage
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.recipes.resolve import resolve
from pcvae.text.tokens import split_lines, tidy_lines

SETTINGS = resolve({"fact_tokens": 512})


def learnt(field, value, reply, times=5):
    dialogue = Context(("Hi", reply), (), (Facts(1, {field: value}),))
    return Usage.learn([(dialogue, [1])] * times)


def prompt(turns, facts=None, usage=Usage({}, [])):  # noqa: B008
    vocabulary = CopyVocabulary([*SPECIALS], len(SPECIALS), [], usage)
    context = Context(tuple(turns), (), () if facts is None else (Facts(1, facts),))
    return Dialogue(context, SETTINGS, vocabulary).prompt(len(turns)), vocabulary


def written(reply, turns=("Hi",), facts=None, **usage):
    segments, vocabulary = prompt(turns, facts, **usage)
    return Source(segments, vocabulary).as_written(split_lines(reply), len(segments))


@pytest.mark.parametrize(
    ("value", "reply", "new", "form"),
    [
        ("2026-03-02", "Come on 2 March.", "2027-01-05", "5 January"),
        ("2026-03-02", "Come on March 2nd, 2026.", "2027-01-21", "January 21st, 2027"),
        ("2026-03-13", "Come on 13/03/2026.", "2027-01-05", "05/01/2027"),
        ("Friday", "Come on Friday.", "2027-01-05", "2027-01-05"),
        ("18:30", "Come at 6:30 pm.", "09:00", "9 am"),
        ("3250", "It is $3,250.", "1234567.5", "1,234,567.5"),
        ("19.9", "It is $19.90.", "7", "7.00"),
        ("19.9", "It is $19.90.", "19.990000000000002", "19.99"),
        ("-50", "You owe $50.", "-7", "7"),
        ("50", "You have $50.", "-7", "-7"),
        ("Ready", "It is ready.", "Awaiting DHL", "awaiting DHL"),
        ("IN_TRANSIT", "It is in transit.", "ON_HOLD", "on hold"),
        ("Ann Lee", "Ask Ann Lee.", "Mary Ann van der Berg", "Mary Ann van der Berg"),
    ],
)
def test_a_value_is_written_in_the_form_that_the_logs_use(value, reply, new, form):
    assert learnt("field", value, reply).written(Field("field", new)) == form


def test_one_reply_sets_no_form_and_a_new_field_borrows_only_dates_and_times():
    assert learnt("rent", "3250", "It is 3,250.", 1).written(Field("rent", "4100")) == "4100"
    assert learnt("rent", "3250", "It is 3,250.").written(Field("year", "2017")) == "2017"
    assert (
        learnt("day", "2026-03-02", "On 2 March.").written(Field("to", "2026-04-01")) == "1 April"
    )


def test_a_part_of_a_value_can_be_copied_only_if_the_logs_quote_parts():
    facts = {"customer": "Noor O'Brien"}
    for reply, tokens in [("Hi Ann Lee.", ()), ("Hi Ann.", ("Noor", "O'Brien"))]:
        segments, _ = prompt(["Hi"], facts, learnt("customer", "Ann Lee", reply))
        assert segments[-1].tokens == ("Noor O'Brien", *tokens)


@pytest.mark.parametrize(
    "value",
    [
        *("Mary Ann van der Berg", "Dr. J. Smith", "12 Baker Street", "3 March 2027", "6:30 pm"),
        *("+44 20 7946 0958", "(202) 555-0142", "$1,200", "#A123", "5th of May"),
        *("7 Oak Lane, York, YO1 7HH", "Flat 2, 19 King Street, Bath", "22 St. John's Road"),
    ],
)
def test_a_customers_value_is_one_token(value):
    assert written(f"Noted: {value}!", [f"It is {value}, thanks."]) == ["Noted", ":", value, "!"]


def test_so_is_a_name_in_lower_case():
    assert written("For john smith.", ["It is for john smith"]) == ["For", "john smith", "."]


def test_a_value_is_not_copied_from_facts_that_have_yet_to_come():
    vocabulary = CopyVocabulary([*SPECIALS], len(SPECIALS), [])
    turns = ("is the blue room free", "Which day?", "today", "It is.")
    whole = Context(turns, (), (Facts(3, {"room": "Blue Room"}),))
    alone = Dialogue(Context(turns[:1]), SETTINGS, vocabulary).prompt(1)
    dialogue = Dialogue(whole, SETTINGS, vocabulary)
    assert [each.tokens for each in dialogue.prompt(1)] == [each.tokens for each in alone]
    (source,) = read(
        prompts := [dialogue.prompt(1), dialogue.prompt(3)], vocabulary, SETTINGS
    ).sources
    assert [len(source.as_written(("blue", "room"), len(each))) for each in prompts] == [2, 1]


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        (
            "Hi",
            "It has a lift and no furniture",
            "[lift] It has a lift and [bare] no furniture",
        ),
        ("Hi", "Booked. No, it is unfurnished", "Booked . [bare] No , it is unfurnished"),
        ("Any lifts?", "Yes", "[lift] Yes"),
        ("Is it big?", "Yes", "Yes"),
    ],
)
@pytest.mark.parametrize(("yes", "no"), [(True, False), ("Yes", "no"), ("TRUE", "N")])
def test_a_yes_or_no_is_copied_before_its_clause(question, reply, expected, yes, no):
    tokens = written(reply, [question], {"HasLift": yes, "furnished": no})
    flags = {"<has lift: true>": "[lift]", "<furnished: false>": "[bare]"}
    assert " ".join(flags.get(token, token) for token in tokens) == expected


def test_a_flag_is_that_of_the_row_spoken_of_and_is_never_shown():
    rows = [{"name": "Elm Court", "lift": True}, {"name": "Oak House", "lift": False}]
    segments, vocabulary = prompt(["no lift?"], rows)
    source = Source(segments, vocabulary)
    tokens = source.as_written(split_lines("Oak House no lift"), len(segments))
    assert tokens[0] == "<lift: false>"
    assert vocabulary.text(map(source.output, tokens), source.copied) == "Oak House no lift"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("aB3 '.,:@/-$(\n好", min_size=1, max_size=30))
def test_any_field_comes_back_as_it_was_given(value):
    segments, vocabulary = prompt(["Hi"], {"note": value})
    if value.strip():
        source = Source(segments, vocabulary)
        copied = source.output(segments[-1].tokens[0])
        assert vocabulary.text([copied], source.copied) == tidy_lines(value)


def test_a_timestamp_gives_a_date_and_a_time():
    usage = learnt("ready", "2026-03-02T09:15:00Z", "It is ready on 2 March at 9:15 am.")
    segments, _ = prompt(["Hi"], {"ready": "2027-03-04 14:30:10 UTC"}, usage)
    assert segments[-1].tokens == ("4 March", "2:30 pm")


def test_a_customers_date_or_amount_is_not_taken_for_a_fields():
    turns = ["Hi", "Hello", "I paid 50.00 on 4 March 2028"]
    segments, _ = prompt(turns, {"due": "2027-03-04", "balance": "-50"})
    assert {"50.00", "4 March 2028"} <= set(segments[-1].tokens)


@pytest.mark.parametrize("blank", [{"visit": None}, {"visit": ""}, {"visit": "N/A"}, {}])
def test_null_empty_and_missing_are_one_flag(blank):
    rows = [{"flat": "B1", "visit": "Friday"}] * 5 + [{"flat": "B1", "visit": None}] * 3
    usage = Usage.learn((Context(("Hi", "Ok"), (), (Facts(1, row),)), [1]) for row in rows)
    assert (
        written("No visit yet", facts={"flat": "B2", **blank}, usage=usage)[0] == "<visit: blank>"
    )


def test_only_the_fixed_stretches_of_long_set_answers_are_passages():
    fixed = "Do this:\n1. Fill in the form.\n2. Send it back to us within thirty days."
    replies = [f"{fixed}\nYour case is {n % 2}, so please keep that to hand." for n in range(6)]
    replies += ["This one is short and common."] * 6
    logs = [(Context(("Hi", each)), [1]) for each in replies]
    own = {token for each in replies for token in split_lines(each)}
    assert learn_passages(logs, own) == [fixed]
    assert not any("form" in each for each in learn_passages(logs, own - {"form"}))
