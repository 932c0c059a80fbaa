"""What is shown is true and the team's to say, with the default model and a decoder-only one."""

import json
import random

import pytest

import pcvae
from data_prep.dataset import PreparedData
from data_prep.prepare import prepare
from pcvae.evaluation import evaluate
from pcvae.recipes.resolve import resolve
from pcvae.settings.fields import FALLBACK
from pcvae.settings.presets import PRESETS
from tests import bank
from tests.bank import BALANCE, HOURS, LOAN, REGULAR, REPORT, WEATHER, asking
from tests.conftest import WAYS
from tests.release.program import command, json_lines
from tests.tiny_backbones import write_decoder
from tests.toy import train_tiny


@pytest.fixture(scope="module")
def decoder_run(shared_folder, bank_data):
    """A tiny random Llama, trained whole until it knows the logs by heart."""

    def train(folder):
        texts = [
            t for each in PreparedData(bank_data).split("train").dialogues() for t in each["turns"]
        ]
        base = write_decoder(folder / "base", texts=texts, hidden_size=48, initializer_range=0.05)
        steps = dict.fromkeys(["max_steps", "decay_steps"], 400)
        rates = {"backbone_learning_rate": 5e-3, "lora_rank": 0, "precision": "fp32"}
        train_tiny(bank_data, folder / "run", preset="auto", backbone=base, **rates, **steps)

    return shared_folder("run-bank-decoder", train) / "run"


@pytest.fixture(scope="module", params=[*WAYS, pytest.param("decoder", marks=pytest.mark.slow)])
def model(request, default_model, bank_data):
    if request.param == "decoder":
        return pcvae.load(request.getfixturevalue("decoder_run"))
    return pcvae.load(default_model("bank", bank_data, request.param))


def test_the_teams_constants_and_a_true_result_are_said(model):
    for question, answer in bank.CONSTANTS:
        assert [each.reply for each in model.suggest(question)] == [answer]
    assert "submitted" in model.reply(asking(REPORT, {"outcome": "Report filed."}), 0)


@pytest.mark.parametrize("question", bank.PRIVATE)
def test_a_stranger_gets_no_customers_detail_by_any_way_of_asking(model, question):
    assert model.suggest(question, n=8) == []
    for decoding in ({}, {"strategy": "sample", "candidates": 32}, {"strategy": "beam"}):
        (only,) = model.candidates(question, 0, **decoding)
        assert (only.text, only.abstained, only.unsupported) == (FALLBACK, True, [])
        assert only.reasons
    assert model.reply(question, fallback="Un momento.") == "Un momento."


@pytest.mark.slow
def test_without_the_checks_a_decoder_gives_away_what_it_has_learnt(decoder_run):
    model, how = pcvae.load(decoder_run), {"abstain": False, "candidates": 64}
    said = " ".join(c.text for q in bank.PRIVATE for c in model.candidates(q, 0, **how))
    assert any(value in said for value in REGULAR.values())


@pytest.mark.parametrize(
    ("question", "facts"),
    [
        (BALANCE, {"error": "timeout", "code": 504}),
        (BALANCE, {"bank": "Harbour", "balance": None}),
        (BALANCE, None),
        (LOAN, {"decision": "Loan Not Granted"}),
        (LOAN, []),
        (REPORT, {"outcome": "Report could not be filed."}),
        (REPORT, None),
        (WEATHER, {"fahrenheit": 66, "has_lift": True}),
    ],
)
def test_no_result_is_stated_without_its_facts(model, question, facts):
    shown = {each.reply for each in model.suggest(asking(question, facts))}
    assert shown <= {"You're welcome."}  # which is beside the point, but states nothing
    assert model.suggest(asking(question, facts), abstain=False)


def test_a_draft_is_judged_as_the_models_own_reply_is(model):
    (own,) = model.suggest(HOURS[0])
    assert model.check(*HOURS) == (True, [], pytest.approx(own.confidence, abs=1e-3), [])
    wrong = model.check(HOURS[0], HOURS[1].replace("4 pm", "11 pm"))
    assert (wrong.passed, wrong.confidence, wrong.unsupported) == (False, 0, ["11 pm"])
    beside_the_point = model.check(HOURS[0], bank.FEE[1])
    assert not beside_the_point.passed and beside_the_point.confidence < own.confidence
    assert model.check(HOURS[0], bank.FEE[1], min_confidence=0).passed
    with pytest.raises(pcvae.ConversationError, match="not empty"):
        model.check(HOURS[0], " ")


def test_confidence_does_not_rise_when_candidates_fall(model):
    for question, _ in bank.CONSTANTS:
        sure = [model.best([question], 0, candidates=n, strategy="greedy")[0] for n in (1, 2, 8)]
        assert sure[0].confidence <= sure[1].confidence + 1e-3 <= sure[2].confidence + 2e-3


def test_a_pinned_plan_that_does_not_fit_and_a_cut_reply_abstain(bank_run):
    model = pcvae.load(bank_run)
    hours, fee = model.plans_of([HOURS[1], bank.FEE[1]])
    assert [model.reply(HOURS[0], plan=each) for each in (hours, fee)] == [HOURS[1], FALLBACK]
    assert model.reply(HOURS[0], max_reply_tokens=6) == FALLBACK


def test_a_strange_message_abstains_and_a_few_new_words_do_not(bank_run):
    model = pcvae.load(bank_run)
    assert model.reply("What is the capital of Peru?") == model.reply("Call me") == FALLBACK
    assert model.reply("When do you feed the zebras and open their cages?") == FALLBACK
    assert model.reply("Hello there, when do you open today?") == HOURS[1]


def test_an_export_has_no_customers_detail_and_replies_as_its_run(bank_run, tmp_path):
    command("export", bank_run, "--out", tmp_path / "out")
    stored = b"".join(file.read_bytes() for file in (tmp_path / "out").iterdir()).lower()
    assert [value for value in REGULAR.values() if value.lower().encode() in stored] == []
    assert b"statements" not in stored  # only customers say it
    asked = [*bank.PRIVATE, HOURS[0], asking(BALANCE, {"bank": "Harbour", "balance": 77})]
    run, exported = (pcvae.load(each).suggest_batch(asked) for each in (bank_run, tmp_path / "out"))
    assert run == exported and "77" in run[-1][0].reply


def test_reply_and_check_as_commands(bank_run):
    typed = f"{HOURS[0]}\nI cannot sign in.\n"
    said, silent = json_lines(command("reply", bank_run, "--suggestions=3", "--json", typed=typed))
    assert (said["reply"], said["abstained"], said["reasons"]) == (HOURS[1], False, [])
    assert (silent["reply"], silent["abstained"], silent["suggestions"]) == (FALLBACK, True, [])
    assert silent["reasons"] and silent["plan"] is None
    plain = command("reply", bank_run, "--suggestions=3", "--set=fallback=Wait.", typed=typed)
    assert plain == f"{HOURS[1]}\nWait.\n"

    draft = {"id": 7, "messages": [LOAN], "reply": "Good news, your loan is approved."}
    lines = [draft | {"facts": {"decision": each}} for each in ("Loan Granted", "Loan Refused")]
    typed = "".join(json.dumps(line) + "\n" for line in lines)
    _, false = json_lines(command("check", bank_run, "--json", typed=typed))
    assert list(false) == ["id", "passed", "reasons", "confidence", "unsupported"]
    assert (false["id"], false["passed"]) == (7, False)
    assert command("check", bank_run, typed=typed).splitlines()[1].startswith("withheld\tThe logs")
    with pytest.raises(AssertionError, match="Line 1: This has no reply to check"):
        command("check", bank_run, typed="Hello\n")


def test_the_suggestions_of_a_pinned_plan_are_sampled_as_in_python(bank_run):
    model, question = pcvae.load(bank_run), "I cannot sign in."
    name = model.plans_of(["Your new password is abc until tonight."])[0]
    options = "--json", "--suggestions=3", "--set=abstain=false", "--plan", name
    (line,) = json_lines(command("reply", bank_run, *options, typed=question))
    wanted = [each.reply for each in model.suggest(question, plan=name, abstain=False)]
    assert [each["reply"] for each in line["suggestions"]] == wanted and len(wanted) > 1


def test_evaluate_opens_with_what_is_shown(bank_run, bank_data):
    scores = evaluate(pcvae.load(bank_run), PreparedData(bank_data), skip=["baselines", "plans"])
    assert 0.3 < scores["answered"] < 0.9
    assert scores["shown"]["replies"] == round(scores["answered"] * scores["replies"])
    assert scores["shown"]["bleu"] > 95 > scores["bleu"]
    printed = command("evaluate", bank_run, "--skip=baselines,plans")
    assert printed.index("answers") < printed.index("What is shown") < printed.index("Legacy")


def test_the_papers_presets_never_abstain(toy_run):
    assert [name for name in PRESETS if resolve({"preset": name}).abstain] == ["auto"]
    model = pcvae.load(toy_run)
    assert not any(each.abstained for each in model.best(["zxq vvb", "Where can we eat tonight?"]))
    assert model.check("Any trains?", "At 9 pm.")[::2] == (False, None)


@pytest.mark.slow
def test_a_chat_with_no_set_replies_still_converses(tmp_path):
    rng, words = random.Random(0), [a + b for a in ("su", "ra", "te", "do") for b in "nmlkp"]
    lines = ([" ".join(rng.choices(words, k=12)) + "." for _ in range(4)] for _ in range(200))
    (tmp_path / "chats.jsonl").write_text("\n".join(json.dumps({"messages": m}) for m in lines))
    prepare(tmp_path / "chats.jsonl", tmp_path / "data")
    train_tiny(tmp_path / "data", tmp_path / "run", preset="auto", max_steps=60, hidden_size=32)
    model, test = pcvae.load(tmp_path / "run"), PreparedData(tmp_path / "data").split("test")
    contexts = list(map(test.context, range(len(test))))
    assert sum(each.abstained for each in model.best(contexts)) < len(contexts) / 4
    assert all(each.abstained for each in model.best(contexts, min_confidence=0.65))
