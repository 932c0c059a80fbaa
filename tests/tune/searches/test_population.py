import pytest

from pcvae.runs.run import Run
from pcvae.training.loop import Trainer
from tune.searches import population
from tune.searches.population import Population
from tune.searches.state import Search

SHORT = {"max_steps": 4, "validate_every": 2, "validation_size": 4, "max_reply_tokens": 2}


def train_here(schedule, segment):
    trainer = Trainer(segment.job, report=lambda record: schedule.on_record(segment.job, record))
    trainer.train(lambda: trainer.progress.step >= segment.until)
    schedule.on_end(segment.job, None)


def test_members_wait_for_each_other_and_a_broken_exchange_is_made_again(planned, monkeypatch):
    search = planned(choices=SHORT, scheduler="pbt", trials=3, metric="nll_bound")
    schedule = Population(search)
    *early, late = (schedule.next_segment() for _ in range(3))
    for segment in early:
        train_here(schedule, segment)
    assert schedule.next_segment() is None and schedule.is_waiting()
    train_here(schedule, late)
    strong, *rest = sorted(search.trials, key=lambda trial: trial.validations[0]["nll_bound"])
    weak = [trial for trial in rest if trial.name != "trial-000"][-1]

    def killed(source, job):
        job.run.remove()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(population, "copy_run", killed)
        schedule.next_segment()

    search = Search.open(search.location)
    schedule = Population(search)
    segments = list(iter(schedule.next_segment, None))
    assert [segment.until for segment in segments] == [4, 4, 4] and not schedule.is_waiting()
    (copy,) = (trial for trial in search.trials if trial.copies)
    assert (copy.name, copy.copies[0]["source"]) == (weak.name, strong.name)
    assert all(copy.values[name] != strong.values[name] for name in search.space)
    ours, theirs = (Run(search.run_of(trial)).latest() for trial in (copy, strong))
    for name in ("model.safetensors", "optimizer.safetensors"):
        assert ours.read(name) == theirs.read(name)
    assert ours.progress == theirs.progress and ours.settings.beta == copy.values["beta"]
