"""A month of new logs and feedback, learnt on top of the bank's model."""

import json
import shutil

import pytest

import pcvae
from data_prep.context import Context
from data_prep.dataset import PreparedData
from data_prep.feedback import Feedback
from data_prep.options import PrepareOptions
from data_prep.prepare import prepare
from data_prep.replay import Replayed
from data_prep.storage import Location
from pcvae.exports.model import export
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.rewording import Rewording
from pcvae.replies.verify import SELDOM_SENT
from pcvae.runs.ancestry import all_data
from pcvae.runs.find import find_checkpoint
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from pcvae.training.subjects import Subjects
from tests.bank import ADDRESS, BALANCE, FEE, HOURS, LOAN, REPORT, asking

NEW_FEE = "A transfer costs $4.00 and takes 3 days."
PETS = "Can my dog come inside?", "Dogs are welcome on a lead."
FILED = {"outcome": "Report filed."}


def month(number):
    """The fee and a wording change, a subject is new, and nobody sends the address."""
    amount = 100 + 7 * number
    question, facts, offered, sent = [
        (FEE[0], None, FEE[1], NEW_FEE),
        (
            BALANCE,
            {"bank": "Harbour", "balance": amount},
            f"Your balance is {amount} in credit.",
            f"You have {amount} to spend.",
        ),
        (PETS[0], None, None, PETS[1]),
        (ADDRESS[0], None, ADDRESS[1], None),
        (HOURS[0], None, HOURS[1], HOURS[1]),
    ][number % 5]
    messages = asking("Hi. " * (number % 2) + question + " " * number, facts)
    return {"messages": messages, "offered": [offered] * bool(offered), "sent": sent}


@pytest.fixture(scope="module")
def parent(default_model, bank_data):
    return default_model("bank", bank_data, "stored")


@pytest.fixture(scope="module")
def month_data(shared_folder):
    def write(folder):
        for split, numbers in ("train", range(100)), ("validation", range(100, 110)):
            lines = (json.dumps(month(number)) + "\n" for number in numbers)
            (folder / f"{split}.jsonl").write_text("".join(lines))
        prepare(folder, folder / "data")

    return shared_folder("month", write) / "data"


@pytest.fixture(scope="module")
def updated(shared_folder, parent, month_data):
    def train(folder):
        Trainer(make_job({}, month_data, folder / "run", parent)).train()

    return shared_folder("updated", train) / "run"


def texts(model, question, facts=None):
    return [each.reply for each in model.suggest(asking(question, facts))]


def test_newer_wording_wins_and_the_older_is_never_shown(updated):
    model = pcvae.load(updated)
    assert texts(model, FEE[0]) == [NEW_FEE]
    assert texts(model, BALANCE, {"bank": "Northern", "balance": 8641}) == [
        "You have 8641 to spend."
    ]
    assert not model.check(FEE[0], FEE[1]).passed
    assert FEE[1] not in [each.text for each in model.macros]
    assert len(model.book.learnt.rewordings) == 2


def test_a_new_subject_is_added_and_the_old_ones_are_kept(updated, parent):
    model, before = pcvae.load(updated), pcvae.load(parent)
    assert texts(model, PETS[0]) == [PETS[1]] and not texts(before, PETS[0])
    assert texts(model, REPORT, FILED) == ["Your report has been submitted."]
    assert texts(model, LOAN, {"decision": "Loan Refused"}) == ["Sadly we cannot lend to you."]
    assert not model.check(
        asking(LOAN, {"decision": "Loan Refused"}), "Good news, your loan is approved."
    ).passed
    assert not texts(model, REPORT, {"error": "timeout"})
    assert set(before.vocabulary.words) - set(model.vocabulary.words) <= {"<private>"}
    assert [plan.name for plan in model.plans] == [plan.name for plan in before.plans]


def test_what_agents_never_send_is_withheld(updated):
    model = pcvae.load(updated)
    assert not texts(model, ADDRESS[0]) and texts(model, HOURS[0]) == [HOURS[1]]
    assert model.check(*ADDRESS).reasons == [SELDOM_SENT]


def test_a_later_month_replays_all_earlier_data_and_may_go_back(
    updated, bank_data, month_data, tmp_path
):
    exported = export(find_checkpoint(updated), Location(tmp_path / "export"))
    assert [each["location"] for each in all_data(exported)] == [str(bank_data), str(month_data)]
    again = shutil.copytree(bank_data, tmp_path / "again")
    Trainer(make_job({"max_steps": 1}, again, tmp_path / "run", exported.location)).train()
    model = pcvae.load(tmp_path / "run")
    assert texts(model, FEE[0]) == [FEE[1]]


def test_without_the_earlier_data_it_says_so_and_steps_gently(updated, month_data, tmp_path):
    saved = find_checkpoint(updated)
    files = saved.read_all() | {"earlier_data.json": b"[]"}
    gone = {"location": str(tmp_path / "gone"), "fingerprint": "0"}
    saved.write(Location(tmp_path / "parent"), files, saved.progress, gone, saved.backbone)
    job, records = make_job({}, month_data, tmp_path / "run", tmp_path / "parent"), []
    assert job.settings.learning_rate < saved.settings.learning_rate
    assert len(Trainer(job, report=records.append).examples) == len(job.open_data().split("train"))
    assert "is not replayed" in records[0]["message"]


@pytest.mark.parametrize("has_data", [True, False])
def test_a_like_reply_on_another_subject_neither_replaces_nor_refuses(tmp_path, has_data):
    old, new, dearer = (
        Macro("", f"A new {thing} costs ${price} and comes by post.", {})
        for thing, price in [("card", 5), ("router", 60), ("card", 9)]
    )
    cards, routers = ([Context([f"I lost my {thing}."])] * 8 for thing in ("card", "router"))
    logs = (json.dumps([f"I lost my card {day}.", old.text]) for day in range(30))
    (tmp_path / "a.jsonl").write_text("\n".join(logs))
    prepare(tmp_path / "a.jsonl", tmp_path / "data", PrepareOptions(holdout=0))
    earlier = PreparedData(tmp_path / "data").split("train")
    subjects = Subjects([earlier] * has_data)
    assert not subjects.is_replaceable(old, new, routers)
    assert subjects.is_replaceable(old, dearer, cards)
    astray = [Feedback(each, [old.text], new.text) for each in routers]
    refused = [Feedback(each, [old.text], dearer.text) for each in cards]
    assert subjects.on_subject(astray + refused) == refused


def test_other_macros_with_a_changed_amount_are_named():
    texts = "Abroad you pay the $25 fee.", "A card is $250.", "The fee is $40."
    learnt = Learnt([Macro("", text, {}, 0.1) for text in texts])
    assert learnt.left_behind(Rewording("The fee is $25.", texts[2])) == learnt.macros[:1]


def test_each_mix_of_old_and_new_data_has_its_own_key_in_the_cache(month_data):
    new = PreparedData(month_data)
    mixes = (Replayed(new, [new], share, lambda reply: False) for share in (0.25, 0.75))
    assert len({new.key, *(each.key for each in mixes)}) == 3


def test_replay_has_its_share_and_nothing_outdated(bank_data, month_data):
    new, is_outdated = PreparedData(month_data), Rewording(FEE[1], NEW_FEE).outdates
    train = Replayed(new, [PreparedData(bank_data)], 0.5, is_outdated).split("train")
    replies = [train.references(number)[0] for number in range(len(train))]
    assert FEE[1] not in replies and ADDRESS[1] in replies
    assert replies.count(NEW_FEE) * 4 / len(replies) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("old", "new", "logs", "is_settled"),
    [
        ("It costs $2.", "It costs $3.", ["It costs $2."] * 9 + ["Hi. It costs $3."] * 5, True),
        ("It costs $2.", "It costs $3.", ["It costs $3.", "It costs $2."] * 5, False),
        ("You have {X} left.", "You have {X}.", ["You have 4.", "You have 5 left."] * 5, False),
        ("You have {X} left.", "You have {X}.", ["You have 4."] * 5, True),
        ("Go {Way}. Done?", "Go {Road}. Done?", ["Go left. Done?"] * 5, False),
    ],
)
def test_a_wording_is_retired_only_once_the_logs_have_left_it(old, new, logs, is_settled):
    assert Rewording(old, new).is_settled(logs) == is_settled
