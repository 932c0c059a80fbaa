"""DeepSpeed on real gloo processes, against plain torch in one."""

import pytest
import torch

import tests.toy_backbone  # noqa: F401
from pcvae.models.likelihood import likelihood
from pcvae.training.job import make_job
from tests.cluster.group import deepspeed_engine, on_workers, widen_deepspeed
from tests.cluster.steps import assert_identical, new_engine, take_steps, with_settings
from tests.toy import tiny_job

pytestmark = pytest.mark.slow

STAGES = [0, 1, 2, 3]
# For the longer tests: `make test` has the default stage, and `make test-cluster` the others.
SLOW_STAGES = [2, *(pytest.param(stage, marks=pytest.mark.cluster) for stage in (0, 1, 3))]


@pytest.fixture(scope="module")
def job(toy_data, tmp_path_factory):
    # Odd sizes, so that neither a batch nor a parameter divides evenly between two workers.
    sizes = {"batch_size": 15, "hidden_size": 31, "latent_size": 3}
    run = tmp_path_factory.mktemp("unused")
    return tiny_job(toy_data, run, dropout=0.2, bow_weight=0.5, clip_norm=3, **sizes)


def steps(workers, job, count, options=None):
    options = options or {}
    if options.get("dtype") == torch.float64:
        widen_deepspeed()
    return take_steps(job, count, workers, deepspeed_engine, **options)


def collectives(workers):
    rows = torch.arange(5.0)[:, None].requires_grad_()
    whole = workers.gather(workers.own(rows), 5)
    (whole.sum() * (workers.rank + 1)).backward()
    flags = workers.any(workers.rank == 1, False)
    return whole.tolist(), rows.grad.flatten().tolist(), flags, workers.share(f"w{workers.rank}")


def test_a_group_gathers_uneven_rows_and_sums_their_gradients():
    first, second = on_workers(2, collectives)
    rows = [[0], [1], [2], [3], [4]]
    assert first == (rows, [3, 0, 3, 0, 3], [True, False], ["w0", "w1"])
    assert second == (rows, [0, 3, 0, 3, 0], [True, False], ["w0", "w1"])


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("size", [1, 2])
def test_losses_and_gradients_are_those_of_one_plain_process(job, size, stage):
    job = with_settings(job, zero_stage=stage, clip_norm=0)  # clipping would hide a wrong scale
    expected = take_steps(job, 1)
    assert {"reconstruction", "kl", "vq", "code_cost", "aca", "act"} <= set(expected.losses[0])
    for result in on_workers(size, steps, job, 1):
        assert result.losses[0] == pytest.approx(expected.losses[0], rel=1e-5)
        torch.testing.assert_close(result.gradients(), expected.gradients(), rtol=1e-4, atol=2e-6)


@pytest.fixture(scope="module")
def twenty_wide_steps(job):
    return take_steps(job, 20, dtype=torch.float64)


@pytest.mark.parametrize("stage", SLOW_STAGES)
@pytest.mark.parametrize("size", [1, 2])
def test_weights_agree_over_twenty_steps_in_float64(job, twenty_wide_steps, size, stage):
    job = with_settings(job, zero_stage=stage)
    results = on_workers(size, steps, job, 20, {"dtype": torch.float64})
    torch.testing.assert_close(results[0].state, twenty_wide_steps.state, rtol=1e-8, atol=1e-9)
    assert_identical(results[0].state, results[-1].state)  # buffers and codebooks too


def broken_and_unbroken(workers, job):
    halfway = steps(workers, job, 3).state
    return steps(workers, job, 3, {"start": halfway}), steps(workers, job, 6)


@pytest.mark.parametrize("stage", SLOW_STAGES)
def test_a_saved_state_resumes_bit_for_bit(job, stage):
    results = on_workers(2, broken_and_unbroken, with_settings(job, zero_stage=stage))
    for resumed, unbroken in results:
        assert resumed.losses == unbroken.losses[3:]
        assert_identical(resumed.state, unbroken.state)
    assert_identical(results[0][0].state, results[1][0].state)


def loss_fails(loss, step):
    return loss + torch.inf if (step.number, step.workers.rank) == (1, 1) else loss


def gradient_fails(loss, step):
    # The root of zero is finite, but its slope is not.
    return loss + (0 * loss).sqrt() if (step.number, step.workers.rank) == (1, 1) else loss


def alone_fails(loss, step):
    return loss + torch.inf if step.number == 1 else loss


@pytest.mark.parametrize("stage", SLOW_STAGES)
@pytest.mark.parametrize("spoil", [loss_fails, gradient_fails])
def test_one_workers_overflow_skips_the_update_on_all(job, spoil, stage):
    job = with_settings(job, zero_stage=stage)
    expected = take_steps(job, 3, dtype=torch.float64, spoil=alone_fails)
    for result in on_workers(2, steps, job, 3, {"dtype": torch.float64, "spoil": spoil}):
        assert result.updated == expected.updated == [True, False, True]
        torch.testing.assert_close(result.state, expected.state, rtol=1e-8, atol=1e-9)


def held_share(workers, job):
    """Adam's bytes on this worker after a step, as a share of the whole model's moments."""
    engines = []

    def keep(model, workers):
        engines.append(deepspeed_engine(model, workers))
        return engines[0]

    whole = take_steps(job, 1, workers, keep).state.moments.values()
    held = [tensor for state in engines[0].adam.state.values() for tensor in state.values()]
    return sum(t.untyped_storage().nbytes() for t in held) / sum(t.nbytes for t in whole)


@pytest.mark.parametrize(("stage", "share"), [(0, 1), (1, 0.5), (2, 0.5), (3, 0.5)])
def test_zero_halves_the_optimiser_state_of_two_workers(job, stage, share):
    shares = on_workers(2, held_share, with_settings(job, zero_stage=stage))
    assert shares == pytest.approx([share, share], abs=0.01)


def reloaded(workers, job):
    fresh = new_engine(job, workers, deepspeed_engine)[0].state()
    engine = new_engine(job, workers, deepspeed_engine)[0]
    engine.load(steps(workers, job, 2).state)
    engine.load(fresh)
    return fresh, engine.state()


def test_a_state_from_before_the_first_update_loads(job):
    for fresh, loaded in on_workers(2, reloaded, job):
        assert not fresh.moments
        assert_identical(loaded, fresh)


def with_a_frozen_layer(workers, job):
    """At each stage: two steps, a reload and a third step, and then a validation."""
    widen_deepspeed()
    results = []
    for stage in STAGES:
        case, wide = with_settings(job, zero_stage=stage), {"dtype": torch.float64}
        halfway = take_steps(case, 2, workers, deepspeed_engine, **wide).state
        state = take_steps(case, 1, workers, deepspeed_engine, halfway, **wide).state
        engine, examples = new_engine(case, workers, deepspeed_engine, **wide)
        engine.load(state)
        with engine.evaluating() as model:
            loss = likelihood(model.double(), examples, range(4)).losses["reconstruction"]
        results.append((state, loss))
    return results


def test_every_stage_takes_a_frozen_layer_that_is_not_saved(job):
    job = with_settings(job, backbone="bag")
    expected = take_steps(job, 3, dtype=torch.float64).state
    results = on_workers(2, with_a_frozen_layer, job)[1]
    for state, loss in results:
        torch.testing.assert_close(state, expected, rtol=1e-8, atol=1e-9)
        torch.testing.assert_close(loss, results[0][1])


def at_every_stage(workers, job):
    widen_deepspeed()
    cases = (with_settings(job, zero_stage=stage) for stage in STAGES)
    return [take_steps(c, 2, workers, deepspeed_engine, dtype=torch.float64).state for c in cases]


def test_two_workers_train_the_default_model_as_one_does(helpdesk_data, tmp_path):
    refined = {"refine_plans": True, "aca_weight": 0.1, "lambda2": 0.05}
    job = make_job({"hidden_size": 15, "batch_size": 15, **refined}, helpdesk_data, tmp_path)
    expected = take_steps(job, 2, dtype=torch.float64).state
    for state in on_workers(2, at_every_stage, job)[1]:
        torch.testing.assert_close(state, expected, rtol=1e-7, atol=1e-8)
