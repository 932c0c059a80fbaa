"""Ray Tune's searchers and schedulers on a real cluster, with scores from a formula."""

import math
import time

import pytest

from tests.tune.searches.scripted import script, scripted_trainable
from tune.searches.confirmation import verdict
from tune.searches.execute import claimed, execute, has_work, run_search
from tune.searches.recorder import Recorder
from tune.searches.state import Search
from tune.trials.resources import Resources

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("ray")]

ONLY_LAMBDA1 = {"lambda2": None, "beta": None, "codebook_size": None}
BUDGET = {"max_steps": 40, "validate_every": 10, "lambda1": 4.0}
WIDE = {**ONLY_LAMBDA1, "lambda1": {"min": 0.001, "max": 10, "log": True}}


def peaked(settings, step):
    return step - abs(math.log(settings.lambda1 / 0.1))


@pytest.fixture
def scoring(monkeypatch):
    return lambda score: monkeypatch.setattr(
        "tune.trials.runner.Training", scripted_trainable(score)
    )


@pytest.fixture
def tuned(scoring):
    def run(search, score, at_once=1, until=lambda: False):
        scoring(score)
        with claimed(search) as holder:
            execute(Recorder(search, holder=holder), Resources().layout(), until, at_once)
        return search

    return run


def ended(search):
    return sum(trial.status != "unfinished" for trial in search.trials)


def test_weak_trials_stop_and_a_resumed_search_decides_as_an_unbroken_one(planned, tuned):
    search = tuned(planned(WIDE, BUDGET, trials=10, sampler="random"), peaked)
    default, *others = search.trials
    assert (default.values, default.status, default.step) == ({"lambda1": 4.0}, "finished", 40)
    ends = {(trial.status, trial.step) for trial in others}
    assert {("stopped", 10), ("finished", 40)} <= ends
    assert ends <= {("stopped", 10), ("stopped", 20), ("finished", 40)}
    nearest = min(search.trials, key=lambda trial: abs(math.log(trial.values["lambda1"] / 0.1)))
    assert search.best() is nearest and not has_work(search)
    kept = [trial for trial in search.trials if (search.run_of(trial) / "checkpoints").exists()]
    assert kept == [default, nearest]

    search.location.remove()
    broken = planned(WIDE, BUDGET, trials=10, sampler="random")
    tuned(broken, peaked, until=lambda: ended(broken) == 5)
    assert ended(broken) == 5
    assert tuned(Search.open(broken.location), peaked).trials == search.trials


def test_the_default_goes_on_even_when_it_lags(planned, tuned):
    search = planned(WIDE, BUDGET, trials=3)
    with claimed(search):
        record = Recorder(search)
        for trial in (search.add({"lambda1": weight}) for weight in (0.1, 0.2)):
            for each in script(search.job(trial), peaked):
                record(trial.name, each)

    def slow(settings, step):
        time.sleep(2 * (step == 10))  # so that Tune hears of the strong ones first
        return peaked(settings, step)

    assert tuned(search, slow, at_once=3).trials[0].status == "finished"


@pytest.mark.parametrize("sampler", ["grid", "optuna", "random"])
def test_a_finite_space_is_tried_once_over(planned, tuned, sampler):
    entries = {**ONLY_LAMBDA1, "lambda1": [4, 1], "codebooks": {"min": 1, "max": 3}}
    search = planned(entries, BUDGET | {"codebooks": 2}, sampler=sampler, scheduler="none")
    tuned(search, peaked, at_once=2)
    tried = sorted((trial.values["lambda1"], trial.values["codebooks"]) for trial in search.trials)
    assert tried == [(weight, books) for weight in (1, 4) for books in (1, 2, 3)]
    assert {trial.status for trial in search.trials} == {"finished"} and not has_work(search)


def test_a_metric_may_be_better_when_lower(planned, tuned):
    search = planned(WIDE, BUDGET, trials=6, metric="nll_bound")
    tuned(search, lambda settings, step: settings.lambda1 / step)
    best = search.best()
    assert best.values["lambda1"] == min(t.values["lambda1"] for t in search.trials)
    assert best.status == "finished"


def test_a_population_goes_on_when_the_member_that_it_waits_for_fails(planned, tuned, monkeypatch):
    copied = []
    monkeypatch.setattr(
        "tune.searches.recorder.copy_run",
        lambda source, job: copied.append(
            (source.location.name, job.run.name, (job.run / "step.json").read_json())
        ),
    )
    first = planned(choices=BUDGET, scheduler="pbt", trials=5)
    with claimed(first):
        for beta in (2.0, 3.0, 0.5, 4.999):
            first.add({"lambda2": 0.05, "beta": beta})
        first.save()
    search = tuned(first, lambda s, step: None if s.beta == 4.999 else step + s.beta)
    default, *_, weak, failed = search.trials
    assert [trial.status for trial in search.trials] == ["finished"] * 4 + ["failed"]
    assert copied[0] == ("trial-002", weak.name, 10) and weak.values["beta"] != 0.5
    assert default.values["beta"] == 1 and not default.copies and not failed.copies


@pytest.mark.parametrize("luck", [0, 1])
def test_the_winner_and_the_default_train_again_on_a_new_seed(planned, scoring, luck):
    # With `luck`, the winner leads only on the search's own seed.
    scoring(lambda s, step: step + s.lambda1 * (-1 if luck and s.seed else 1))
    search = planned({**ONLY_LAMBDA1, "lambda1": [1, 8]}, BUDGET, scheduler="none")
    assert not run_search(search, Resources(concurrency=1))
    best, default = (40 - 8, 40 - 4) if luck else (48, 44)
    winner = search.best().name
    assert verdict(search) == {
        "trial": winner,
        "seed": 1,
        "best": best,
        "default": default,
        "held": not luck,
    }
    assert search.best().values == {"lambda1": 8} and not has_work(Search.open(search.location))
