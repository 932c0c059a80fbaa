"""The verdict between two models, the team's cases, and the guarantee of a threshold."""

import json

import numpy as np
import pytest

from data_prep.errors import DataError
from pcvae.evaluation.cases import read_cases
from pcvae.evaluation.paired import paired_test
from pcvae.evaluation.threshold import find_threshold
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from tests.bank import FEE, HOURS


def test_equally_good_systems_are_seldom_told_apart():
    """Each system has its own luck with a whole conversation, which would fool a test of turns."""
    conversations, verdicts = np.repeat(np.arange(60), 8), []
    for rng in map(np.random.default_rng, range(100)):
        old, new = (100.0 * (rng.random(480) < rng.beta(2, 1, 60)[conversations]) for _ in range(2))
        verdicts.append(paired_test(old, new, conversations).verdict)
    assert verdicts.count("same") >= 90
    assert paired_test(old, old * 0.8, conversations).verdict == "worse"
    assert paired_test(old * 0.8, old, conversations).verdict == "better"


@pytest.mark.parametrize(("contexts", "least_found"), [(150, 0), (2000, 90)])
def test_a_threshold_keeps_its_precision_as_often_as_it_promises(contexts, least_found):
    """A suggestion of confidence c, from 0.5 to 1, is sent with the chance c²."""

    def precision(threshold):
        return (1 - threshold**3) / (3 * (1 - threshold))

    found = []
    for rng in map(np.random.default_rng, range(100)):
        tried = [[(sure, rng.random() < sure**2)] for sure in rng.uniform(0.5, 1, contexts)]
        found += filter(None, [find_threshold(tried, 0.8, 0.9, 0.5)[0]])
    assert len(found) >= least_found
    assert sum(precision(each.min_confidence) < 0.8 for each in found) <= 10


def test_a_threshold_counts_the_suggestion_that_it_would_put_first():
    best, points = find_threshold([[(0.7, False), (0.9, True)]] * 100 + [[]], 0.9, 0.9, 0.65)
    assert best == (0.75, 100, 100) and points[0] == (0.65, 100, 0)
    assert find_threshold([], 0.9, 0.9, 0.65)[0] is None


@pytest.fixture(scope="module")
def run(default_model, bank_data):
    return default_model("bank", bank_data, "stored")


def test_a_model_is_the_same_as_itself_and_a_half_trained_one_is_worse(
    pcvae_command, run, bank_data, tmp_path
):
    status, output, _ = pcvae_command("compare", run, run, "--json")
    result = json.loads(output)
    assert (status, result["verdict"], result["changed"], result["failed_cases"]) == (
        0,
        "same",
        [],
        [],
    )

    Trainer(make_job({"max_steps": 20, "validation_size": 4}, bank_data, tmp_path / "half")).train()
    status, output, _ = pcvae_command("compare", run, "half")
    assert status == 1 and "Verdict: worse" in output and "(no answer)" in output
    assert json.loads(pcvae_command("compare", "half", run, "--json")[1])["verdict"] == "better"


def test_a_failed_case_holds_back_the_release(pcvae_command, run, tmp_path):
    cases = [
        {"messages": [FEE[0]], "must": "$2.50", "must_not": ["free"]},
        {"id": "hours", "messages": [HOURS[0]], "must": "10:30", "must_not": "4 PM"},
        {"messages": ["Which wine goes with oysters?"], "silent": True},
    ]
    (tmp_path / "cases.jsonl").write_text("\r\n\r\n".join(map(json.dumps, cases)), "utf-16")
    status, output, _ = pcvae_command("compare", run, run, "--cases=cases.jsonl", "--json")
    (failed,) = json.loads(output)["failed_cases"]
    assert status == 1 and failed["id"] == "hours"
    assert failed["faults"] == ["It lacks '10:30'.", "It has '4 PM'."]

    (tmp_path / "cases.yaml").write_text("- messages: [hi]\n  mustnot: no")
    status, _, errors = pcvae_command("compare", run, run, "--cases=cases.yaml")
    assert status == 2 and "case 1" in errors and "'must_not'" in errors


def test_the_command_gives_a_threshold_or_says_that_there_is_none(pcvae_command, run):
    status, output, _ = pcvae_command("threshold", run, "--precision=0.5", "--json")
    assert status == 0 and json.loads(output)["min_confidence"] == 0.65
    status, output, _ = pcvae_command("threshold", run, "--precision=0.999")
    assert status == 1 and "No threshold" in output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- messages: [hi]\n  must_not: $25\n  must_not: $15", "stands twice"),
        ('{"messages": ["hi"], "must": "a", "must": "b"}', "stands twice"),
        ("- messages: [hi]\n  must_not: $25, $15", "if it is a list"),
    ],
)
def test_a_case_that_would_pass_by_mistake_is_refused(tmp_path, text, cause):
    (tmp_path / "cases").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_cases(str(tmp_path / "cases"))
