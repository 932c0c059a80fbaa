import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.context import Context, Facts
from pcvae.grounding.evidence import Evidence, mentions
from tests.helpdesk import tickets


def unsupported(reply, context):
    return Evidence(context).unsupported(reply)


def told(*facts, said="Can you help?"):
    return Context((said,), facts=tuple(Facts(1, value) for value in facts))


SAME = [
    ("18:00", "6 pm"),
    ("18:00", "6PM"),
    ("06:30", "6.30 a.m."),
    ("half past 11 in the morning", "11:30 am"),
    ("quarter to 12 in the morning", "11:45 am"),
    ("at seven", "7 pm"),
    ("noon", "12 pm"),
    ("2019-03-03T18:00:00Z", "March 3rd at 6 pm"),
    ("2019-03-03", "Sunday, the 3rd of March 2019"),
    ("2019-03-03", "the 3rd"),
    ("the 3rd", "March 3"),
    ("14/03/2019", "Mar. 14"),
    ("3/14", "March 14th"),
    ("1200", "$1,200"),
    ("1.200,50 €", "$1,200.5"),
    ("12,50", "12.50"),
    ("eight hundred and fifty bucks", "$850"),
    ("2", "two"),
    ("twenty-one", "21"),
    ("4.00", "4"),
    ("٤٢", "42"),
    ("5 kg", "5kg"),
    ("3 to 5", "3-5"),
    ("4", "a 4-star"),
    ("order #k48213.", "K48213"),
    ("ORD-48213", "ORD48213"),
    ("订单48213已发货", "48213"),
    ("+1 408 247 8880", "408-247-8880"),
    ("4082478880", "(408) 247-8880"),
    ("https://www.example.org/track/K48213/", "example.org/track/K48213"),
    ("https://example.org/track/K48213", "K48213"),
    ("Desk@Example.org.", "desk@example.org"),
    ("i'm o’brien", "O'Brien's"),
    ("José", "Jose"),
    ("sent to наталья", "Наталья"),
    ("leaving SF", "San Francisco"),
    ("on tues", "Tuesday"),
]


@pytest.mark.parametrize(("given", "written"), SAME)
def test_a_value_is_supported_however_it_is_written(given, written):
    reply = f"We have {written} here."
    assert unsupported(reply, told()) != []
    assert unsupported(reply, told(said=given)) == []
    assert unsupported(reply, told({"value": given})) == []


DIFFERENT = [
    ("K48213", "K48218"),
    ("K48213", "K4821"),
    ("K48213", "48213"),
    ("ORD-48213-B", "ORD-48213"),
    ("12A", "12B"),
    ("00417", "417"),
    ("1,200", "$200"),
    ("12.50", "$12"),
    ("12.50", "$50"),
    ("120", "$12"),
    ("18:30", "$30"),
    ("2019-03-07", "7"),
    ("408-247-8880", "408-247-8881"),
    ("408-247-8880", "247"),
    ("18:00", "6 am"),
    ("18:00", "6:30 pm"),
    ("6 people", "6 pm"),
    ("2019-04-03", "March 3rd"),
    ("2019-03-03", "March 3, 2020"),
    ("2019-03-03", "Monday"),
    ("3", "four"),
    ("15", "50%"),
    ("https://example.org/a", "https://example.org/b"),
    ("desk@example.org", "help@example.org"),
    ("Maria", "Marian"),
    ("Maria Lopez", "Maria Chen"),
    ("Maria Lopez and David Chen", "Maria Chen"),
    ("Наталья", "Ольга"),
]


@pytest.mark.parametrize(("given", "written"), DIFFERENT)
def test_another_value_is_listed_as_the_reply_spells_it(given, written):
    assert unsupported(f"We have {written}, yes, {written}.", told({"value": given})) == [written]


@pytest.mark.parametrize(
    "reply",
    [
        "OK, I think I'll check. Which one? Anything else?",
        "Sure, Please wait: Checking now\n- Refunds are quick",
        "No Problem, I Don't mind 😀 Happy to help",
        'He said. "Nothing is lost."',
        "THANKS FOR WAITING",
        "¿Cuál prefiere? Gracias.",
        "好的，谢谢。",
        "",
    ],
)
def test_ordinary_capitals_are_no_names(reply):
    assert unsupported(reply, told()) == []


@pytest.mark.parametrize(
    ("reply", "names"),
    [
        ("Hello Priya, ask Dr. Okafor's nurse.", ["Priya", "Okafor"]),
        ("Priya Okafor will call.", ["Priya Okafor"]),
        ("Priya Whitlock will call.", ["Priya Whitlock"]),
        ("Dana Whitlock will call. Reach Dana Whitlock there.", []),
        ("DHL has it.", ["DHL"]),
        ("Your Tracking Number is on its way.", []),
    ],
)
def test_names(reply, names):
    assert unsupported(reply, told({"agent": "Dana Whitlock", "trackingNumber": "x"})) == names


def test_the_row_count_supports_a_number_but_no_price():
    rows = [{"name": "a"}, {"name": "b"}, {"name": "c"}]
    for facts in (rows, {"results": rows}):
        assert unsupported("I found three, or 3, not 4, at $3.", told(facts)) == ["4", "$3"]


def test_supported_values_are_the_others():
    evidence = Evidence(told({"agent": "Dana Whitlock", "time": "18:00"}))
    reply = "Reach Dana Whitlock at 6 pm in room 12."
    assert evidence.supported(reply) == ["Dana Whitlock", "6 pm"]
    assert evidence.unsupported(reply) == ["12"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("18:00", True),
        ("1200", True),
        ("san jose", True),
        ("Angelo", True),
        ("two", True),
        ("200", False),
        ("6", False),
        ("Jose San", False),
        ("ang", False),
    ],
)
def test_mentions(value, expected):
    assert mentions("Angelo's in San Jose seats 2 at 6 pm for $1,200.", value) is expected


def test_helpdesk_answers_pass_with_their_own_ticket_and_fail_with_another():
    found = tickets(sizes={"test": 100})["test"]
    evidence = [
        Evidence(told(json.loads(tool["content"]), said=" ".join(m["content"] for m in turns)))
        for *turns, tool in (ticket.messages for ticket in found)
    ]
    for number, ticket in enumerate(found):
        assert sorted(evidence[number].supported(ticket.answer)) == sorted(ticket.values)
        assert sorted(evidence[number - 1].unsupported(ticket.answer)) == sorted(ticket.values)


PIECES = [*"0123456789 .,:/-+()$@'_T٣²ſİ", "am", "may ", "th", "half past ", "six", "www.", "Ab"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20))
def test_any_text_supports_itself_and_findings_are_parts_of_it(text):
    assert unsupported(text, told(said=text)) == []
    assert mentions(text, text)
    assert all(found in text for found in unsupported(text, told()))
