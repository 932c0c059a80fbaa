import math
from statistics import mean

import pytest

from tests.tune.searches.scripted import carry_out, validation
from tune.searches.execute import has_work
from tune.searches.proposals import propose
from tune.searches.schedule import Halving
from tune.searches.state import Search

ONLY_LAMBDA1 = {"lambda2": None, "beta": None, "codebook_size": None}
BUDGET = {"max_steps": 40, "validate_every": 10, "lambda1": 4.0}
WIDE = {**ONLY_LAMBDA1, "lambda1": {"min": 0.001, "max": 10, "log": True}}


def peaked(settings, step):
    return step - abs(math.log(settings.lambda1 / 0.1))


def test_weak_trials_stop_but_the_default_runs_to_the_end(planned):
    search = planned(WIDE, BUDGET, trials=10, sampler="random")
    carry_out(Halving(search), peaked)
    default, *others = search.trials
    assert (default.values, default.status, default.step) == ({"lambda1": 4.0}, "finished", 40)
    ends = {(trial.status, trial.step) for trial in others}
    assert {("stopped", 10), ("finished", 40)} <= ends
    assert ends <= {("stopped", 10), ("stopped", 20), ("finished", 40)}
    nearest = min(search.trials, key=lambda trial: abs(math.log(trial.values["lambda1"] / 0.1)))
    assert search.best() is nearest and not has_work(search)
    kept = [trial for trial in search.trials if (search.run_of(trial) / "checkpoints").exists()]
    assert kept == [default, nearest]


def test_the_default_goes_on_even_when_it_lags(planned):
    search = planned(WIDE, BUDGET, trials=2)
    schedule = Halving(search)
    default, other = schedule.next_segment().job, schedule.next_segment().job
    assert schedule.on_record(other, validation(10, 9.0)) and schedule.on_record(
        default, validation(10, 0.0)
    )


def test_a_resumed_search_decides_as_an_unbroken_one_does(planned):
    whole = planned(WIDE, BUDGET, trials=8)
    carry_out(Halving(whole), peaked)
    whole.location.remove()
    broken = planned(WIDE, BUDGET, trials=8)
    for _ in range(4):
        carry_out(Halving(broken), peaked, segments=2)
        broken = Search.open(broken.location)
    assert broken.trials == whole.trials


def test_optuna_closes_in_on_the_optimum(planned):
    def late_error(sampler):
        search = planned(WIDE, BUDGET, sampler=sampler)
        for _ in range(25):
            trial = search.add(propose(search))
            trial.validations.append(validation(40, peaked(search.job(trial).settings, 0)))
            trial.status = "finished"
        return -mean(trial.validations[0]["score"] for trial in search.trials[10:])

    assert late_error("optuna") < late_error("random") / 2


@pytest.mark.parametrize("sampler", ["grid", "optuna", "random"])
def test_a_finite_space_is_tried_once_over(planned, sampler):
    entries = {**ONLY_LAMBDA1, "lambda1": [4, 1], "codebooks": {"min": 1, "max": 3}}
    search = planned(entries, BUDGET | {"codebooks": 2}, sampler=sampler, scheduler="none")
    carry_out(Halving(search), peaked)
    tried = sorted((trial.values["lambda1"], trial.values["codebooks"]) for trial in search.trials)
    assert tried == [(weight, books) for weight in (1, 4) for books in (1, 2, 3)]
    assert {trial.status for trial in search.trials} == {"finished"} and not has_work(search)


def test_a_metric_may_be_better_when_lower(planned):
    search = planned(WIDE, BUDGET, trials=5, metric="nll_bound")
    carry_out(Halving(search), lambda settings, step: settings.lambda1 / step)
    assert search.best().values["lambda1"] == min(t.values["lambda1"] for t in search.trials)


def test_a_trial_that_fails_late_cannot_win_or_cost_the_winner_its_weights(planned):
    search = planned({**ONLY_LAMBDA1, "lambda1": [1, 2]}, BUDGET, scheduler="none")
    schedule = Halving(search)
    default, winner, doomed = (schedule.next_segment().job for _ in range(3))
    (winner.run / "checkpoints" / "weights").write_bytes(b"")
    for job, score in ((doomed, 9.0), (winner, 5.0), (default, 1.0)):
        schedule.on_record(job, validation(40, score))
    for job, error in ((winner, None), (default, None), (doomed, "It diverged.")):
        schedule.on_end(job, error)
    assert search.run_of(search.best()) == winner.run and (winner.run / "checkpoints").exists()
