"""Conversations that are nested, threaded, out of order or very long."""

import csv
import io
import json

import pytest

from data_prep import limits
from data_prep.errors import DataError
from data_prep.options import PrepareOptions
from data_prep.prepare import prepare
from data_prep.readers import threads

HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
DAY = 1_700_000_000


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "record",
    [
        {"contents": [{"role": m["role"], "parts": [{"text": m["content"]}]} for m in HELLO]},
        {"meta": {"lang": "en"}, "payload": {"log": HELLO}},
        {"id": 1, "chat": {"title": "t", "messages": HELLO}},
        {"messages": [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Hello"}]},
        {"conversation": [{"input": "Hi", "output": "Hello"}]},
        {"messages": HELLO[:1], "response": "Hello"},
        {"transcript": "Ann: Hi\nBo: Hello"},
        {"id": 4, "text": "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>"},
        {"text": "Hi<|endoftext|>Hello<|endoftext|>"},
        {"user": {"login": "ann"}, "body": "Hi", "comments": [{"user": "bo", "body": "Hello"}]},
        {
            "requester_id": 1,
            "description_text": "Hi",
            "conversations": [
                {"user_id": 2, "body": "<div>Hello<blockquote>Hi</blockquote></div>"}
            ],
        },
        {
            "source": {"body": "<p>Hi</p>", "author": {"type": "lead", "id": "a"}},
            "conversation_parts": {
                "conversation_parts": [{"body": "<p>Hello</p>", "author": {"type": "admin"}}]
            },
        },
    ],
)
def test_a_conversation_is_found_wherever_it_sits(read, record):
    assert read("a.jsonl", [record, record]).turns == [["Hi", "Hello"]] * 2
    export = {"about": "all", "export": {"count": 2, "tickets": [record, record]}}
    assert read("a.json", json.dumps(export, indent=1)).turns == [["Hi", "Hello"]] * 2


@pytest.mark.parametrize("cell", [json.dumps(HELLO), repr(HELLO), "User: Hi\nAgent: Hello"])
def test_a_conversation_in_a_cell(read, cell):
    content = table(["Transcript"], ["id", "transcript"], [1, cell], [2, cell])
    assert read("a.csv", content).turns == [["Hi", "Hello"]] * 2


def test_a_side_may_be_named_where_speakers_are_ids(read):
    said = [(1, "Hi"), (8, "Hello"), (1, "Help"), (9, "Yes")]
    ticket = {"requester_id": 1, "comments": [{"author_id": n, "body": text} for n, text in said]}
    assert list(read("a.jsonl", [ticket], assistant=("agent",)).replies) == ["Hello", "Yes"]


def test_names_of_fields_can_be_given_for_nested_messages(read):
    messages = [{"wer": "B", "was": "two", "nr": 2}, {"wer": "A", "was": "one", "nr": 1}]
    options = {"speaker_column": "wer", "text_column": "was", "order_column": "nr"}
    result = read("a.jsonl", [{"messages": messages}], **options)
    assert (result.turns, result.speakers) == ([["one", "two"]], [["A", "B"]])


@pytest.mark.parametrize(
    "history", [[["a", "b"]], ["a", "b"], [{"user": "a", "bot": "b"}], '[["a", "b"]]']
)
def test_a_history_comes_before_its_instruction(read, history):
    result = read("a.jsonl", [{"instruction": "c", "output": "d", "history": history}])
    assert result.pairs == [("a", "b"), ("c", "d")]


def test_a_context_beside_a_question_is_its_facts(read):
    (row,) = read(
        "a.jsonl", [{"context": "We shut at six.", "question": "When?", "answer": "Six."}]
    ).rows
    assert row["turns"] == ["When?", "Six."] and row["facts"][0]["value"] == "We shut at six."


def test_the_newest_may_come_first_even_where_times_tie(read):
    rows = [("B", "9:05", "d"), ("A", "9:05", "c"), ("B", "9:00", "b"), ("A", "9:00", "a")]
    flat = table(
        ["chat", "who", "time", "text"], *([1, *row] for row in rows), [2, *rows[0]], [2, *rows[1]]
    )
    assert read("a.csv", flat).turns == [["a", "b", "c", "d"], ["c", "d"]]
    listed = [{"from": who, "date": f"2024-05-01 0{at}", "text": text} for who, at, text in rows]
    result = read("a.jsonl", [{"messages": listed}])
    assert result.turns == [["a", "b", "c", "d"]] and "order of date" in str(
        result.report["reading"]
    )


def test_a_time_is_known_by_its_values_under_any_name(read):
    rows = [[1, "B", "2024-05-01 09:05", "b"], [1, "A", "2024-05-01 09:00", "a"]]
    header = ["case", "who", "Zeitpunkt", "text"]
    listed = {"messages": [dict(zip(header, row, strict=True)) for row in rows]}
    assert read("a.csv", table(header, *rows)).turns == [["a", "b"]]
    assert read("a.jsonl", [listed]).turns == [["a", "b"]]


def test_questions_that_are_answered_apart_are_not_neighbours(read):
    said = [(1, None, "A", "q"), (2, None, "B", "r"), (3, 1, "C", "a"), (4, 2, "C", "s")]
    posts = [dict(zip(["id", "reply_to", "user", "text"], row, strict=True)) for row in said]
    assert read("a.jsonl", [{"posts": posts}]).pairs == [("q", "a"), ("r", "s")]


def test_a_duration_does_not_reorder_a_list(read):
    messages = [HELLO[0] | {"time": 2.5}, HELLO[1] | {"time": 0.5}]
    assert read("a.jsonl", [{"messages": messages}]).turns == [["Hi", "Hello"]]


TREE = [
    (1, "", "A", "q"),
    (5, "", "C", "r"),
    (2, 1, "B", "a1"),
    (3, 1, "D", "a2"),
    (4, 3, "A", "ok"),
    (6, 5, "B", "s"),
]
TREE_PAIRS = [("a2", "ok"), ("q", "a1"), ("q", "a2"), ("r", "s")]


@pytest.mark.parametrize("names", [("id", "parent_id"), ("tweet_id", "in_reply_to_status_id")])
def test_replies_follow_their_pointers_and_are_learnt_once(read, names):
    header = [*names, "author", "text"]
    assert read("a.csv", table(header, *TREE[::-1])).pairs == TREE_PAIRS
    records = [{k: v for k, v in zip(header, row, strict=True) if v} for row in TREE]
    assert read("a.jsonl", records).pairs == TREE_PAIRS


def test_replies_may_be_nested_in_what_they_answer(read):
    def node(who, text, *replies):
        return {"role": who, "text": text, "replies": list(replies)}

    tree = node("A", "q", node("B", "a1"), node("D", "a2", node("A", "ok")))
    for record in (tree, {"message_tree_id": "t", "prompt": tree}):
        assert read("a.jsonl", [record]).pairs == TREE_PAIRS[:3]


def test_a_circle_of_pointers_is_refused(read):
    with pytest.raises(DataError, match=r"line 2: .*circle"):
        read("a.csv", table(["id", "parent", "who", "text"], [1, 2, "A", "a"], [2, 1, "B", "b"]))


def test_an_assistants_export_keeps_the_branch_that_was_kept(read):
    def node(parent, role, text, **more):
        content = {"content_type": "text", "parts": [text]} | more.pop("content", {})
        return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}

    mapping = {
        "root": {"parent": None, "message": None},
        "q": node("root", "user", "Hi"),
        "thought": node("q", "assistant", "Hm", content={"content_type": "thoughts"}),
        "call": node("thought", "assistant", "search()", recipient="web"),
        "kept": node("call", "assistant", "Hello"),
        "dropped": node("q", "assistant", "Go away"),
    }
    result = read("conversations.json", json.dumps([{"mapping": mapping, "current_node": "kept"}]))
    assert result.turns == [["Hi", "Hello"]]
    assert result.dropped == {"tool_message": 1, "abandoned_branch": 1, "reasoning": 1}


def test_a_slack_export(write, run, tmp_path):
    def said(second, user, text, thread=None, **more):
        more |= {} if thread is None else {"thread_ts": f"{DAY + thread}.01"}
        return {"type": "message", "user": user, "text": text, "ts": f"{DAY + second}.01", **more}

    messages = [
        said(0, "U1", "<@U1> has joined the channel", subtype="channel_join"),
        said(1, "U1", "Tea &amp; cake?"),
        said(2, "U3", "Docs?", thread=2),
        said(3, "U2", "Yes"),
        said(90_000, "U1", "<https://example.org|here>", thread=2),
    ]
    write("slack/general/2023-11-14.json", json.dumps(messages, indent=1))
    write("slack/users.json", '[{"id": "U1", "name": "ann"}]')
    for source in (tmp_path / "slack", write("api.json", [{"ok": True, "messages": messages}])):
        result = run(source)
        assert result.pairs == [("Docs?", "https://example.org"), ("Tea & cake?", "Yes")]
        assert result.dropped == {"notice": 1}


def test_a_messenger_export(read):
    def said(minute, name, **fields):
        return {"sender_name": name, "timestamp_ms": (DAY + 60 * minute) * 1000, **fields}

    messages = [
        said(3, "Bo", content="Reacted ð\x9f\x91\x8d to your message "),
        said(2, "ZoÃ«", content="CafÃ©"),
        said(1, "ZoÃ«", photos=[{"uri": "a.jpg"}]),
        said(0, "Bo", content="Where?"),
    ]
    result = read("message_1.json", json.dumps({"participants": [], "messages": messages}))
    assert (result.turns, result.speakers) == ([["Where?", "Café"]], [["Bo", "Zoë"]])
    assert result.dropped == {"notice": 1, "media": 1}


def telegram(days):
    messages = []
    for day in range(days):
        for minute, (name, text) in enumerate([("A", f"q{day}"), ("B", ["a", {"text": str(day)}])]):
            when = DAY + 86_400 * day + 60 * minute
            messages.append(
                {"id": len(messages), "date_unixtime": when, "from": name, "text": text}
            )
    return messages


def test_a_quoted_message_is_the_context_of_its_reply(read):
    messages = telegram(2)
    messages.append(messages[-1] | {"id": 9, "text": "late", "reply_to_message_id": 0})
    messages.insert(0, {"id": 8, "type": "service", "action": "pin_message", "text": ""})
    result = read("result.json", json.dumps({"id": 5, "messages": messages}))
    assert result.pairs == [("q0", "a0"), ("q0", "late"), ("q1", "a1")]


@pytest.mark.parametrize("indent", [None, 1])
def test_an_export_past_the_size_of_a_record_is_read_piece_by_piece(read, monkeypatch, indent):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 2000)
    monkeypatch.setattr(limits, "MAX_DIALOGUE_MESSAGES", 50)
    monkeypatch.setattr(threads, "_BATCH", 10)
    chats = [{"id": 1, "messages": telegram(120)}, {"id": 2, "messages": telegram(1)}]
    export = {"about": "all", "contacts": {"list": [{"name": "A"}]}, "chats": {"list": chats}}
    expected = [[f"q{day}", f"a{day}"] for day in [*range(120), 0]]
    assert sorted(read("a.json", json.dumps(export, indent=indent)).turns) == sorted(expected)
    for wrapper in ({"data": [{"messages": HELLO}] * 99}, dict.fromkeys(range(99), HELLO)):
        assert read("a.json", json.dumps(wrapper, indent=indent)).turns == [["Hi", "Hello"]] * 99


def test_a_chat_is_cut_at_pauses_and_a_ticket_is_not(read):
    rows = [["A", "2024-05-01 09:00", "a"], ["B", "2024-05-01 10:00", "b"]]
    rows += [["A", "2024-05-03 09:00", "c"], ["B", "2024-05-03 09:01", "d"]]
    chat = table(["who", "sent at", "text"], *rows)
    ticket = table(["who", "sent at", "text", "ticket"], *([*row, 1] for row in rows))
    assert (
        read("a.csv", chat).turns
        == read("a.csv", ticket, gap="1d").turns
        == [["a", "b"], ["c", "d"]]
    )
    assert read("a.csv", chat, gap="none").turns == read("a.csv", ticket).turns == [list("abcd")]
    assert read("a.csv", chat, gap="30 min").turns == [["c", "d"]]
    with pytest.raises(DataError, match="--gap must be a duration with its unit"):
        read("a.csv", chat, gap="30")


def tickets(turns, kind):
    said = [[(n, "AB"[t % 2], f"turn {t} of {n}") for t in range(turns)] for n in range(40)]
    if kind == "csv":
        return table(["ticket", "who", "text"], *(row for rows in said for row in rows))
    return [
        {"id": n if kind == "json" else None, "turns": [r[2] for r in rows]}
        for n, rows in enumerate(said)
    ]


@pytest.mark.parametrize(("kind", "rule"), [("csv", None), ("json", None), ("jsonl", "opening")])
def test_a_dialogue_keeps_its_split_when_it_grows(read, kind, rule):
    def splits(turns, rule):
        rows = read(f"a.{kind}", tickets(turns, kind), holdout=0.3, split_by=rule).rows
        return {row["turns"][0]: row["split"] for row in rows}

    assert splits(2, rule) == splits(4, rule) and len(set(splits(2, rule).values())) == 3
    assert splits(2, "text") != splits(4, "text")


def test_data_prepared_again_keeps_the_rule_that_split_it(write, tmp_path):
    source, out = write("a.csv", tickets(2, "csv")), tmp_path / "out"
    first = prepare(source, out, PrepareOptions(split_by="text"))
    manifest = json.loads((out / "manifest.json").read_text())
    del manifest["settings"]["split_by"]
    (out / "manifest.json").write_text(json.dumps(manifest))
    assert prepare(source, out) == first != prepare(source, tmp_path / "new")
