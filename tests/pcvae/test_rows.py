"""Which rows a conversation names, and that no backbone loses them."""

import pytest

from data_prep.context import Context, Facts, SystemText
from data_prep.vocabulary import SPECIALS
from pcvae.backbones.copying.segments import Dialogue
from pcvae.backbones.copying.usage import Usage
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.grounding.arrival import Arrival
from pcvae.grounding.rows import Table
from pcvae.inputs.examples import context_ids
from pcvae.recipes.resolve import resolve
from pcvae.text.conversation import read_context
from pcvae.text.tokens import split

BUSES = [
    {"leaves": "07:10", "from": "Union Station", "fare": "30"},
    {"leaves": "09:40", "from": "Union Station", "fare": "30"},
    {"leaves": "09:40", "from": "Santa Fe Depot", "fare": "41"},
]
ORDERS = [{"order": f"A{10000 + n}", "driver": f"Driver{n}"} for n in range(1000)]
CROWDED = Context(
    ("Hello", "Hi", "Any news?", "Which order?", "It is a10777."),
    facts=(
        Facts(0, {"plan": "platinum"}),
        Facts(0, SystemText("Be polite. " * 900)),
        Facts(1, {"notes": "stale " * 900}),
        Facts(5, ORDERS),
    ),
)
NEEDED = ("platinum", "A10777", "Driver777")


@pytest.mark.parametrize(
    ("turns", "ranks"),
    [
        (["There is one at 7:10 am for $30."], {0}),
        (["There is one at 9:40 am from Santa Fe Depot."], {2}),
        (["There is one at 9:40 am."], {1, 2}),
        (["There is one at 7:10 am.", "It leaves from Union Station."], {0}),
        (["Is it 7:10 am, or the one from santa fe depot?"], {0, 2}),
        (["I need 41 seats."], set()),
    ],
)
def test_a_turn_names_the_rows_that_fit_it_best(turns, ranks):
    named = Table(Context(tuple(turns), (), (Facts(0, BUSES),))).named[-1]
    assert {rank for _, rank in named} == ranks


@pytest.mark.parametrize("whole_values", [True, False])
def test_the_default_model_keeps_the_named_row_and_the_given_facts(whole_values):
    settings = resolve({"fact_tokens": 64, "whole_values": whole_values})
    prompt = Dialogue(CROWDED, settings, CopyVocabulary([*SPECIALS], len(SPECIALS), [])).prompt(5)
    facts = [token for segment in prompt if segment.fields for token in segment.tokens]
    assert set(NEEDED) <= set(facts) and len(facts) <= 64


def test_so_does_a_backbone_that_reads_facts_as_text():
    words = [*SPECIALS, *NEEDED, *split("results: 1000")]
    vocabulary = CopyVocabulary(words, len(words), [])
    ids = context_ids(CROWDED, vocabulary, resolve({"fact_tokens": 64, "attention": False}))
    assert {*NEEDED, "1000"} <= {words[id] for id in ids}


def learnt(facts, turn="Hi"):
    return Arrival.learn([Context((turn,), (), tuple(facts))] * 6)


def placed(logs, messages, facts=None):
    context = read_context([{"role": role, "content": text} for role, text in messages], facts)
    return [tuple(each) for each in learnt(logs).as_in_the_logs(context).facts]


def test_a_tool_message_is_read_as_lasting_facts_if_the_logs_had_those():
    old, new = ("tool", '{"status": "unpaid"}'), ("tool", '{"status": "paid"}')
    messages = [("user", "Paid?"), old, ("assistant", "No."), ("user", "And now?"), new]
    assert placed([Facts(0, {"status": "x"})], messages) == [(0, {"status": "paid"})]


def test_each_field_goes_where_the_logs_have_it():
    logs = [Facts(0, {"plan": "x"}), Facts(1, {"status": "x"})]
    messages = [("user", "Paid?"), ("tool", '{"plan": "gold"}')]
    assert placed(logs, messages, {"status": "paid"}) == [
        (0, {"plan": "gold"}),
        (1, {"status": "paid"}),
    ]


@pytest.mark.parametrize(("logs", "kept"), [({"plan": "x"}, []), ("Be kind.", [(0, "Be brief.")])])
def test_system_text_is_read_only_if_the_logs_had_some(logs, kept):
    assert placed([Facts(0, logs)], [("system", "Be brief."), ("user", "Hi")]) == kept


ROWS = [{"ref": "A12", "item": "Makita Breaker"}, {"ref": "B34", "item": "Floor Sander"}]


@pytest.mark.parametrize("logged", [ROWS, ROWS[0]])
@pytest.mark.parametrize(
    ("asked", "given", "is_read"),
    [
        ("Where is #b34?", ROWS, True),
        ("Where is the floor sander?", ROWS, True),
        ("Where is B34?", {"data": ROWS}, True),
        ("Where is it?", ROWS[1], True),
        ("Where is it?", ROWS, False),
        ("Where is C56?", ROWS, False),
        ("Where is C56?", ROWS[1], False),
    ],
)
def test_facts_about_something_else_are_not_read(logged, asked, given, is_read):
    arrival = learnt([Facts(1, logged)], "Where is A12?")
    facts = arrival.as_in_the_logs(read_context(asked, given)).facts
    assert [[field.value for field in each.rows()[-1]] for each in facts] == [
        ["B34", "Floor Sander"]
    ] * is_read


def test_a_list_that_the_logs_only_offer_from_is_read_unnamed():
    assert placed([Facts(1, ROWS)], [("user", "Any tools?")], ROWS) == [(1, ROWS)]


def test_a_named_row_brings_its_inner_rows():
    orders = [{"ref": f"AB{1000 + n}", "items": [{"sku": f"thing{n}"}]} for n in range(50)]
    table = Table(Context(("What is in AB1040?",), (), (Facts(1, orders),)))
    assert [table.rows[0][rank][0].value for _, rank in table.by_priority(1)[:2]] == [
        "AB1040",
        "thing40",
    ]


def test_a_field_named_after_a_customer_leaves_no_trace():
    logs = [Context(("Hi",), (), (Facts(1, {"07700900001": {"plan": "gold"}}),))] * 9
    assert not Arrival.learn(logs).looked_up
    replied = [(each._replace(turns=("Hi", "It is gold.")), [1]) for each in logs]
    assert not Usage.learn(replied).forms
