"""Whole runs, with their checkpoints and validations, on different numbers of workers."""

import shutil

import pytest
import torch

from pcvae.runs import checkpoint
from pcvae.runs.run import Run
from pcvae.training import validation
from pcvae.training.loop import Trainer
from tests.cluster.group import deepspeed_engine, on_workers, train_job
from tests.cluster.steps import relative_error
from tests.toy import tiny_job

pytestmark = pytest.mark.slow

# Two workers get uneven shares of this batch.
ODD = {"batch_size": 15, "dropout": 0.2, "log_every": 1, "candidates": 1, "validation_size": 4}


def one_more_step(workers, job):
    """Returns a key for each example in this worker's part of the batch."""
    trainer, seen = Trainer(job, workers, deepspeed_engine), []
    take_step = trainer.take_step

    def watch(parts):
        [(_, step)] = parts
        seen.extend(step.noise.keys.tolist())  # a hash of the seed, the step and the example
        take_step(parts)

    trainer.take_step = watch
    trainer.train()
    return seen


@pytest.mark.parametrize(("before", "after"), [((2, 2), (1, 3)), ((1, 0), (2, 2))], ids=str)
def test_a_run_continues_on_other_workers_and_another_stage(toy_data, tmp_path, before, after):
    saved = tiny_job(toy_data, tmp_path / "saved", max_steps=3, zero_stage=before[1], **ODD)
    on_workers(before[0], train_job, saved)
    start = Run(saved.run).latest().tensors()

    def go_on(name, size, stage):
        folder = shutil.copytree(tmp_path / "saved", tmp_path / name)
        job = tiny_job(toy_data, folder, max_steps=4, zero_stage=stage)
        batch = sorted(key for part in on_workers(size, one_more_step, job) for key in part)
        run = Run(job.run)
        loss = next(record for record in run.records() if record["step"] == 4)["loss"]
        update = {name: (w - start[name]).float() for name, w in run.latest().tensors().items()}
        del update["latent.quantiser.idle"]  # whole steps, which would swamp the rest
        return batch, loss, update, run.latest().tensors(checkpoint.MOMENTS)

    batch, loss, update, moments = go_on("same", *before)
    moved = go_on("moved", *after)
    assert len(batch) == 15
    assert moved[0] == batch
    assert moved[1] == pytest.approx(loss, rel=1e-5)
    assert relative_error(moved[2], update) < 1e-3
    torch.testing.assert_close(moved[3], moments, rtol=1e-4, atol=1e-6)


def validations(workers, job):
    """The 36 examples as three uneven chunks, then as one, which leaves a worker with none."""
    trainer, results = Trainer(job, workers), []
    for validation._CHUNK in (16, 128):
        results.append(
            validation.validate(trainer.engine.model.eval(), trainer.held_out, workers).figures
        )
    return results


def test_validation_counts_each_example_once_however_it_is_shared(toy_data, tmp_path):
    job = tiny_job(toy_data, tmp_path, validation_size=1000, candidates=1)
    (alone,) = on_workers(1, validations, job)
    assert [figures["replies"] for figures in alone] == [36, 36]
    assert on_workers(2, validations, job) == [alone, alone]
