import math
from statistics import median

import pytest

from pcvae.runs.run import Run
from pcvae.training.loop import Trainer
from tests.tune.searches.scripted import FAILED, FINISHED, carry_out, validation
from tune.searches import recorder
from tune.searches.confirmation import confirmation
from tune.searches.execute import claimed, has_work
from tune.searches.recorder import Recorder
from tune.searches.state import Search

ONLY_LAMBDA1 = {"lambda2": None, "beta": None, "codebook_size": None}
BUDGET = {"max_steps": 40, "validate_every": 40, "lambda1": 4.0}
SHORT = {"max_steps": 4, "validate_every": 2, "validation_size": 4, "max_reply_tokens": 2}


def test_optuna_closes_in_on_the_optimum_across_a_resumption(planned):
    def error(weight):
        return abs(math.log(weight / 0.1))

    entries = {**ONLY_LAMBDA1, "lambda1": {"min": 0.001, "max": 10, "log": True}}
    search = planned(entries, BUDGET, trials=25)
    carry_out(search, lambda settings, step: -error(settings.lambda1), trials=10)
    carry_out(search, lambda settings, step: -error(settings.lambda1))
    at_random = math.log(100) / 2
    assert median(error(trial.values["lambda1"]) for trial in search.trials[10:]) < at_random / 2


def test_a_trial_that_fails_late_cannot_win_or_cost_the_winner_its_weights(planned):
    search = planned({**ONLY_LAMBDA1, "lambda1": [1, 2]}, BUDGET, scheduler="none")
    record = Recorder(search)
    default, winner, doomed = (search.add({"lambda1": weight}) for weight in (4, 1, 2))
    (weights := search.run_of(winner) / "checkpoints" / "weights").write_bytes(b"")
    for trial, score in ((doomed, 9.0), (winner, 5.0), (default, 1.0)):
        record(trial.name, validation(40, score))
    for trial, end in ((winner, FINISHED), (default, FINISHED), (doomed, FAILED)):
        record(trial.name, end)
    assert search.best() is winner and weights.exists()


@pytest.mark.parametrize(("at_once", "reserved"), [(2, 100), (1, 200)])
def test_time_is_kept_back_for_the_confirmation(planned, monkeypatch, at_once, reserved):
    clock = [0.0]
    monkeypatch.setattr(recorder.time, "monotonic", lambda: clock[0])
    search = planned(choices=BUDGET, minutes=5)
    search.confirms = True
    with claimed(search):
        record = Recorder(search, at_once=at_once)
        record("trial-000", {"kind": "start", "step": 30})
        clock[0] = 25.0
        record("trial-000", validation(40, 1.0))
        clock[0] = 299.0 - reserved
        assert not record.must_stop()
        clock[0] += 2
        assert record.must_stop() and not has_work(search)


@pytest.mark.parametrize(("score", "is_confirmed"), [(6.0, True), (4.0, False)])
def test_a_trial_that_led_when_time_ran_out_is_confirmed(planned, score, is_confirmed):
    search = planned({**ONLY_LAMBDA1, "lambda1": [1, 2]}, BUDGET)
    search.confirms = True
    default, behind = (search.add({"lambda1": weight}) for weight in (4, 1))
    default.validations = [validation(10, 5.0), validation(20, 7.0)]
    behind.validations = [validation(10, score)]
    again = confirmation(search)
    assert search.best() is default and (again is not None) is is_confirmed
    assert not again or (again.settings.max_steps, again.settings.seed) == (10, 1)


def test_an_exchange_is_recorded_only_once_it_is_whole(planned, monkeypatch):
    search = planned(choices=SHORT, scheduler="pbt", trials=2)
    strong, weak = (search.add({"lambda2": 0.05, "beta": beta}) for beta in (1.0, 2.0))
    trainer = Trainer(search.job(strong), report=lambda each: Recorder(search)(strong.name, each))
    trainer.train(lambda: trainer.progress.step >= 2)
    sources = {weak.name: (strong.name, {"lambda2": 0.04, "beta": 1.2})}

    def killed(source, job):
        job.run.remove()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recorder, "copy_run", killed)
        Recorder(search).exchange(2, sources)
    search = Search.open(search.location)
    assert search.exchanged_at == 0 and search.trials == [strong, weak]

    Recorder(search).exchange(2, sources)
    copy = Search.open(search.location).trials[1]
    assert (copy.copies[0]["source"], copy.validations) == (strong.name, strong.validations)
    ours, theirs = (Run(search.run_of(trial)).latest() for trial in (copy, strong))
    for name in ("model.safetensors", "optimizer.safetensors"):
        assert ours.read(name) == theirs.read(name)
    assert ours.progress == theirs.progress and ours.settings.beta == copy.values["beta"] == 1.2
