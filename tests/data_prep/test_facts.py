import json

import pytest

from data_prep import limits, shards
from data_prep import prepare as preparation
from data_prep.context import Context, Facts
from data_prep.errors import DataError


def said(*pairs, **fields):
    return {"messages": [{"role": role, "content": text} for role, text in pairs], **fields}


def facts_of(result):
    return [[(each["position"], each["value"]) for each in row["facts"]] for row in result.rows]


LOOKUP = said(
    ("user", "Any rooms?"),
    ("tool", "[]"),
    ("assistant", "None."),
    ("user", "Tomorrow?"),
    ("function", '[{"room": 7, "price": 12.50}]'),
    ("assistant", "Room 7."),
    facts="Closed on Mondays.",
)


def test_a_reply_knows_only_the_facts_before_it(read, monkeypatch):
    monkeypatch.setattr(preparation, "_CHUNK_CHARACTERS", 100)
    monkeypatch.setattr(shards, "SHARD_BYTES", 100)
    result = read("a.jsonl", [["Hi", "Hello"], LOOKUP, LOOKUP])
    train = result.data.split("train")
    facts = (
        Facts(0, "Closed on Mondays."),
        Facts(1, []),
        Facts(3, [{"room": "7", "price": "12.50"}]),
    )
    assert train.context(0) == Context(("Hi",), (None,))
    assert train.context(3) == Context(("Any rooms?",), ("user",), facts[:2])
    assert train.context(4).facts == train.dialogue(3).facts == facts
    assert train.dialogue(3).turns == ("Any rooms?", "None.", "Tomorrow?", "Room 7.")
    assert list(train.dialogue_starts()) == [0, 1, 3] and train.labels(1) == {}
    assert result.report["facts"] == {"given": 6, "dialogues": 2, "examples": 4}
    assert result.data.has_facts and result.data.manifest["format_version"] == 2


def test_data_without_facts_is_stored_as_it_always_was(read):
    bare = said(*((m["role"], m["content"]) for m in LOOKUP["messages"] if m["content"][0] != "["))
    without, plain = read("a.jsonl", [LOOKUP], no_facts=True).data, read("a.jsonl", [bare]).data
    assert without.manifest["shards"] == plain.manifest["shards"]
    assert without.fingerprint == plain.fingerprint != read("a.jsonl", [LOOKUP]).data.fingerprint
    assert not without.has_facts and without.manifest["format_version"] == 2


@pytest.mark.parametrize(
    "result",
    [
        {"role": "ipython", "content": {"left": 3}},
        {"from": "observation", "value": '{"left": 3}'},
        {"role": "tool", "content": [{"type": "text", "text": '{"left": 3}'}]},
        {"role": "user", "content": [{"type": "tool_result", "content": '{"left": 3}'}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"left": 3}}}]},
        {"type": "function_call_output", "output": '{"left": 3}'},
    ],
)
def test_each_vendors_tool_result_is_facts(read, result):
    ask, answer = said(("user", "Any?"), ("assistant", "Three."))["messages"]
    call = {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]}
    found = read("a.jsonl", [[ask, call, result, answer]])
    assert (found.turns, facts_of(found)) == ([["Any?", "Three."]], [[(1, {"left": "3"})]])


def test_columns_hold_from_the_row_where_they_change(read):
    table = (
        "ticket,author,text,Order Status,price\n1,A,Where?,packed,9.50\n1,B,Packed.,packed,9.50\n"
        "1,A,Now?,packed,9.50\n1,B,Sent.,sent,\n"
    )
    result = read("a.csv", table, facts_column=("order_status", "price"))
    assert facts_of(result) == [
        [(0, {"Order Status": "packed", "price": "9.50"}), (3, {"Order Status": "sent"})]
    ]
    with pytest.raises(DataError, match="--facts-column prize is not a column"):
        read("a.csv", table, facts_column=("prize",))
    with pytest.raises(DataError, match="no reply to learn"):
        read("a.csv", table.partition("\n")[0], facts_column=("price",))


def test_a_cell_may_hold_rows_of_facts(read):
    table = 'question,answer,stock\nAny?,Two.,"[{""left"": 2}]"\n'
    assert facts_of(read("a.csv", table, facts_column=("stock",))) == [[(0, [{"left": "2"}])]]


@pytest.mark.parametrize(
    ("facts", "cause"),
    [(7, "not a text"), ([1, 2], "not a text"), ('{"a": ', "not valid JSON"), ("long", "limit")],
)
def test_bad_facts_are_refused_with_their_line(read, facts, cause):
    facts = "x" * (limits.MAX_FACTS_CHARACTERS + 1) if facts == "long" else facts
    records = [LOOKUP, LOOKUP | {"facts": facts}]
    with pytest.raises(DataError, match=f"line 2: its facts .*{cause}.*--no-facts"):
        read("a.jsonl", records)
    assert read("a.jsonl", records, skip_bad=True).dropped == {"bad_record": 1}
    assert len(read("a.jsonl", records, no_facts=True).rows) == 2


def test_other_fields_are_labels_and_leave_the_fingerprint_alone(read):
    record = said(("user", "Hi"), ("assistant", "Hello"))
    extra = {"id": 7, "topic": "billing", "urgent": True, "customer_email": "a@example.org"}
    labelled = read("a.jsonl", [record | extra]).data
    assert labelled.split("train").labels(0) == {"topic": "billing", "urgent": "true"}
    assert labelled.fingerprint == read("a.jsonl", [record]).data.fingerprint
    rows = read("a.csv", "ticket,author,text,intent\n1,A,Hi,greet\n1,B,Yes?,ask\n").data
    assert rows.split("train").labels(0) == {"intent": "ask"}


def test_sgd_gives_results_as_facts_and_the_rest_as_labels(write, run, tmp_path):
    for split, service in (("train", "Inns_1"), ("dev", "Inns_1"), ("test", "Inns_2")):
        asked = {"service": service, "actions": [{"act": "INFORM_INTENT"}], "slots": []}
        offer = {
            "service": service,
            "actions": [{"act": act, "values": ["secret"]} for act in ("OFFER", "INFORM", "OFFER")],
            "slots": [{"start": 4, "exclusive_end": 12, "slot": "name"}],
            "service_call": {"method": "secret"},
            "service_results": [{"name": "The Swan"}, {"name": "The Bell"}],
        }
        turns = [
            {"speaker": "USER", "utterance": "An inn?", "frames": [asked]},
            {"speaker": "SYSTEM", "utterance": "Try The Swan.", "frames": [offer]},
        ]
        write(
            f"sgd/{split}/dialogues_001.json", json.dumps([{"dialogue_id": "1_0", "turns": turns}])
        )
    data = run(tmp_path / "sgd").data
    test = data.split("test")
    rows = [{"name": "The Swan"}, {"name": "The Bell"}]
    assert test.context(0) == Context(("An inn?",), ("USER",), (Facts(1, rows),))
    assert test.labels(0) == {"values": ["The Swan"], "service": "Inns_2", "seen": "unseen"}
    assert data.split("validation").labels(0)["seen"] == "seen"
    assert data.acts == ["inform+offer"]
