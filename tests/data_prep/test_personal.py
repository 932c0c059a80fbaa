from collections import Counter

import pytest

from data_prep.personal import redact


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Write to a.b+c@mail.example.org.", "Write to <email>."),
        ("Ring +44 (0)1632 960-123 or (555) 010-0199!", "Ring <phone> or <phone>!"),
        ("tel:01632960123, 555.0199", "tel:<phone>, <phone>"),
        ("4111 1111 1111 1111 or 4111111111111112", "<card> or <number>"),
        ("Account 12345678 at 17:15", "Account <number> at 17:15"),
        ("5550100199@example.org", "<email>"),
    ],
)
def test_details_are_replaced(text, redacted):
    found = Counter()
    assert redact(text, found) == redacted
    assert found.total() == redacted.count("<")


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-03-01 17:15",
        "01.03.2024",
        "TR1234 costs 12345.50",
        "1,000,000",
        "2019-2024",
        "me@5.30",
    ],
)
def test_dates_and_prices_stay(text):
    assert redact(text, Counter()) == text


def test_overlapping_matches_leave_nothing_of_either():
    patterns = ["ann", r"ORD-\d{4}", "mail", "x*"]
    assert redact("ann@example.org ORD-12345678", Counter(), patterns) == "<email> <redacted>"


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
