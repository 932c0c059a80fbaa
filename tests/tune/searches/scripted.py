"""Searches with scores from a formula, to test their decisions without training."""

from itertools import count, islice

from tune.searches.execute import claimed
from tune.searches.recorder import Recorder
from tune.searches.samplers import Optuna
from tune.searches.state import DIRECTIONS
from tune.trials.trainable import Training

FINISHED = {"kind": "end", "status": "finished", "error": None}
FAILED = {"kind": "end", "status": "failed", "error": "=It diverged."}


def validation(step, score):
    figures = dict.fromkeys(DIRECTIONS, 0.5) | {"score": score, "nll_bound": score}
    return {"kind": "validation", "step": step, **figures}


def script(job, score, after=0):
    """A trial's records. `score` takes its settings and a step; if that gives None, it fails."""
    job.record()
    every = job.settings.validate_every
    for step in range(after + every, job.settings.max_steps + 1, every):
        (job.run / "checkpoints" / "weights").write_bytes(b"")
        if (figure := score(job.settings, step)) is None:
            yield FAILED
            return
        yield validation(step, figure)
    yield FINISHED


def carry_out(search, score, trials=None):
    """Each trial to its end, with Optuna and no cluster."""
    with claimed(search):
        sampler, record = Optuna(search), Recorder(search)
        for number in islice(count(), trials):
            if (config := sampler.suggest(str(number))) == sampler.FINISHED:
                return
            trial = search.trial(config["trial"])
            if trial.status == "unfinished":
                for each in script(search.job(trial), score):
                    record(trial.name, each)
            sampler.on_trial_complete(str(number), search.peak(trial))


def scripted_trainable(score):
    """For the real Tuner. A paused trial goes on from the step that it noted in its run."""

    class Scripted(Training):
        def _train(self, job):
            note = job.run / "step.json"
            for record in script(job, score, note.read_json() if note.exists() else 0):
                if self._stopping:
                    return
                if record["kind"] == "end":
                    yield record | {"done": True}
                    return
                note.write_json(record["step"])
                is_last = record["step"] == job.settings.max_steps
                yield record | ({"done": True, "status": "finished"} if is_last else {})

    return Scripted
