import tempfile

import pytest

from data_prep.options import PrepareOptions
from data_prep.personal import Redactor
from data_prep.prepare import prepare


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Write to a.b+c@mail.example.org.", "Write to <email>."),
        ("Ring +44 (0)1632 960-123 or (555) 010-0199!", "Ring <phone> or <phone>!"),
        ("tel:01632960123, 555.0199", "tel:<phone>, <phone>"),
        ("4111 1111 1111 1111 or 4111111111111112", "<card> or <number>"),
        ("Account 12345678 at 17:15", "Account <number> at 17:15"),
        ("5550100199@example.org", "<email>"),
        ("I'm on (303) 555 - 0112, or 303‑555‑0113", "I'm on <phone>, or <phone>"),
        ("Try 303/555/0114 or 06 12 34 56 78.", "Try <phone> or <phone>."),
        ("About my order: I'm on 3035550115", "About my order: I'm on <phone>"),
        ("Ask about the delivery. 303-555-0119", "Ask about the delivery. <phone>"),
        ("My phone # 5550116", "My phone # <phone>"),
        ("Use 5500  0000  0000  0004 for the order", "Use <card> for the order"),
        ("Pay GB82 WEST 1234 5698 7654 32 today", "Pay <number> today"),
        ("It is 078-05-1120", "It is <phone>"),
        ("jo.bloggs (at) example (dot) org, or jo @ example . com", "<email>, or <email>"),
        ("Mail jo dot bloggs at example dot com today", "Mail <email> today"),
    ],
)
def test_details_are_replaced(text, redacted):
    redactor = Redactor([text])
    assert redactor.turns() == [redacted]
    assert redactor.found.total() == redacted.count("<")


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-03-01 17:15",
        "01.03.2024",
        "TR1234 costs 12345.50",
        "1,000,000",
        "2019-2024",
        "me@5.30",
        "From 14/03/2024 - 16/03/2024, at 1200 - 1500 a night",
        "Look at example.com",
        "Where is order 3035550117?",
        "Invoice no. 55512-90817 and ticket #303-555-0118",
        "It says INV-2023-4410927 and 1Z999AA10123456784",
        "The parcel you sent, 88213907, is late",
    ],
)
def test_dates_prices_and_order_numbers_stay(text):
    assert Redactor([text]).turns() == [text]


def test_overlapping_matches_leave_nothing_of_either():
    patterns = ["ann", r"ORD-\d{4}", "mail", "x*"]
    redactor = Redactor(["ann@example.org ORD-12345678"], patterns=patterns)
    assert redactor.turns() == ["<email> <redacted>"]


def test_details_are_counted_and_stay_unless_redacted(read):
    chat = [
        [
            {"from": "zed@example.org", "value": "I am Zed, on 01632 960123."},
            {"from": "Agent", "value": "Hello Zed."},
        ]
    ]
    plain = read("a.jsonl", chat)
    assert plain.report["personal_details"] == {"phone": 1} and "--redact" in plain.warnings
    assert "960123" in plain.turns[0][0]

    redacted = read("a.jsonl", chat, redact_pattern=("Zed",))
    assert redacted.turns == [["I am <redacted>, on <phone>.", "Hello <redacted>."]]
    assert "<phone>" in redacted.data.vocabulary and "--redact" not in redacted.warnings
    for file in redacted.data.location.local_path.rglob("*.*"):
        stored = file.read_bytes().lower()
        assert b"960123" not in stored and b"zed@" not in stored and b" zed" not in stored
        assert b'"zed' not in stored


def test_a_value_has_one_stand_in_throughout_its_dialogue(read):
    facts = {"orderId": 3035550121, "phone": "555 0122", "contact": "kim@example.org"}
    turns = ["Is 3035550121 sent?", "Yes. Is 5550122 yours?", "What booking number?", "3035550123"]
    (row,) = read("a.jsonl", [{"facts": facts, "turns": turns}], redact=True).rows
    assert row["turns"] == [turns[0], "Yes. Is <phone> yours?", *turns[2:]]
    hidden = {"orderId": "3035550121", "phone": "<phone>", "contact": "<email>"}
    assert row["facts"] == [{"position": 0, "value": hidden}]


def test_no_name_of_a_file_or_column_is_stored_unredacted(write, run, tmp_path):
    table = "id,speaker,zed@example.org,region\n1,A,a,zed@example.org\n1,B,b,north\nbroken\n"
    write("zed@example.org/chat with zed@example.org.csv", table)
    write("zed@example.org/zed@example.org.png", "")
    options = {"redact": True, "skip_bad": True, "text_column": "zed@example.org"}
    result = run(tmp_path / "zed@example.org", **options)
    assert result.report["files"][0]["name"] == "chat with <email>"
    for file in result.data.location.local_path.rglob("*.*"):
        assert b"zed@" not in file.read_bytes()


def test_an_archive_is_never_unpacked_under_a_name(write, zipped, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    source = write("a.zip", zipped({"a.txt": "Mail zed@example.org\nI will.\n"}))
    left = []

    def look(_):  # this is what a process killed now would leave
        left.extend(file.read_bytes() for file in scratch.rglob("*") if file.is_file())

    prepare(source, tmp_path / "out", PrepareOptions(redact=True, holdout=0), progress=look)
    assert left and not any(b"zed@" in content for content in left)
