from statistics import fmean

import pytest

import pcvae
from data_prep.dataset import PreparedData
from pcvae.evaluation import evaluate
from pcvae.evaluation.answers import Answers
from pcvae.evaluation.eval_set import EvalSet
from pcvae.evaluation.protocol import Protocol
from pcvae.evaluation.scorer import purity
from pcvae.metrics.rouge import suggestion_scores
from pcvae.replies.candidate import Candidate
from tests.toy import REPLIES
from tests.toy_dialogues import write_dialogues

PAIRS = [(context, reply) for context, valid in REPLIES.items() for reply in valid] * 3
REFERENCES = [[reply] for _, reply in PAIRS]


def test_suggestions_and_steering_are_those_that_a_user_gets(toy_plans_run, toy_data):
    model = pcvae.load(toy_plans_run)
    scores = evaluate(model, PreparedData(toy_data))
    suggested = {
        text: [one.reply for one in model.suggest(text, abstain=False)] for text in REPLIES
    }
    expected = suggestion_scores([suggested[context] for context, _ in PAIRS], REFERENCES)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    obeyed = [
        model.plans_of([model.reply(text, plan=plan, abstain=False)]) == [plan]
        for text in REPLIES
        for plan in list(model.plan_probabilities(text))[:5]
    ]
    assert scores["plan_obeyed"] == pytest.approx(fmean(obeyed))
    assert scores["plan_purity"] is None  # this data has no acts
    assert scores["confidence_curve"][-1]["rouge_at_3"] == pytest.approx(scores["rouge_at_3"])
    # Each context has three replies in training, and retrieval finds them all.
    assert scores["baselines"]["retrieval"]["rouge_at_3"] == pytest.approx(100)


def test_one_decoding_gives_both_the_reply_and_the_suggestions(toy_plans_run, toy_data):
    model, data = pcvae.load(toy_plans_run), PreparedData(toy_data)
    both = evaluate(model, data, skip=["baselines", "likelihood", "plans"])
    alone = evaluate(model, data, skip=["baselines", "likelihood", "plans", "suggestions"])
    assert all(both[key] == alone[key] for key in ("bleu", "distinct_2", "mean_length"))
    assert [point["confidence"] for point in both["confidence_curve"]] == pytest.approx(
        [point["confidence"] for point in alone["confidence_curve"]]
    )


def test_purity(toy_plans_run, tmp_path):
    assert purity("aaabb", "xxyyz") == 3 / 5
    model, data = pcvae.load(toy_plans_run), PreparedData(write_dialogues(tmp_path))
    split = data.split("test")
    turns = [split.window(number).reply for number in range(len(split))]
    expected = purity(model.plans_of([*map(split.text, turns)]), [*map(split.act, turns)])
    scores = evaluate(model, data, probe_limit=1, skip=["baselines", "likelihood", "suggestions"])
    assert scores["plan_purity"] == expected
    assert "rouge_at_3" not in scores


def test_scores_by_confidence(toy_data):
    replies = [
        Candidate(true if number % 2 else "Zebra", (), (), 1, confidence=number % 2 * 0.8)
        for number, (true,) in enumerate(REFERENCES)
    ]
    scores = Answers(EvalSet(PreparedData(toy_data), Protocol()), replies).by_confidence()
    halves, curve = scores["by_confidence"], scores["confidence_curve"]
    assert [half["bleu"] for half in halves.values()] == pytest.approx([100, 0])
    assert [point["confidence"] for point in curve] == [0.8] * 5 + [0] * 5
    assert (curve[4]["coverage"], curve[4]["bleu"]) == pytest.approx((0.5, 100))
    assert curve[-1]["coverage"] == 1
