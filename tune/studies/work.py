"""Train and score one cell, in this process."""

import platform
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from data_prep.storage import Location
from pcvae.devices import choose_device
from pcvae.errors import SettingsError
from pcvae.evaluation.eval_set import EvalSet, context_turns
from pcvae.evaluation.scorer import ModelScorer
from pcvae.replies.responder import load
from pcvae.runs.find import Place
from pcvae.runs.run import Record, Run
from pcvae.training.job import Job, make_job
from pcvae.training.loop import Trainer
from pcvae.workers import Workers
from tune.studies.cells import Cell, Result, read_result, write_result

_SAMPLE_REPLIES = 8


class Training(NamedTuple):
    """The last sitting of a run: on what, for how long, and from which step if that is known."""

    device: str
    seconds: float
    first_step: int | None


def run_cell(
    cell: Cell,
    out: Place,
    runs: Place | None = None,
    interrupted: Callable[[], bool] = lambda: False,
    report: Callable[[Record], None] = lambda record: None,
) -> Result | None:
    """Finish `cell` and store its result under `out`, unless it is there already.

    The weights go under `runs`. If `interrupted` turns true they are saved, None is returned, and
    the next call goes on from there.
    """
    out = Location(out)
    if result := read_result(out, cell.name):
        return result
    if cell.settings is None:
        return _score_baselines(cell, out)
    if cell.population > 1:
        raise SettingsError("Population-based training needs Ray. Run it with --workers 1.")
    job = job_of(cell, out / "runs" if runs is None else Location(runs))
    started, first_step = time.monotonic(), Run(job.run).progress().step
    device = choose_device(job.settings.device)
    if not job.is_finished():
        with job.claimed() as job:
            progress = Trainer(job, Workers(device), report=report).train(interrupted)
        if not progress.finished(job.settings):
            return None
    training = Training(_describe(device), time.monotonic() - started, first_step)
    return score_cell(cell, out, job.run, training)


def job_of(cell: Cell, runs: Location) -> Job:
    assert cell.settings is not None
    _open_data(cell)
    return make_job(cell.settings.model_dump(), cell.data, runs / cell.run_name)


def score_cell(cell: Cell, out: Location, run: Location, training: Training) -> Result:
    """Score a finished run's best checkpoint. A cluster's head may lack its workers' GPUs."""
    assert cell.settings is not None
    started, data = time.monotonic(), _open_data(cell)
    responder = load(run, "cpu" if cell.settings.device == "cpu" else "auto")
    eval_set = EvalSet(data, cell.protocol, responder.vocabulary.words)
    scorer = ModelScorer(responder, eval_set, cell.settings.decoding())
    steps, examples = Run(run).progress().step, len(data.split("train"))
    content = {
        "scores": scorer.scores(),
        "samples": _samples(eval_set, scorer.replies(eval_set.sample(_SAMPLE_REPLIES))),
        "run": cell.run_name,
        "parameters": sum(parameter.numel() for parameter in responder.model.parameters()),
        "steps": steps,
        "epochs": steps * min(cell.settings.batch_size, examples) / examples,
        "device": training.device,
        "seconds": {
            "training": round(training.seconds, 1),
            "scoring": round(time.monotonic() - started, 1),
        },
        "timed_from_step": training.first_step,
    }
    Run(run).prune(keep_latest=1)
    return write_result(out, cell, content)


def _score_baselines(cell: Cell, out: Location) -> Result:
    eval_set = EvalSet(_open_data(cell), cell.protocol)
    places = [eval_set.numbers.index(number) for number in eval_set.sample(_SAMPLE_REPLIES)]
    samples = {
        name: _samples(eval_set, [replies[place] for place in places])
        for name, replies in eval_set.baseline_replies().items()
    }
    return write_result(out, cell, {"scores": eval_set.baselines(), "samples": samples})


def _samples(eval_set: EvalSet, replies: list[str]) -> list[dict[str, Any]]:
    return [
        {"context": context_turns(eval_set.split, number), "reply": reply}
        for number, reply in zip(eval_set.sample(_SAMPLE_REPLIES), replies, strict=True)
    ]


def _open_data(cell: Cell) -> PreparedData:
    data = PreparedData(cell.data)
    if data.fingerprint != cell.fingerprint:
        raise DataError(f"{cell.data} changed after the study began. Repeat the command.")
    return data


def _describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"{platform.machine()} CPU, {threads} thread{'s' * (threads > 1)}"
