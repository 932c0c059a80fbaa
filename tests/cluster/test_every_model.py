"""Every registered model on two DeepSpeed workers, against plain torch in one process."""

import pytest
import torch

from pcvae.training.engine import TorchEngine
from pcvae.training.feed import feed
from pcvae.training.loop import Trainer
from pcvae.workers import Workers
from tests.cluster.group import deepspeed_engine, on_workers, widen_deepspeed
from tests.cluster.steps import assert_identical, with_settings
from tests.toy_dialogues import MODELS, quick_job, write_dialogues

pytestmark = pytest.mark.cluster


def stages(name):
    """test_engine.py takes PCVAE's parts through every stage."""
    return [3] if name.startswith("pcvae") else [2, 3]


def five_steps(job, workers, make_engine):
    """The loop's own steps, random restarts included, in float64."""
    trainer = Trainer(job, workers, lambda model, workers: make_engine(model.double(), workers))
    batches = feed(trainer.examples, trainer.order, workers, 0)
    for _ in range(5):
        trainer.take_step(next(batches))
    return trainer.engine.state()


def train_all(workers, jobs):
    widen_deepspeed()
    return {
        (name, stage): five_steps(with_settings(job, zero_stage=stage), workers, deepspeed_engine)
        for name, job in jobs.items()
        for stage in stages(name)
    }


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    data = write_dialogues(folder)
    # Odd sizes, so that neither a batch nor a parameter divides evenly between two workers.
    odd = {"batch_size": 7, "hidden_size": 15, "latent_size": 3}
    return {name: quick_job(name, data, folder / name, dropout=0.2, **odd) for name in MODELS}


@pytest.fixture(scope="module")
def states(jobs):
    """By rank. One group trains them all, since starting it takes longer than the training."""
    return on_workers(2, train_all, jobs)


@pytest.mark.parametrize("name", MODELS)
def test_two_workers_train_what_one_process_trains(jobs, states, name):
    expected = five_steps(jobs[name], Workers(), TorchEngine)
    assert expected.updates == 5
    for stage in stages(name):
        first, second = (by_model[name, stage] for by_model in states)
        torch.testing.assert_close(
            first._asdict(), expected._asdict(), rtol=1e-7, atol=1e-8, equal_nan=True
        )
        assert_identical(first, second)
