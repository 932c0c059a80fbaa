"""DeepSpeed on NCCL against plain torch on the same card. Needs no Ray."""

import pytest
import torch

from pcvae.runs.run import Run
from pcvae.training.loop import Trainer
from pcvae.workers import Workers
from tests.cluster.group import deepspeed_engine, on_workers
from tests.cluster.steps import assert_identical, relative_error, take_steps, with_settings
from tests.toy import tiny_job

pytestmark = [pytest.mark.cuda, pytest.mark.parametrize("stage", [0, 1, 2, 3])]

PRECISIONS = ["fp32", "bf16"]


def overflow(loss, step):
    return loss + torch.inf if step.number == 1 and step.workers.leads else loss


def trials(workers, job):
    """Everything at once, since starting CUDA in a new process is slow."""
    torch.backends.cudnn.allow_tf32 = False
    alone, results = Workers(workers.device), {}
    for precision in PRECISIONS:
        case = with_settings(job, precision=precision, clip_norm=0)
        results[precision] = {
            "plain": take_steps(case, 1, alone),
            "deepspeed": take_steps(case, 1, workers, deepspeed_engine),
        }
    halfway = take_steps(job, 3, workers, deepspeed_engine).state
    return results | {
        "halfway": halfway,
        "reloaded": take_steps(job, 0, workers, deepspeed_engine, halfway).state,
        "resumed": take_steps(job, 1, workers, deepspeed_engine, halfway),
        "resumed_plain": take_steps(job, 1, alone, start=halfway),
        "overflow": take_steps(job, 3, workers, deepspeed_engine, spoil=overflow),
    }


def whole_run(workers, job):
    for steps in (30, 60):
        Trainer(with_settings(job, max_steps=steps), workers, deepspeed_engine).train()


def on_cards(function, job):
    return on_workers(min(2, torch.cuda.device_count()), function, job, device="cuda")


def test_steps_and_saved_states_match_plain_torch(toy_data, tmp_path, stage):
    job = tiny_job(toy_data, tmp_path, zero_stage=stage, batch_size=15, hidden_size=31)
    for result in on_cards(trials, job):
        for precision, tolerance in zip(PRECISIONS, (1e-4, 3e-2), strict=True):
            plain, ours = result[precision]["plain"], result[precision]["deepspeed"]
            assert ours.losses[0] == pytest.approx(plain.losses[0], rel=tolerance)
            assert relative_error(ours.gradients(), plain.gradients()) < tolerance
            assert {values.dtype for values in ours.state.moments.values()} == {torch.float32}
        # DeepSpeed has left the backbone's autocast on.
        wide, narrow = (result[precision]["deepspeed"].gradients() for precision in PRECISIONS)
        assert relative_error(narrow, wide) > 1e-4

        assert_identical(result["reloaded"], result["halfway"])
        ours, plain = result["resumed"], result["resumed_plain"]
        assert ours.losses[0] == pytest.approx(plain.losses[0], rel=1e-4)
        assert relative_error(ours.state.moments, plain.state.moments) < 1e-4
        # As one vector: Adam magnifies the rounding of a few gradients that are nearly zero.
        moves = (steps.update_since(result["halfway"]) for steps in (ours, plain))
        assert relative_error(*moves) < 1e-2

        assert result["overflow"].updated == [True, False, True]
        assert all(values.isfinite().all() for values in result["overflow"].state.weights.values())


def test_a_run_trains_validates_and_resumes_in_bf16(toy_data, tmp_path, stage):
    job = tiny_job(toy_data, tmp_path, zero_stage=stage, precision="bf16", validate_every=30)
    on_cards(whole_run, job)
    losses = [record["loss"] for record in Run(job.run).records() if record["kind"] == "train"]
    assert len(losses) == 6
    assert losses[-1] < 0.8 * losses[0]
    assert Run(job.run).latest().progress.updates == 60
