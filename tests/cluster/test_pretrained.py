"""A tiny T5 and BART on two DeepSpeed workers."""

import pytest
import torch

from tests.cluster.group import deepspeed_engine, on_workers
from tests.cluster.steps import assert_identical, relative_error, take_steps, with_settings
from tests.tiny_backbones import write_backbone
from tests.toy import tiny_job

pytestmark = pytest.mark.cluster

STAGES = (0, 2, 3)


def first_steps(workers, job):
    jobs = [with_settings(job, zero_stage=stage) for stage in STAGES]
    return [take_steps(job, 1, workers, deepspeed_engine) for job in jobs]


@pytest.mark.parametrize(
    ("kind", "model", "checkpointing"),
    [("t5", "pcvae", False), ("flan", "seq2seq", True), ("bart", "pcvae", True)],
)
def test_two_workers_take_the_step_of_one_process(toy_data, tmp_path, kind, model, checkpointing):
    choices = {"model": model, "activation_checkpointing": checkpointing, "batch_size": 15}
    source = write_backbone(tmp_path / kind, kind)
    job = tiny_job(toy_data, tmp_path / "run", backbone=source, backbone_dropout=0, **choices)
    start, expected = take_steps(job, 0).state, take_steps(job, 1)
    for first, second in zip(*on_workers(2, first_steps, job), strict=True):
        assert first.losses[0] == pytest.approx(expected.losses[0], rel=1e-4)
        torch.testing.assert_close(first.gradients(), expected.gradients(), rtol=1e-3, atol=1e-5)
        assert relative_error(first.update_since(start), expected.update_since(start)) < 0.05
        assert_identical(first.state, second.state)


def broken_and_unbroken(workers, job):
    half = take_steps(job, 2, workers, deepspeed_engine)
    resumed = take_steps(job, 2, workers, deepspeed_engine, start=half.state)
    return resumed.state, take_steps(job, 4, workers, deepspeed_engine).state


@pytest.mark.parametrize("stage", [2, 3])
def test_a_resume_on_two_workers_is_exact_with_dropout(toy_data, tiny_t5, tmp_path, stage):
    choices = {"zero_stage": stage, "activation_checkpointing": True, "backbone_dropout": 0.2}
    job = tiny_job(toy_data, tmp_path, backbone=tiny_t5, **choices)
    assert_identical(*on_workers(2, broken_and_unbroken, job)[0])


def gathered_shares(workers, job):
    """The share of the weights that are whole after each forward pass."""
    shares = []

    def watched(model, workers):
        size = sum(parameter.numel() for parameter in model.parameters())
        engine = deepspeed_engine(model, workers)
        engine.deepspeed.register_forward_hook(
            lambda *_: shares.append(sum(p.numel() for p in model.parameters()) / size)
        )
        return engine

    take_steps(job, 4, workers, watched)
    return shares


def test_stage_3_gives_back_the_weights_that_it_gathers(toy_data, tiny_t5, tmp_path):
    # DeepSpeed begins to fetch ahead only once it has traced a step.
    job = tiny_job(toy_data, tmp_path, backbone=tiny_t5, zero_stage=3)
    for shares in on_workers(2, gathered_shares, job):
        assert len(shares) == 4
        assert max(shares) < 0.5
