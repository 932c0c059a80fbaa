import json

from data_prep.feedback import FORMAT


def record(*turns, offered, sent, **more):
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]
    return {"format": FORMAT, "messages": messages, "offered": offered, "sent": sent, **more}


def test_the_records_of_one_conversation_are_one_dialogue(read):
    records = [
        record("Hi", offered=["Hello."], sent="Hello, Zed."),
        record("Help", offered=["Yes?"], sent=None),
        record("Hi", "Hello, Zed.", "My code?", offered=[], sent="It is 7.", facts={"code": 7}),
        record("Help", "By phone: what now?", "Nothing", offered=["Bye."], sent="Bye."),
        record("Lost", "A model said this.", "Oh", offered=["Hm."], sent=None),
    ]
    found = read("feedback.jsonl", records)
    assert len(found.rows) == 3 and found.rows[0]["facts"] == [
        {"position": 3, "value": {"code": "7"}}
    ]
    assert found.pairs == [("Hi", "Hello, Zed."), ("My code?", "It is 7."), ("Nothing", "Bye.")]
    assert [each[1:] for each in found.data.split("train").feedback()] == [
        (["Hello."], "Hello, Zed."),
        ([], "It is 7."),
        (["Yes?"], None),
        (["Bye."], "Bye."),
        (["Hm."], None),
    ]


def test_a_line_that_is_being_written_is_passed_over_and_suggestions_are_redacted(read):
    line = json.dumps(record("Mail?", offered=["To ann@example.org."], sent="Yes."))
    (only,) = (
        read("feedback.jsonl", f"{line}\n{line[:50]}", redact=True).data.split("train").feedback()
    )
    assert only.offered == ["To <email>."]
