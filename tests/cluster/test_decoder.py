"""Adapters on a tiny Llama, on two DeepSpeed workers."""

import pytest
import torch

from pcvae.training.loop import Trainer
from tests.cluster.group import deepspeed_engine, on_workers
from tests.cluster.steps import assert_identical, relative_error, take_steps, with_settings
from tests.cluster.test_pretrained import broken_and_unbroken
from tests.toy import tiny_job

pytestmark = pytest.mark.cluster

CASES = [
    {"zero_stage": 0, "accumulation_steps": 2},
    {"zero_stage": 1, "accumulation_steps": 2},
    {"zero_stage": 2},
    {"zero_stage": 2, "accumulation_steps": 3},
    {"zero_stage": 3},
    {"zero_stage": 3, "accumulation_steps": 2, "activation_checkpointing": True},
]


def job_on(source, data, folder, **choices):
    sizes = {"batch_size": 15, "fact_tokens": 20, "turn_tokens": 30, "precision": "fp32"}
    choices = {"model": "pcvae", **sizes, **choices}
    return tiny_job(data, folder, backbone=source, preset="auto", **choices)


def two_steps(workers, job):
    return [take_steps(with_settings(job, **case), 2, workers, deepspeed_engine) for case in CASES]


@pytest.mark.parametrize(
    "choices",
    [{}, {"model": "seq2seq"}, {"model": "seq2seq", "lora_rank": 0}],
    ids=["plans", "plain", "all"],
)
def test_two_workers_take_the_steps_of_one_process(tiny_llama, helpdesk_data, tmp_path, choices):
    job = job_on(tiny_llama, helpdesk_data, tmp_path, **choices)
    expected = take_steps(job, 2)
    for case, first, second in zip(CASES, *on_workers(2, two_steps, job), strict=True):
        assert first.losses[1] == pytest.approx(expected.losses[1], rel=1e-4, abs=1e-6), case
        assert relative_error(first.state.moments, expected.state.moments) < 1e-3, case
        assert_identical(first.state, second.state)


@pytest.mark.parametrize("stage", [2, 3])
def test_a_resume_on_two_workers_is_exact_in_bf16(tiny_llama, helpdesk_data, tmp_path, stage):
    job = job_on(tiny_llama, helpdesk_data, tmp_path, zero_stage=stage, precision="bf16")
    assert_identical(*on_workers(2, broken_and_unbroken, job)[0])


def on_unlike_processors(workers, job):
    torch.cpu.get_capabilities = lambda: {"amx_bf16": workers.leads}
    trainer = Trainer(job, workers, deepspeed_engine)
    return trainer.model.backbone.model.get_input_embeddings().weight.detach()


def test_workers_use_bf16_only_if_all_have_it(tiny_llama, helpdesk_data, tmp_path):
    job = job_on(tiny_llama, helpdesk_data, tmp_path, precision="auto")
    first, second = on_workers(2, on_unlike_processors, job)
    assert first.dtype == torch.float32 and torch.equal(first, second)
