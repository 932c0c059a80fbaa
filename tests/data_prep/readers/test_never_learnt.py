"""What is in a file, and must not become a reply."""

import pytest

ASK = {"role": "user", "content": "Open today?"}
GOOD = {"role": "assistant", "content": "Until six."}
BAD = {"role": "assistant", "content": "Go away."}
LEARNT = [("Open today?", "Until six.")]


@pytest.mark.parametrize(
    "record",
    [
        {"chosen": [ASK, GOOD], "rejected": [ASK, BAD]},
        {"prompt": "Open today?", "chosen": "Until six.", "rejected": "Go away."},
        {"prompt": [ASK], "chosen": [GOOD], "rejected": [BAD]},
        {"prompt": "Open today?", "chosen": [ASK, GOOD], "rejected": [ASK, BAD]},
        {"chosen": [ASK, GOOD], "rejected": [ASK, BAD], "messages": [ASK, GOOD]},
        {"conversations": [ASK], "chosen": GOOD, "rejected": BAD},
        {"input": {"messages": [ASK]}, "preferred_output": [GOOD], "non_preferred_output": [BAD]},
        {
            "rejected": "\n\nHuman: Open today?\n\nAssistant: Go away.",
            "chosen": "\n\nHuman: Open today?\n\nAssistant: Until six.",
        },
        {
            "prompt": "\n\nHuman: Open today?\n\nAssistant:",
            "chosen": " Until six.",
            "rejected": "No",
        },
        {"messages": [ASK, BAD | {"feedback": {"rating": "thumbsDown"}}, GOOD]},
    ],
)
def test_a_rejected_answer_is_counted_and_not_stored(read, record):
    result = read("a.jsonl", [record])
    assert (result.turns, result.dropped) == ([list(LEARNT[0])], {"rejected_reply": 1})


@pytest.mark.parametrize("mark", ["label,FALSE,TRUE", "label,0,1", "Rating,-1,1", "vote,👎,👍"])
def test_a_pair_that_was_marked_down(read, mark):
    name, bad, good = mark.split(",")
    table = f"prompt,reply,{name}\nOpen today?,Go away.,{bad}\nOpen today?,Until six.,{good}\n"
    result = read("a.csv", table)
    assert result.pairs == LEARNT and result.dropped["rejected_reply"] == 1
    assert len(read("a.csv", table, ignore_column=(name,)).pairs) == 2


@pytest.mark.parametrize(
    ("mark", "reason"),
    [
        ({"train": False}, "zero_weight"),
        ({"loss": False}, "zero_weight"),
        ({"rating": "thumbs_down"}, "rejected_reply"),
    ],
)
def test_an_answered_reply_that_is_marked_stays_as_context(read, mark, reason):
    result = read("a.jsonl", [[ASK | {"train": False}, BAD | mark, ASK, GOOD]])
    assert (len(result.turns[0]), result.pairs, result.dropped) == (4, LEARNT, {reason: 1})


@pytest.mark.parametrize(
    "mark",
    ["Public,no,yes", "is_internal,1,0", "Type,Internal note,Reply", "visibility,private,all"],
)
def test_private_notes(read, mark):
    name, private, public = mark.split(",")
    rows = [("A", public, "Open today?"), ("B", private, "A bore."), ("B", public, "Until six.")]
    table = f"case,author,{name},body\n" + "".join(f"1,{','.join(row)}\n" for row in rows)
    nested = {"comments": [{"author": who, name: how, "body": text} for who, how, text in rows]}
    for result in (read("a.csv", table), read("a.jsonl", [nested])):
        assert (result.pairs, result.dropped) == (LEARNT, {"private_note": 1})


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "<think>\nIt is Monday.\n</think>\n\nUntil six."},
        {"content": "It is Monday.</think>Until six."},
        {"content": "<thinking>Monday.</thinking> <answer>Until six.</answer>"},
        {
            "content": [
                {"type": "thinking", "thinking": "Hm"},
                {"type": "text", "text": "Until six."},
            ]
        },
        {"parts": [{"thought": True, "text": "Hm"}, {"text": "Until six."}]},
        {"content": "Until six.", "reasoning_content": "Monday."},
    ],
)
def test_reasoning(read, reply):
    result = read("a.jsonl", [[ASK, {"role": "assistant", **reply}]])
    assert (result.pairs, result.dropped) == (LEARNT, {"reasoning": 1})


def test_only_a_completion_is_learnt_however_long(read):
    more = [{"role": "user", "content": "Sunday?"}, {"role": "assistant", "content": "Closed."}]
    result = read("a.jsonl", [{"prompt": [ASK, BAD, ASK], "completion": [GOOD, *more]}])
    assert result.pairs == [*LEARNT, ("Sunday?", "Closed.")] and result.dropped == {"in_prompt": 1}


@pytest.mark.parametrize(
    ("prompt", "completion"),
    [("Open today?\n\n###\n\n", " Until six. END"), ("<s>Open today? ->", " Until six.</s>")],
)
def test_markers_are_not_words(read, prompt, completion):
    assert read("a.jsonl", [{"prompt": prompt, "completion": completion}]).pairs == LEARNT


@pytest.mark.parametrize("note", ["B: [Internal note] A bore.", "B (private): A bore."])
def test_a_note_that_is_marked_in_words(read, note):
    result = read("a.txt", f"A: Open today?\n{note}\nB: Until six.")
    assert (result.pairs, result.dropped) == (LEARNT, {"private_note": 1})


def test_placeholders_in_any_format(read):
    table = "who,text\nA,Open today?\nB,[image]\nB,This message was deleted\nB,Until six.\n"
    result = read("a.csv", table)
    assert (result.pairs, result.dropped) == (LEARNT, {"notice": 1, "media": 1})
