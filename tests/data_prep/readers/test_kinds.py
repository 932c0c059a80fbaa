"""Each file says "Open today?" and is answered "Until six.", among what an export adds."""

import json

import pytest

from data_prep.personal import Redactor

Q, A = PAIR = "Open today?", "Until six."


def message(who, text, **more):
    return {"author": who, "body": text, **more}


def chat(answer, **more):
    return [{"role": "user", "content": Q}, {"role": "assistant", "content": answer, **more}]


def ticket(*others, **more):
    return {"id": 1, "threads": [message("Ann", Q), message("Sam", A), *others], **more}


def slack(second, user, text, **more):
    return {"type": "message", "ts": f"171740000{second}.1", "user": user, "text": text, **more}


RECORDS = {
    "a draft": ticket(message("Sam", "Never.", state="draft")),
    "a system event": ticket(
        message(None, "<x/>", messageType="unknownFutureValue", eventDetail={})
    ),
    "a rename": ticket(message("Sam", "Renamed", type="ChannelNameChange")),
    "media": ticket(
        message("Sam", "cat.png", msg_type="image"), message("Sam", "表情", type="动画表情")
    ),
    "marks in parts": ticket(
        message("Sam", "Shot of 4 May at 09.01.png", content_type="image/png"),
        message("Sam", "Passed to Al", type="system"),
        message("Sam", "Ye", labelIds=["DRAFT"]),
    ),
    "timed pairs": {"messages": [["09:01", "Ann", Q], ["09:02", "Sam", A]]},
    "custom fields": ticket(extras=[{"name": "Plan", "value": "Yearly"}]),
    "annotations": {"turns": [m | {"entities": [{"name": "day", "text": "now"}]} for m in chat(A)]},
    "a thought": [chat(A)[0], {"role": "assistant", "text": "Hm.", "isThought": True}, chat(A)[1]],
    "folded reasoning": chat(f'<details type="reasoning"><summary>2 s</summary>Hm.</details>\n{A}'),
    "a citation": chat(f"{A} \ue200cite\ue202turn0search3\ue201"),
    "wrapped messages": {"items": [{"entry": each, "link": None} for each in chat(A)]},
    "a wrapped ticket": {
        "t": {"description": Q, "requester_id": 5, "notes": [{"note": message(7, A)}]}
    },
    "pairs": {"dialogue": [["Ann", Q], ["Sam", A]]},
    "events": {
        "events": [
            {"event": "slot", "name": "a", "value": "b"},
            {"event": "user", "text": Q},
            {"event": "bot", "text": A},
        ]
    },
    "HTML": {"question": f"<div>{Q}</div>", "answer": "<p>Until&nbsp;<b>six</b>.</p>"},
    "Slack": [
        slack(0, "U1", Q, attachments=[message("Al", "Hi")]),
        {"type": "message", "ts": "1717400001.1", "files": [1]},
        slack(2, "U2", A),
    ],
}
MAILS = [
    f"{A}\n\nOn Tue, 5 Mar 2024 at 09:14, Ann <ann@example.org>\nwrote:\n\n> {Q}",
    f"Am 05.03.2024 um 09:14 schrieb Ann Lee:\n> {Q}\n\n{A}",
    f"{A}\n\n________________________________\nFrom: Ann\nSent: Tuesday\nSubject: Hours\n\n{Q}",
    f"{A}\n\nKind regards,\nSam Roe\nSupport, 020 7946 0817\n\n-----Original Message-----\n{Q}",
    f"{A}\n-- \nSam Roe",
    f"{A}\n\nCheers,\nSam\n\nThis mail is confidential, and is meant for its addressee alone.",
    f"{A}\n\nEm seg., 4 de mar. de 2024 às 09:01, Ann <ann@example.org> escreveu:\n\n> {Q}",
    f"{A} On Mon, Mar 4, 2024 at 9:01 AM Ann wrote: > {Q}",
    f"{A}\n\nSent from my iPhone",
    f"{A}\n\n> {Q}",
    f"> {Q}\n{A}",
    f"<p>{A}</p><div>On 5 May 2024 Ann wrote:</div><blockquote>{Q}</blockquote>",
]
LOGS = [
    f"[LINE] Chat\n\nThu, 06/13/2024\n8:15AM\tNoa\t{Q}\n8:16AM\tKei\t[Sticker]\n8:17AM\tKei\t{A}",
    f"2024년 3월 8일 오후 6:10\n2024년 3월 8일 오후 6:10, 한 : {Q}\n"
    f"2024년 3월 8일 오후 6:12, 회원 : {A}",
    f"--- 2024년 3월 8일 금요일 ---\n[한] [오후 6:10] {Q}\n[회원] [오후 6:12] {A}",
    f"Chat\n(2:01 PM) * Al came *\n(2:01 PM) Al: {Q}\n(2:02 PM) Bo: {A}\n"
    "(2:03 PM) * Al left *\n(2:03 PM) * End *",
    f"3/6/24, 10:00 - Al: {Q}\n3/6/24, 10:01 - Bo: location: https://maps.google.com/?q=5,1\n"
    f"3/6/24, 10:02 - Bo: {A}",
    f"3/6/24, 10:00 - Al: {Q}\n3/6/24, 10:01 - Bo: POLL:\nLunch?\nOPTION: Yes (1 vote)\n"
    f"3/6/24, 10:02 - Bo: {A}",
    f'Thu, 06/13/2024\n8:15AM\tNoa\t{Q}\n8:17AM\tKei\t"Until\nsix."',
]


@pytest.mark.parametrize("kind", RECORDS)
def test_a_kind_of_record(read, kind):
    assert read("a.json", json.dumps(RECORDS[kind])).turns == [[Q, A]]


@pytest.mark.parametrize("mail", MAILS)
def test_quoted_mail_and_signatures_are_left_out(read, mail):
    assert read("a.jsonl", [[message("Ann", Q), message("Sam", mail)]]).turns == [[Q, A]]


@pytest.mark.parametrize(
    "text",
    [
        "Your trip:\nFrom: Ely\nTo: Leeds\nIt leaves at six.",
        "Our hours are these.\nFrom: 9:00\nTo: 17:00\nWrite to help@example.org at any time.",
        "Send this:\nFrom: you@example.org\nTo: us@example.org\nSubject: Return\nWe then pay.",
        "Hi Ann,\nSent from my side today.\nIt arrives on Friday.",
        "The sign says this.\n> Closed on Sundays",
        f"Search our site for:\n> {Q}",
        "Unplug it.\n--\nThen wait ten seconds.",
        "Put `<div></div>` in the page.",
        "Bring:\n- a towel\n- a lock",
        "It is sent.\nThanks, that helps.\nWarning: check your spam mail.",
    ],
)
def test_what_only_looks_like_mail_stays(read, text):
    assert read("a.jsonl", [[message("Ann", Q), message("Sam", text)]]).turns == [[Q, text]]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (
            '<p>See <a href="https://example.org/a">here</a>.</p>',
            "See here (https://example.org/a).",
        ),
        ("<p>Run this:</p><blockquote>reboot</blockquote>", "Run this:\nreboot"),
        ("Yes.\nKind regards,\nSam\nPS: Bring it.", "Yes.\nPS: Bring it."),
    ],
)
def test_cleaning_keeps_what_the_answer_needs(read, given, kept):
    assert read("a.jsonl", [[message("Ann", Q), message("Sam", given)]]).turns == [[Q, kept]]


def test_a_ticket_about_an_event_is_no_system_event(read):
    assert read("a.csv", f"ticket,type,author,body\n1,Event,Ann,{Q}\n1,Event,Sam,{A}").pairs == [
        PAIR
    ]


@pytest.mark.parametrize("log", LOGS)
def test_a_kind_of_log(read, log):
    assert read("a.txt", log).turns == [[Q, A]]


def test_the_side_comes_from_a_requester_or_a_participants_role(read):
    comments = [
        {"author_id": 5, "body": Q},
        {"author_id": 7, "body": A},
        {"author_id": 5, "body": "Ta"},
    ]
    record = {"id": 1, "requester": {"id": 5, "name": "Ann"}, "comments": comments}
    assert read("a.jsonl", [record], assistant=["agent"]).pairs == [PAIR]
    said = [{"ParticipantRole": r, "Content": t} for r, t in (("CUSTOMER", Q), ("AGENT", A))]
    assert read("a.jsonl", [{"Transcript": said}], assistant=["agent"]).pairs == [PAIR]


def test_alternative_questions_and_answers(read):
    found = read("a.jsonl", [{"patterns": [Q, "Open?"], "responses": [A, "Yes."]}])
    assert set(found.pairs) == {(q, a) for q in (Q, "Open?") for a in (A, "Yes.")}
    assert read("a.jsonl", [{"context": ["Hi", "Yes?", Q], "response": A}]).pairs == [PAIR]


def test_a_slack_thread_goes_on_in_the_next_days_file(write, run):
    write("ours/2024-06-03.json", json.dumps([slack(0, "U1", Q, thread_ts="1")]))
    later = write("ours/2024-06-04.json", json.dumps([slack(1, "U2", A, thread_ts="1")]))
    assert run(later.parent).pairs == [PAIR]


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Phone for the delivery is 202-555-0142", "Phone for the delivery is <phone>"),
        ("For my order: 07700 900123", "For my order: <phone>"),
        ("Use it for my order 4111111111111111", "Use it for my order <card>"),
        ("Order 12345 4111 1111 1111 1111 12/26", "Order 12345 <card> 12/26"),
        ("delivery 415 555 0132 9am", "delivery <number>am"),
        ("My contact is #415-555-0132", "My contact is #<phone>"),
        ("delivery 4155550132", "delivery <phone>"),
        ("My order 114-3941689-8772232", "My order 114-3941689-8772232"),
    ],
)
def test_a_plain_phone_or_card_is_hidden_after_any_word(text, hidden):
    assert Redactor([text]).turns() == [hidden]
