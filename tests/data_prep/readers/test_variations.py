"""The same dialogues, in every format and as people save them, come out the same."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from data_prep.dialogue import Message
from data_prep.markup import cleaned

pytestmark = pytest.mark.slow

DIALOGUES = [
    ["Café, or “tea”; which?", "NA"],
    ['Say "007"', "007"],
    ["It’s £5", "null"],
    ["True", "1.50"],
]
ROLES = ("user", "assistant")


def message_rows(dialogues):
    return [
        {"conversation_id": str(number), "speaker": ROLES[turn % 2], "text": text}
        for number, turns in enumerate(dialogues)
        for turn, text in enumerate(turns)
    ]


def pair_rows(dialogues):
    return [{"context": context, "response": response} for context, response in dialogues]


def listed(key, speaker, text, roles):
    return lambda dialogues: [
        {key: [{speaker: roles[n % 2], text: turn} for n, turn in enumerate(turns)]}
        for turns in dialogues
    ]


RECORDS = {
    "messages": listed("messages", "role", "content", ROLES),
    "sharegpt": listed("conversations", "from", "value", ("human", "gpt")),
    "strings": list,
    "rows": message_rows,
    "pairs": pair_rows,
}


def table(rows, delimiter):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def parquet(records):
    sink = io.BytesIO()
    rows = [record if isinstance(record, dict) else {"turns": record} for record in records]
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()


WRITERS = {
    "jsonl": lambda records: "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records),
    "json": lambda records: json.dumps(records, ensure_ascii=False, indent=1),
    "csv": lambda rows: table(rows, ","),
    "tsv": lambda rows: table(rows, "\t"),
    "txt": lambda dialogues: "\n\n".join(map("\n".join, dialogues)) + "\n",
    "parquet": parquet,
}
TABLES = [f"{shape}.{kind}" for shape in ("rows", "pairs") for kind in ("csv", "tsv")]
TEXTS = [
    *(f"{shape}.{kind}" for shape in RECORDS for kind in ("jsonl", "json")),
    *TABLES,
    "strings.txt",
]
FILES = [*TEXTS, *(f"{shape}.parquet" for shape in RECORDS)]

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank ends": lambda text: f"\n \n{text}\n\n",
    "no last newline": str.rstrip,
}


def render(name, dialogues=DIALOGUES):
    shape, kind = name.split(".")
    return WRITERS[kind](RECORDS[shape](dialogues))


@pytest.mark.parametrize("name", FILES)
def test_plain_and_gzipped(read, name):
    content = render(name)
    assert read(name, content).turns == DIALOGUES
    packed = gzip.compress(content.encode() if isinstance(content, str) else content)
    assert read(f"{name}.gz", packed).turns == DIALOGUES


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_however_it_is_saved(read, name, saved):
    assert read(name, SAVED[saved](render(name))).turns == DIALOGUES


@pytest.mark.parametrize("name", ["messages.jsonl", "strings.json", "rows.csv", "strings.txt"])
def test_encoding_overrides_the_guess(read, name):
    russian = [["Привет", "Здравствуй"]]
    content = render(name, russian).encode("cp1251")
    assert "--encoding" in read(name, content).warnings
    assert read(name, content, encoding="cp1251").turns == russian


@pytest.mark.parametrize("name", TABLES)
def test_as_a_spreadsheet_saves_it(read, name):
    delimiter = "," if name.endswith("csv") else "\t"
    header, body = render(name).split("\n", 1)
    loud = delimiter.join(f" {c.replace('_', ' ').upper()} " for c in header.split(delimiter))
    empty = f"{delimiter * header.count(delimiter)}\n"
    for content in (
        table(RECORDS[name.split(".")[0]](DIALOGUES), ";"),
        f"{loud}\n{body}",
        f'Support chats, "March{empty}\n{header}\n{body}',
        f"{header}\n{empty}" + body.replace("\n", f"\n\n{empty}"),
        f"{header}\n{body}".replace("\n", f"{delimiter}\n"),
        f"{header}\n" + body.replace("\n", f"\n{header}\n", 1),
    ):
        assert read(name, content).turns == DIALOGUES


@pytest.mark.parametrize("name", TABLES)
def test_quoted_line_breaks(read, name):
    dialogues = [["one\n\ntwo, three", "four\nfive"]]
    assert read(name, render(name, dialogues).replace("\n", "\r\n")).turns == dialogues


def test_parquet_headers_in_any_case(read):
    rows = [{" Context ": "a", "RESPONSE": 7}, {" Context ": None, "RESPONSE": None}]
    assert read("a.parquet", parquet(rows)).turns == [["a", "7"]]


def is_words(text):
    """Not a marker, a placeholder or a rule across the page."""
    is_rule = len(text) > 2 and len(set(text)) == 1
    return text and not is_rule and cleaned(Message(None, text)) == Message(None, text)


@pytest.mark.parametrize("name", FILES)
@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=8,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_round_trip(read, name, data):
    # Plain text cannot hold a line break in a turn, and there a colon may end a name.
    awkward = ",;|\"'\\{}[] " + ("" if name.endswith("txt") else "\n\t:")
    letters = st.characters(exclude_categories=["Cc", "Cs", "Cf"], exclude_characters=":：")
    turn = st.text(letters | st.sampled_from(awkward), min_size=1, max_size=12)
    turns = st.lists(
        turn.map(str.strip).filter(is_words), min_size=2, max_size=2 if "pairs" in name else 5
    )
    dialogues = [["Hello", "Hi"], *data.draw(st.lists(turns, min_size=3, max_size=8))]
    assert read(name, render(name, dialogues)).turns == dialogues
