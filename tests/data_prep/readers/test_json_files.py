import json

import pytest

from data_prep.errors import DataError
from data_prep.readers import json_stream

HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
GOOD = json.dumps({"messages": HELLO})


def test_prompts_tools_and_images_are_not_turns(read):
    parts = [{"type": "text", "text": "Weather"}, {"type": "image_url", "image_url": {}}, "here?"]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": {"degrees": 21}},
        {"role": "assistant", "content": [{"type": "text", "text": "Wait."}, {"type": "tool_use"}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "dry"}]},
        {"type": "function_call", "name": "forecast"},
        {"role": "assistant", "content": 21},
    ]
    result = read("a.jsonl", [{"messages": messages}])
    assert result.turns == [["Weather here?", "Wait. 21"]]
    assert result.report["dropped"] == {"tool_message": 2}
    assert result.rows[0]["facts"] == [
        {"position": 0, "value": "Be brief."},
        {"position": 1, "value": {"degrees": "21"}},
        {"position": 1, "value": "dry"},
    ]
    without = read("a.jsonl", [{"messages": messages}], no_facts=True)
    assert without.report["dropped"] == {"system_prompt": 1, "tool_message": 4}


def test_a_reply_of_weight_zero_is_only_context(read):
    messages = [HELLO[0], {"role": "assistant", "content": "What?", "weight": 0}]
    result = read("a.jsonl", [{"messages": [*messages, HELLO[0], HELLO[1] | {"weight": 1}]}])
    assert result.turns == [["Hi", "What?", "Hi", "Hello"]] and list(result.replies) == ["Hello"]
    assert result.report["dropped"] == {"zero_weight": 1}


def test_a_folder_of_saved_chats(write, run, tmp_path):
    messages = [message | {"codes": [1, 2], "seed": 3} for message in HELLO]
    for name in ("one", "two"):
        write(f"chats/{name}.jsonl", [{"format_version": 1, "title": name, "messages": messages}])
    assert run(tmp_path / "chats").turns == [["Hi", "Hello"]] * 2


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("value", "count"),
    [
        ({"Messages": HELLO}, 1),
        (HELLO, 1),
        (["Hi", "Hello"], 1),
        ([HELLO, HELLO], 2),
        ({"version": 1, "data": [{"messages": HELLO}, HELLO]}, 2),
        ({"conversations": [{"messages": HELLO}] * 2}, 2),
        ({"conversations": [["Hi", "Hello"]] * 2}, 2),
        ({"a": HELLO, "b": {"turns": ["Hi", "Hello"]}}, 2),
        ([{"prompt": HELLO[:1], "completion": HELLO[1:]}], 1),
        ([{"instruction": "Hi", "input": "", "output": "Hello"}], 1),
    ],
)
def test_the_shapes_of_a_document(read, name, indent, value, count):
    assert read(name, json.dumps(value, indent=indent)).turns == [["Hi", "Hello"]] * count


def test_lines_saved_as_json_or_joined_with_their_marks(read):
    assert len(read("a.json", f"\ufeff{GOOD}\n\n\ufeff{GOOD}\n").turns) == 2


@pytest.mark.parametrize("block", [1, 7, 64])
def test_a_document_is_read_in_blocks(read, monkeypatch, block):
    monkeypatch.setattr(json_stream, "_BLOCK", block)
    records = [{"id": 12345, "ok": False, "messages": ["é 😀", f"reply {n}"]} for n in range(9)]
    assert read("a.json", json.dumps(records, indent=1)).turns == [r["messages"] for r in records]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [{"role": "user"', "not valid JSON"),
        ('{"title": "nothing"}', "fields .'title'. are not recognised"),
        ('{"messages": [{"role": "user"}]}', 'message 1 has no "content"'),
        ('{"messages": ["a", true]}', "message 2 is neither"),
        ('{"messages": [{"content": {"a": 1}}]}', "text of message 1"),
        ('["half an emoji \\ud83d", "b"]', "not characters"),
        ("null", "neither an object nor a list"),
    ],
)
@pytest.mark.parametrize("before", [0, 2])
def test_a_broken_line_stops_or_is_counted(read, line, cause, before):
    content = f"{GOOD}\n" * before + f"{line}\n{GOOD}\n"
    with pytest.raises(DataError, match=rf"a\.jsonl, line {before + 1}: .*{cause}.*--skip-bad"):
        read("a.jsonl", content)
    result = read("a.jsonl", content, skip_bad=True)
    assert len(result.turns) == before + 1 and result.report["dropped"] == {"bad_record": 1}


def test_a_broken_document_gives_the_line(read):
    with pytest.raises(DataError, match="line 3: it is not valid JSON"):
        read("a.json", f'[\n{GOOD},\n{{"messages": oops}}\n]', skip_bad=True)
    with pytest.raises(DataError, match=r"line 2: .*ends too soon"):
        read("a.json", f"[\n{GOOD}")
    content = f"[\n{GOOD},\n7,\n{GOOD}]"
    with pytest.raises(DataError, match="line 3: it is neither"):
        read("a.json", content)
    assert len(read("a.json", content, skip_bad=True).turns) == 2
