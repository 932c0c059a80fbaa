"""The default model, trained with no setting on an invented helpdesk."""

import json
import shutil
from statistics import fmean

import pytest

import pcvae
from data_prep.prepare import prepare
from pcvae.evaluation.scorer import shared_decodings
from pcvae.plans.names import name_plans
from pcvae.runs.checkpoint import PLANS
from pcvae.runs.plans import rename_plan
from pcvae.settings.fields import FALLBACK
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from tests.bank import asking
from tests.cluster.steps import assert_identical
from tests.helpdesk import tickets
from tests.toy import REPLIES

TICKETS = tickets()["test"]
CONVERSATIONS = [ticket.messages for ticket in TICKETS]


@pytest.fixture(scope="module")
def model(helpdesk_run):
    return pcvae.load(helpdesk_run)


def test_values_never_seen_in_training_are_written_as_given(model):
    replies = zip(model.best(CONVERSATIONS, 0), TICKETS, strict=True)
    right = [reply for reply, ticket in replies if all(v in reply.text for v in ticket.values)]
    assert len(right) >= 0.9 * len(TICKETS)
    assert fmean(bool(reply.unsupported) for reply in right) <= 0.02


@pytest.mark.parametrize("driver", ["Zoë O'Brien", "Wen", "Mary Ann van der Berg"])
def test_facts_given_by_the_caller_decide_the_reply_or_there_is_none(model, driver):
    """Training had tool messages and names of two words, so the others may be withheld."""
    facts = {"status": "on its way", "driver": driver, "shipping_fee": "$4.20"}
    true = {
        f"Order K48213 is on its way with our driver {driver}.",
        f"Your driver is {driver}, who is bringing order K48213 today.",
    }
    given = model.suggest("Where is order K48213?", facts=facts)
    looked_up = model.suggest(asking("Where is order K48213?", facts))
    assert {each.reply for each in [*given, *looked_up]} <= true
    assert looked_up or driver.count(" ") != 1


def test_suggestions_are_the_true_answers_and_no_other(model):
    suggested = model.suggest_batch(CONVERSATIONS[:40])
    for shown, best in zip(suggested, model.reply_batch(CONVERSATIONS[:40]), strict=True):
        assert len({each.reply for each in shown}) == len({each.plan for each in shown}) <= 2
        assert best == (shown[0].reply if shown else FALLBACK)
        assert sum(each.probability for each in shown) < 1.001
    found = [
        t.answer in [s.reply for s in shown] for t, shown in zip(TICKETS, suggested, strict=False)
    ]
    assert fmean(found) >= 0.9
    assert [s[:2] for s in model.suggest(CONVERSATIONS[0])] == [s[:2] for s in suggested[0]]


def test_each_kind_of_answer_is_one_plan_and_steering_is_obeyed(model):
    assert 10 <= len(model.plans) == len({each.name for each in model.plans}) <= 14
    assert sum(each.share for each in model.plans) == pytest.approx(1, abs=1e-3)
    for ticket, name in zip(
        TICKETS[:20], model.plans_of([t.answer for t in TICKETS]), strict=False
    ):
        assert model.reply(ticket.messages, plan=name) == ticket.answer
    with pytest.raises(pcvae.SettingsError, match=f"Did you mean '{name}'"):
        model.reply("Hello", plan=name[:-1])


def test_text_unlike_the_training_data_gets_a_low_confidence(model):
    strange = ["What is the capital of Peru?", "zxq vvb", "Wo ist meine Bestellung?", "你好"]
    assert max(reply.confidence for reply in model.best(strange)) < 0.2
    assert min(reply.confidence for reply in model.best(CONVERSATIONS[:40])) > 0.4


@pytest.mark.slow
def test_a_new_name_lasts_through_a_resume_and_an_export(
    default_model, helpdesk_data, tmp_path, pcvae_command
):
    run = shutil.copytree(default_model("helpdesk", helpdesk_data, "trained"), tmp_path / "run")
    model = pcvae.load(run)
    first = model.plans[0]
    rename_plan(run, first.name, "my [first] plan")
    with pytest.raises(pcvae.RunError, match="Another plan is called"):
        rename_plan(run, model.plans[1].name, "my [first] plan")
    steps = model.settings.max_steps + 1
    Trainer(make_job({"max_steps": steps}, run=run)).train()
    renamed = first._replace(name="my [first] plan", names=())
    assert pcvae.load(run).plans == [renamed, *model.plans[1:]]
    assert pcvae_command("export", run, "--out", "out", "--last")[0] == 0
    exported = pcvae.load(tmp_path / "out")
    assert exported.plans[0] == ("my [first] plan", first.share, [], ())
    assert exported.suggest(CONVERSATIONS[0])[0].confidence is not None
    rename_plan(tmp_path / "out", "my [first] plan", "again")
    assert pcvae.load(tmp_path / "out").plans[0].name == "again"


def test_the_default_model_resumes_bit_for_bit_and_can_be_fine_tuned(
    toy_data, helpdesk_run, tmp_path
):
    def train(run, steps):
        choices = {"max_steps": steps, "validation_size": 4, "max_reply_tokens": 4, "device": "cpu"}
        trainer = Trainer(make_job(choices, toy_data, tmp_path / run, helpdesk_run))
        trainer.train()
        return trainer

    train("broken", 2)
    resumed, unbroken = train("broken", 4), train("unbroken", 4)
    assert_identical(resumed.engine.state(), unbroken.engine.state())
    assert resumed.run.latest().read(PLANS) == unbroken.run.latest().read(PLANS)


def test_a_model_with_no_plans_suggests_from_its_candidates(toy_run, toy_seq2seq):
    for model in map(pcvae.load, (toy_run, toy_seq2seq)):
        three = model.suggest("Any trains to Ely?")
        assert three == model.suggest("Any trains to Ely?")
        assert len({each.reply for each in three}) == len(three) >= 2
        assert sum(each.probability for each in three) == pytest.approx(1)
        assert {(each.plan, each.confidence) for each in three} == {(None, None)}
    with pytest.warns(UserWarning, match="trained without facts"):
        model.reply("Any trains to Ely?", facts={"platform": 4})


def test_plans_are_named_by_the_phrase_that_tells_them_apart():
    groups = [["Have a good day, Ann.", "OK. Have a good day!"], ["Have a seat."], ["42"], []]
    names = [own[0] for own in name_plans(groups)]
    assert names == ["have-a-good-day", "have-a-seat", "plan-2", "plan-3"]


def test_a_value_in_lower_case_or_first_in_its_sentence_makes_no_plan_and_no_name(tmp_path):
    def record(number):
        facts = {"agent": ["Ann", "Bo", "Cy"][number % 3], "item": ["pan", "hat"][number % 2]}
        reply = "{agent} will call you." if number % 5 < 2 else "We sent the {item} today."
        return json.dumps({"facts": facts, "messages": [f"Order {number}?", reply.format(**facts)]})

    (tmp_path / "tickets.jsonl").write_text("\n".join(map(record, range(90))))
    prepare(tmp_path / "tickets.jsonl", tmp_path / "data")
    trainer = Trainer(make_job({}, tmp_path / "data", tmp_path / "run"))
    names = [each["name"] for each in json.loads(trainer.descriptions.files[PLANS])]
    assert names == ["we-sent-the", "will-call-you"]


def test_each_different_reply_to_one_question_has_its_own_plan(toy_data, tmp_path):
    latent = Trainer(make_job({}, toy_data, tmp_path)).model.latent
    assert len(set(latent.plans_of([reply for valid in REPLIES.values() for reply in valid]))) == 12


def test_beside_named_plans_another_model_still_draws_its_z(model, toy_run):
    both = [model, pcvae.load(toy_run)]
    assert [each.z_scale for each in shared_decodings(both, {})] == [0, 1]
    assert [each.z_scale for each in shared_decodings(both[::-1], {})] == [1, 0]
