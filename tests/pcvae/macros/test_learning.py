"""What training finds, and where it lasts."""

import json
import re

import pytest

import pcvae
from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.exports.model import export
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.mining import learn_macros, with_parents
from pcvae.plans.terms import is_bad_news
from pcvae.runs.ancestry import learnt_checks
from pcvae.runs.find import find_checkpoint
from pcvae.runs.macros import read_learnt
from pcvae.runs.plans import Plan, fitting_name, plan_code
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from tests.bank import BALANCE, CONSTANTS, LOAN, REGULAR, asking


def test_recurring_replies_get_slots_and_conditions(bank_run):
    macros = pcvae.load(bank_run).macros
    when = {each.text: each.when for each in macros}
    assert when["Your balance is {balance} in credit."] == {}
    assert when["Sadly we cannot lend to you."] == {"decision": "Loan Refused"}
    lift = "It is {celsius} degrees celsius, and the branch has no lift."
    assert when[lift] == {"has_lift": False}
    assert {answer for _, answer in CONSTANTS} <= when.keys()
    assert [each.share for each in macros] == sorted((each.share for each in macros), reverse=True)
    assert len({each.name for each in macros}) == len(macros)


def test_a_value_from_the_message_is_a_slot_and_a_fixed_state_is_words(helpdesk_run):
    macros = pcvae.load(helpdesk_run).macros
    refund = next(each for each in macros if each.text.startswith("I have refunded"))
    assert refund.text == "I have refunded {refund_amount} for order {from_message}."
    assert refund.when == {"status": "refunded"}
    assert sum(each.share for each in macros) == pytest.approx(1, abs=1e-4)


def test_no_macro_and_no_export_has_a_customers_detail(bank_run, tmp_path):
    export(find_checkpoint(bank_run), Location(tmp_path))
    texts = repr(pcvae.load(bank_run).macros) + (tmp_path / "macros.json").read_text()
    texts += (tmp_path / "plans.json").read_text()
    assert [each for each in REGULAR.values() if each.lower() in texts.lower()] == []
    assert pcvae.load(tmp_path).macros == pcvae.load(bank_run).macros


def test_a_parents_macros_stay_with_their_names(bank_data):
    data = PreparedData(bank_data)
    own = [Macro("hours", CONSTANTS[0][1], {}, 0.5), Macro("gone", "We sell stamps.", {}, 0.1)]
    found = with_parents(
        learn_macros(data.split("train"), learnt_checks(data, True), True), Learnt(own)
    )
    named = {each.name: each for each in found.macros}
    assert named["hours"].text == CONSTANTS[0][1] and 0.25 < named["hours"].share < 0.3
    assert named["gone"].share == 0.05


def test_macros_last_through_a_resume_and_a_fine_tune(bank_data, toy_data, tmp_path):
    quick = {"validation_size": 2, "hidden_size": 16, "embedding_size": 16}
    for steps in 1, 2:
        Trainer(make_job({"max_steps": steps, **quick}, bank_data, tmp_path / "a")).train()
    first = read_learnt(find_checkpoint(tmp_path / "a", last=True)).macros
    Trainer(make_job({"max_steps": 1}, toy_data, tmp_path / "b", tmp_path / "a")).train()
    later = pcvae.load(tmp_path / "b").macros
    assert len(first) == 10 and {m.name for m in first} < {m.name for m in later}


def test_a_suggestion_is_named_as_its_macro_and_that_name_asks_for_it(bank_run):
    model, asked = pcvae.load(bank_run), asking(BALANCE, {"bank": "Harbour", "balance": 71})
    first = model.suggest(asked)[0]
    assert (first.plan, first.macro) == ("balance-credit", "balance-credit")
    assert model.reply(asked, plan=first.plan) == first.reply == "Your balance is 71 in credit."
    assert model.suggest(BALANCE, plan=first.plan) == []
    refused = asking(LOAN, {"decision": "Loan Refused"})
    assert model.suggest(refused, plan="good-news-loan-approved") == []


@pytest.mark.parametrize(
    ("reply", "name", "code"),
    [
        ("Take your medicine now.", "take-your-medicine", 0),
        ("Your driver is Dave.", "your-driver", 0),
        ("Your driver waits outside.", "your-driver+waits-outside", 0),
        ("Your table is booked.", "table-is-booked", 1),
    ],
)
def test_a_reply_goes_by_a_name_that_it_has_in_its_words(reply, name, code):
    names = ("take-your-medicine", "your-driver"), ("table-is-booked",)
    plans = [Plan(own[0], 0.5, [], own) for own in names]
    assert fitting_name(plans, 0, reply) == name and plan_code(plans, name) == code
    assert fitting_name([Plan("mine", 1, [])], 0, reply) == "mine"


@pytest.mark.parametrize(
    ("text", "is_bad"),
    [
        ("Your table is booked.", False),
        ("Your table couldn’t be booked.", True),
        ("I tried that. Unfortunately it is full.", True),
        ("No problem, it is booked. It has no lift.", False),
    ],
)
def test_bad_news_is_told_from_good(text, is_bad):
    assert is_bad_news(text) is is_bad


def test_opposite_outcomes_never_share_a_plan(bank_run):
    model = pcvae.load(bank_run)
    good = [each.text for each in model.macros if not is_bad_news(each.text)]
    bad = [f"Sorry, {text}" for text in good] + ["Your report has not been submitted."]
    assert len(good) > 5 and set(model.plans_of(good)).isdisjoint(model.plans_of(bad))


def test_the_command_lists_them_and_writes_a_file_that_changes_nothing(pcvae_command, bank_run):
    code, out, err = pcvae_command("macros", bank_run)
    assert code == 0 and "when decision: Loan Refused" in out
    assert re.search(r"10 macros cover 6\d% of the training replies", err)
    listed = json.loads(pcvae_command("macros", bank_run, "--json", "--out", "m.yaml")[1])
    assert list(listed[0]) == ["name", "text", "when", "share"]
    assert (
        json.loads(pcvae_command("macros", bank_run, "--json", "--macros", "m.yaml")[1]) == listed
    )
    code, _, err = pcvae_command("macros", bank_run, "--out", "m.yaml")
    assert code == 2 and "exists" in err
