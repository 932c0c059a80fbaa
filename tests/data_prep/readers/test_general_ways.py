"""--select, --line-pattern, and the guard that names them."""

import shlex

import pytest

from data_prep import guard, turns
from data_prep.errors import DataError
from data_prep.readers import marks, plain_text

PAIRS = [("Open today?", "Until six."), ("Where to?", "To Mill Road.")]
CALLS = [
    {"ref": n, "log": {"items": [{"k": 1, "p": {"said": q}}, {"k": 2, "p": {"said": a}}, {"k": 9}]}}
    for n, (q, a) in enumerate(PAIRS)
]


@pytest.mark.parametrize(
    "expression",
    [
        "log.items[?k < `3`].{role: k, content: p.said}",
        "{id: ref, messages: log.items[?p].{role: to_string(k), content: join('', [p.said])}}",
        "[].log.items[?p].p.said",
    ],
)
def test_select_turns_any_record_into_messages(read, expression):
    assert read("a.jsonl", CALLS, select=expression).pairs == PAIRS


def test_select_keeps_the_spelling_of_a_number(read):
    assert read("a.json", '{"q": "Fee?", "a": 1.50}', select="[q, a]").pairs == [("Fee?", "1.50")]


def test_a_refusal_shows_the_shape_and_an_option_that_reads_it(read):
    calls = [{"log": {"items": call["log"]["items"][:2]}} for call in CALLS]
    with pytest.raises(DataError) as refusal:
        read("a.jsonl", calls)
    assert "{log{items[{k, p{said}}]}}" in str(refusal.value) and "six" not in str(refusal.value)
    expression = shlex.split(str(refusal.value).partition("--select")[2].partition(". Mend")[0])[0]
    assert read("a.jsonl", calls, select=expression).pairs == PAIRS


def test_two_lists_that_could_each_be_the_conversation(read):
    said = [{"author": name, "body": text} for name, text in zip("AB", PAIRS[0], strict=True)]
    with pytest.raises(DataError, match=r"two of its lists.*'(mails|calls)\[\].*'(mails|calls)\["):
        read("a.jsonl", [{"mails": said, "calls": said}])


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.jsonl", {"select": "a["}, "not a JMESPath"),
        ("a.jsonl", {"select": "nothing"}, "finds nothing; its shape"),
        ("a.jsonl", {"select": "abs(log)"}, "--select fails"),
        ("a.jsonl", {"line_pattern": "("}, "not a regular"),
        ("a.jsonl", {"line_pattern": "(?P<words>.*)"}, "needs a group"),
        ("a.jsonl", {"line_pattern": "@(?P<text>.*)"}, "matches no line"),
    ],
)
def test_a_mistaken_option_is_named(read, name, options, cause):
    with pytest.raises(DataError, match=cause):
        read(name, CALLS, **options)


def test_a_line_pattern_reads_interleaved_conversations(read):
    log = "Saved log\n#1|9:01|Ann|Open\ntoday?\n#2|9:02|Bo|Where to?\n#1|9:03||Sam joined\n"
    log += "#1|9:05|Sam|Until six.\n#2|9:06|Sam|To Mill Road.\n"
    pattern = r"#(?P<conversation>\d)\|(?P<time>.*?)\|(?P<speaker>.*?)\|(?P<text>.*)"
    found = read("a.log", log, line_pattern=pattern, assistant=["Sam"])
    assert found.pairs == PAIRS and found.dropped["notice"] == 1


def test_a_line_pattern_with_times_cuts_at_pauses(read):
    lines = [(1, "Ann", 0, 0), (1, "Sam", 0, 1), (2, "Bo", 1, 0), (2, "Sam", 1, 1)]
    log = "".join(f"{who} @ 2024-03-0{day} 09:00 > {PAIRS[n][m]}\n" for day, who, n, m in lines)
    pattern = r"(?<speaker>\w+) @ (?<time>.*?) > (?<text>.*)"
    assert read("a.txt", log, line_pattern=pattern).turns == list(map(list, PAIRS))


LINE = "Thu, 06/13/2024\n8:15AM\tNoa\tOpen today?\n8:17AM\tKei\tUntil six.\n"
COLONS = "14/02/2016 18:20:11: Ann: Open today?\n14/02/2016 18:21:40: Sam: Until six.\n"
HALF_DAYS = "AM: Open today?\nPM: Until six.\n"
HTML = [[f"<p>{text}</p>" for text in PAIRS[0]]]
MAIL = [[PAIRS[0][0], "Until six.\n\nOn 5 May 2024, Ann <a@example.org> wrote:\n> Open today?"]]
POST = {"type": "message", "subtype": "bot_message", "bot_id": "B1", "username": "Kiln"}
SLACK = [
    {"type": "message", "user": "U1", "ts": "1717400000.1", "text": PAIRS[0][0]},
    {**POST, "ts": "1717400001.1", "text": "900 degrees"},
    {**POST, "username": "Kiln", "ts": "1717400002.1", "text": "950 degrees"},
    {"type": "message", "user": "U2", "ts": "1717400003.1", "text": PAIRS[0][1]},
    *({"type": "message", "user": "U1", "ts": f"171{n}500000.1", "text": "Hi"} for n in (7, 8)),
    *({**POST, "ts": f"171{n}500001.1", "text": "Cooling"} for n in (7, 8)),
]


@pytest.mark.parametrize(
    ("name", "content", "cure", "cause"),
    [
        ("a.txt", LINE, (plain_text, "LINE_PATTERNS", {}), "a time and a name"),
        ("a.txt", COLONS, (plain_text, "is_chat_log", lambda lines: False), "a time and a name"),
        ("a.jsonl", HTML, (turns, "as_written", list), "markup"),
        ("a.jsonl", MAIL, (turns, "as_written", list), "earlier mail"),
        ("a.jsonl", SLACK, (marks, "MARKS", ()), "the bot Kiln"),
    ],
)
def test_the_guard_stops_a_file_whose_own_cure_is_off(
    read, monkeypatch, name, content, cure, cause
):
    assert read(name, content).pairs == PAIRS[:1]
    monkeypatch.setattr(*cure)
    with pytest.raises(DataError, match=f"looks misread.*{cause}.*--as-is"):
        read(name, content)
    assert read(name, content, as_is=True).pairs != PAIRS[:1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", HALF_DAYS, "AM and PM"),
        ("a.jsonl", [["customer", "Open today?"], ["agent", "Until six."]], "name of a role"),
        ("a.txt", "1/5/24, 08:10 - Al: Open?\n1/5/24, 19:45 - Bo: Yes.\n", "--gap"),
    ],
)
def test_the_guard_stores_nothing_that_looks_misread(read, tmp_path, name, content, cause):
    with pytest.raises(DataError, match=cause):
        read(name, content)
    assert not (tmp_path / "out-0").exists()


@pytest.mark.parametrize(
    "text", ["10:30 works for me", "At 9.15 am, or later?", "12:30 or 1:30?", "1 < 2 <email>"]
)
def test_ordinary_words_are_no_sign(text):
    assert not any(sign.pattern.search(text) for sign in guard._SIGNS.values())
