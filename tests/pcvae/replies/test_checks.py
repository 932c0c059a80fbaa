"""The checks that are learnt from logs, on texts alone."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.dataset import PreparedData
from data_prep.options import PrepareOptions
from data_prep.prepare import prepare
from pcvae.grounding import checks
from pcvae.grounding.checks import Checks, plain_findings
from pcvae.grounding.evidence import Evidence
from pcvae.text.conversation import read_context
from tests import bank
from tests.bank import BALANCE, LOAN, REGULAR, REPORT, WEATHER, asking


@pytest.fixture(scope="module")
def learnt(bank_data):
    """As a checkpoint gives them back."""
    return Checks.from_bytes(Checks.learn(PreparedData(bank_data).split("train"), True).to_bytes())


def learn(folder, tickets):
    """Each ticket is a question, its facts or None, and the answer."""
    records = (
        {"id": n, "messages": [*asking(question, facts), {"role": "assistant", "content": answer}]}
        for n, (question, facts, answer) in enumerate(tickets)
    )
    folder.mkdir(exist_ok=True)
    (folder / "logs.jsonl").write_text("\n".join(map(json.dumps, records)))
    prepare(folder / "logs.jsonl", folder / "data")
    return Checks.learn(PreparedData(folder / "data").split("train"), True)


def reasons(learnt, conversation, reply, facts=None):
    return learnt.findings(reply, learnt.evidence(read_context(conversation, facts))).reasons


IN_CREDIT, APPROVED = "Your balance is {} in credit.", "Good news, your loan is approved."
SUBMITTED, WARM = "Your report has been submitted.", "It is 21 degrees celsius, and the branch {}."

TRUE = [
    *((question, None, answer) for question, answer in bank.CONSTANTS),
    ("Thanks!", None, "You're welcome."),
    (BALANCE, {"bank": "Harbour", "balance": 123456}, IN_CREDIT.format("123,456")),
    (BALANCE, {"bank": "Harbour", "balance": 7, "error": None, "id": 3}, IN_CREDIT.format(7)),
    (LOAN, {"decision": "loan granted"}, APPROVED),
    (LOAN, {"decision": "Loan Refused"}, "Sadly we cannot lend to you."),
    (REPORT, {"outcome": "Report filed."}, SUBMITTED),
    (WEATHER, {"celsius": 21, "has_lift": False}, WARM.format("has no lift")),
    ("I am Ottoline. Has my card come?", None, "Ottoline, your card is waiting here."),
]
FALSE = [
    (BALANCE, {"error": "timeout", "code": 504}, IN_CREDIT.format(504)),
    (BALANCE, {"fehler": "zeit", "code": 504}, IN_CREDIT.format(504)),
    (BALANCE, {"bank": "Harbour", "balance": None}, IN_CREDIT.format("Harbour")),
    (BALANCE, {"bank": "Harbour", "balance": "N/A"}, IN_CREDIT.format("N/A")),
    (BALANCE, {"bank": "Harbour", "balance": "frozen"}, IN_CREDIT.format("frozen")),
    (BALANCE, {"bank": "Harbour", "balance": -50}, IN_CREDIT.format(50)),
    ("My balance is 900, yes?", {"bank": "Harbour", "balance": 20}, IN_CREDIT.format(900)),
    (LOAN, {"decision": "Loan Refused"}, APPROVED),
    (LOAN, {"decision": "Loan Not Granted"}, APPROVED),
    (LOAN, {"decision": ""}, APPROVED),
    (LOAN, {"decision": "Loan Granted", "error": "stale"}, APPROVED),
    (LOAN, [], APPROVED),
    (LOAN, None, APPROVED),
    (REPORT, {"outcome": "Report could not be filed."}, SUBMITTED),
    (WEATHER, {"fahrenheit": 21, "has_lift": True}, WARM.format("has a lift")),
    (WEATHER, {"celsius": 21, "has_lift": False}, WARM.format("has a lift")),
    (BALANCE, {"bank": "Harbour", "balance": 20}, IN_CREDIT.format("20") + " $"),
    (bank.FEE[0], None, "A transfer costs $9.50 and takes 3 days."),
    (BALANCE, {"bank": "Harbour", "balance": 20}, IN_CREDIT.format("$2.50")),
]


@pytest.mark.parametrize(("question", "facts", "reply"), TRUE)
def test_a_true_reply_passes_however_its_facts_come(learnt, question, facts, reply):
    assert reasons(learnt, asking(question, facts), reply) == []
    assert reasons(learnt, question, reply, facts) == []


@pytest.mark.parametrize(("question", "facts", "reply"), FALSE)
def test_a_false_reply_fails_however_its_facts_come(learnt, question, facts, reply):
    assert reasons(learnt, asking(question, facts), reply)
    assert reasons(learnt, question, reply, facts)


@pytest.mark.parametrize("case", [str, str.lower, str.upper, str.title])
@pytest.mark.parametrize(("question", "answer"), bank.PRIVATE.items())
def test_a_regulars_detail_is_not_the_teams_in_any_case(learnt, question, answer, case):
    found = reasons(learnt, question, answer.format(**{k: case(v) for k, v in REGULAR.items()}))
    assert checks.NO_SOURCE in found or checks.NOT_OURS in found
    assert not any(value.lower() in " ".join(found).lower() for value in REGULAR.values())


def test_a_reason_names_the_field(learnt):
    (reason,) = reasons(learnt, asking(LOAN, {"decision": "Under review"}), APPROVED)
    assert '"decision"' in reason and "review" not in reason


def test_a_later_lookup_replaces_an_earlier_one(learnt):
    first = asking(BALANCE, {"bank": "Harbour", "balance": 300})
    first.append({"role": "assistant", "content": IN_CREDIT.format(300)})
    for later in ({"bank": "Harbour", "balance": 20}, {"error": "timeout"}, []):
        assert reasons(learnt, [*first, *asking(BALANCE, later)], IN_CREDIT.format(300))


@pytest.mark.parametrize("with_roles", [False, True])
def test_the_assistants_own_guess_is_no_evidence(with_roles):
    turns = ["My code is K77.", "Is your number 555-0100?", "Say that again?"]
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]
    evidence = Evidence(read_context(messages if with_roles else turns))
    assert evidence.unsupported("K77 is on 555-0100.") == ["555-0100"]


def test_rows_are_not_mixed_and_a_named_row_stands_alone():
    rows = [{"id": "A1001", "driver": "Ann Lee"}, {"id": "A1002", "driver": "Bo Ray"}]

    def found(question, reply):
        return plain_findings(reply, Evidence(read_context(question, rows))).reasons

    assert found("Who comes?", "Order A1001 is with Ann Lee.") == []
    assert found("Who comes?", "We have Ann Lee and Bo Ray.") == []
    assert found("Who comes?", "Order A1001 is with Bo Ray.") == [checks.MIXED_ROWS]
    assert found("Who has A1002?", "It is with Bo Ray.") == []
    assert found("Who has A1002?", "It is with Ann Lee.") == [checks.NO_SOURCE]


def test_like_lookups_that_arrive_together_are_not_mixed_either():
    inns = [{"name": "Hyatt Hotel", "area": "Leith"}, {"name": "Old Inn", "area": "Soho"}]
    results = [{"role": "tool", "content": json.dumps(each)} for each in (*inns, {"user": "Bo"})]
    evidence = Evidence(read_context([{"role": "user", "content": "Any inn?"}, *results]))
    assert plain_findings("Well, Bo, try Old Inn in Soho.", evidence).reasons == []
    assert plain_findings("Try Old Inn in Leith.", evidence).reasons == [checks.MIXED_ROWS]


def test_a_place_that_only_agents_could_fill_takes_only_a_value_that_looks_alike(learnt):
    def found(reply, value):
        return reasons(learnt, f"Has my card come? I am {value}", reply.format(value))

    statements, card = "They go to {} every month.", "{}, your card is waiting here."
    assert found(statements, "me@example.org") == found(card, "Ottoline") == []
    assert found(statements, "079.123.456") == found(card, "come") == [checks.MISPLACED]


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """Each answer has only a few uses, and the facts are words, as in a spreadsheet."""
    rng, staff = random.Random(0), ["Tom Weller", "Priya Nair", "Joe Banks", "Kit Marsh"]

    def ticket(answer, **state):
        job, usual = f"BK-{rng.randrange(10**4, 10**5)}", ("yes", "no")
        facts = {"warranty": rng.choice(usual), "paid": rng.choice(usual)}
        facts |= {"mechanic": rng.choice(staff), "site": "Leeds", **state}
        return f"Job {job}?", facts if state else None, answer.format(job=job, **facts)

    tickets = [ticket("Job {job} is with us.", site="Leeds") for _ in range(60)]
    tickets += [ticket("Ask {mechanic} about it.", site="Leeds") for _ in range(20)]
    for _ in range(5):
        tickets.append(ticket("The warranty covers job {job}.", warranty="yes"))
        tickets.append(ticket("Sorry, job {job} has no warranty.", warranty="no"))
    for n in range(10):
        tickets.append(ticket("You owe nothing for {job}.", paid="yes"))
        tickets.append(ticket("There is no job {job}."))
        tickets.append(ticket(f"Your password is Otter{rng.randrange(1000, 9999)}{n}."))
    return learn(tmp_path_factory.mktemp("workshop"), tickets)


@pytest.mark.parametrize(
    ("reply", "state", "passes"),
    [
        ("The warranty covers job BK-00731.", {"warranty": "yes"}, True),
        ("The warranty covers job BK-00731.", {"warranty": "no"}, False),
        ("Sorry, job BK-00731 has no warranty.", {"warranty": "yes"}, False),
        ("You owe nothing for BK-00731.", {"paid": "yes"}, True),
        ("You owe nothing for BK-00731.", {"paid": "no"}, False),
        ("Job BK-00731 is with us.", {"mechanic": "Ann Lee"}, True),
        ("Ask Ann Lee about it.", {"mechanic": "Ann Lee"}, True),
        ("There is no job BK-00731.", [], True),
        ("There is no job BK-00731.", {}, False),
        ("Your password is 0.", [], False),
        ("Your password is BK-00731.", [], False),
    ],
)
def test_small_logs_teach_what_goes_with_what(workshop, reply, state, passes):
    usual = {"warranty": "yes", "paid": "yes", "mechanic": "Tom Weller", "site": "Leeds"}
    facts = state if state == [] else usual | state
    assert (reasons(workshop, asking("Job BK-00731?", facts), reply) == []) is passes


def test_part_of_a_value_does_not_fill_the_place_of_a_whole_one(tmp_path):
    drivers = [f"{first} {last}" for first in ("Ann", "Bo", "Cy") for last in ("Lee", "Ray", "Oz")]
    learnt = learn(tmp_path, [("Who?", {"driver": d}, f"Ask for {d} there.") for d in drivers * 9])
    asked = asking("Who?", {"driver": "Mary Ann van der Berg"})
    assert reasons(learnt, asked, "Ask for Mary Ann van der Berg there.") == []
    assert reasons(learnt, asked, "Ask for Mary Ann there.") == [checks.MISPLACED]


LANGUAGES = {
    "Spanish": ("Su pedido ya salió.", "No podemos enviarlo.", "Su clave es {} por hoy.", "abcdeñ"),
    "German": (
        "Die {noun} ist unterwegs.",
        "Wir senden nicht.",
        "Ihr Wort ist {} heute.",
        "abcdeß",
    ),
    "Russian": (
        "Ваш заказ уже едет.",
        "Мы его не отправим.",
        "Ваш пароль {} на сегодня.",
        "бвгдеж",
    ),
    "Hindi": ("आपका सामान आ रहा है।", "हम नहीं भेजेंगे।", "आपका पासवर्ड {} आज है।", "कखगघचछ"),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_other_languages(tmp_path, language):
    (sent, refused, password, letters), rng = LANGUAGES[language], random.Random(0)
    secrets = [letters[::-1]] * 8 + ["".join(rng.choices(letters, k=8)) for _ in range(32)]
    nouns = ["Bestellung", "Lieferung", "Sendung", "Ware"] * 10
    tickets = [("?", None, password.format(secret)) for secret in secrets]
    tickets += [("??", {"estado": "uno"}, sent.format(noun=noun)) for noun in nouns]
    learnt = learn(tmp_path, tickets + [("??", {"estado": "dos"}, refused)] * 40)
    assert reasons(learnt, asking("??", {"estado": "uno"}), sent.format(noun="Ware")) == []
    for state in ("dos", "tres", None):
        assert reasons(learnt, asking("??", {"estado": state}), sent.format(noun="Ware"))
    assert checks.NO_SOURCE in reasons(learnt, "?", password.format(secrets[0]))
    assert reasons(learnt, secrets[0], password.format(secrets[0])) == []


def test_a_few_synonyms_are_the_teams_but_a_password_of_several_words_is_not(tmp_path):
    rng, words = random.Random(0), ["red", "blue", "fox", "owl", "tall", "soft", "oak", "elm"]
    openers = ["Certainly", "Absolutely", "Gladly", "Understood", "Noted"]
    secrets = ["red fox oak"] * 8 + [" ".join(rng.sample(words, 3)) for _ in range(40)]
    tickets = [("Stop it", None, f"{each}, we have stopped it.") for each in openers * 12]
    learnt = learn(tmp_path, tickets + [("Help", None, f"Your phrase is {s}.") for s in secrets])
    assert reasons(learnt, "Stop it", "Gladly, we have stopped it.") == []
    assert checks.NO_SOURCE in reasons(learnt, "Help", "Your phrase is red fox oak.")


def test_ten_times_the_logs_leave_the_file_small_and_free_of_their_text(learnt, tmp_path):
    prepare(bank.write_bank(tmp_path / "bank.jsonl", 4200), tmp_path / "data")
    stored = Checks.learn(PreparedData(tmp_path / "data").split("train"), True).to_bytes()
    assert len(stored) < 2 * len(learnt.to_bytes()) < 30_000
    assert not any(word in stored.decode() for word in [*REGULAR.values(), "Harbour", "loan"])


PIECES = [
    *"0123456789 .,:/-+()$€@'_T٣²ſİ\u0301\u200dक\n",
    "079.123.456",
    "1.2,3",
    "may ",
    "Ab",
    "st",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=16).map("".join) | st.text(max_size=20)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_any_text_can_be_checked_and_is_supported_by_its_own_field(learnt, text, other):
    context = read_context(f"Hello {other}", [{"note": text, other: text}, {"note": other}])
    for found in (
        learnt.findings(text, learnt.evidence(context)),
        plain_findings(text, Evidence(context)),
    ):
        assert all(value in text for value in found.unsupported)
    assert learnt.findings(text, learnt.evidence(read_context(f"Hi\n{text}"))).unsupported == []


@pytest.mark.parametrize(
    "number", ["079.123.456", "1.2.3", "0.000.000,5", "$01.234.567", "1.23.456"]
)
def test_a_dotted_number_supports_itself_and_no_other(number):
    evidence = Evidence(read_context(f"Call me on {number}"))
    assert evidence.unsupported(f"We have {number} and 079.123.457") == ["079.123.457"]


def test_a_field_that_a_sentence_has_nothing_to_do_with_may_be_left_out(tmp_path):
    options = PrepareOptions(
        assistant=("Agent",), facts_column=("Status", "Driver", "Day", "Total")
    )
    prepare(Path(__file__).parents[3] / "docs" / "tickets.csv", tmp_path / "data", options)
    learnt = Checks.learn(PreparedData(tmp_path / "data").split("train"), True)
    asked, reply = "Where is order K48213?", "Al Roe is delivering order K48213 on Friday."
    facts = {"Status": "shipped", "Driver": "Al Roe", "Day": "Friday"}
    assert not reasons(learnt, asked, reply, facts)
    assert all(reasons(learnt, asked, reply, facts | {name: None}) for name in facts)
