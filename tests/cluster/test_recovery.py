"""Jobs on a real Ray head: submitted, stopped and killed."""

import json
import os
import re
import shutil
import signal
import uuid
from contextlib import suppress

import psutil
import pytest

import pcvae
from data_prep.storage import Location
from pcvae.runs.heartbeat import last_beat
from pcvae.runs.run import Run
from pcvae.training.job import make_job
from tests.cluster.group import on_workers, train_job
from tests.cluster.processes import ROOT, Command, ray_head, run, sealed_environment, wait_for_exits
from tests.cluster.recipe import (
    ENDLESS,
    MID_EPOCH,
    RESUMED,
    SETTINGS,
    assert_same_run,
    options,
    train,
)
from tests.toy import tiny_job

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def head():
    with ray_head("--num-cpus=2", "--num-gpus=0") as head:
        yield head


def test_ray_job_submit_gives_the_run_of_a_plain_group(head, toy_data, tiny_t5, tmp_path):
    choices = {"backbone": tiny_t5, "zero_stage": 3}
    script = ["python", "cluster/train.py", *options(toy_data, tmp_path / "ray", **choices)]
    output = run(["ray", "job", "submit", "--", *script], head.jobs_environment)
    assert "Using 2 workers on CPU with gloo, 1 thread each, and DeepSpeed ZeRO-3." in output
    assert output.count("can read the data and write the run") == 2
    assert f"pcvae chat {tmp_path / 'ray'}" in output
    on_workers(2, train_job, tiny_job(toy_data, tmp_path / "plain", **SETTINGS, **choices))
    assert_same_run(tmp_path / "ray", tmp_path / "plain")


def test_ray_job_submit_trains_the_default_model(head, helpdesk_data, tmp_path):
    script = ["python", "cluster/train.py", f"--data={helpdesk_data}", f"--run={tmp_path}"]
    script += ["--max-steps=4", "--set=validation_size=8"]
    output = run(["ray", "job", "submit", "--", *script], head.jobs_environment)
    assert "Using 2 workers on CPU with gloo, 1 thread each, and DeepSpeed ZeRO-0." in output
    model = pcvae.load(tmp_path)
    assert (
        model.settings == make_job({"max_steps": 4, "validation_size": 8}, helpdesk_data).settings
    )
    assert (model.settings.preset, model.step) == ("auto", 4)
    assert model.settings.copying and model.plans


def test_ray_job_submit_trains_adapters(head, helpdesk_data, tiny_llama, tmp_path):
    script = ["python", "cluster/train.py", f"--data={helpdesk_data}", f"--run={tmp_path}"]
    script += [f"--backbone={tiny_llama}", "--max-steps=2", "--set=validation_size=2"]
    run(["ray", "job", "submit", "--", *script], head.jobs_environment)
    model = pcvae.load(tmp_path)
    assert (model.settings.lora_rank, model.step) == (16, 2)
    assert model.reply("Where is my order K48213?", max_reply_tokens=5)


def test_a_run_outlives_a_killed_worker_and_a_killed_driver(
    head, gate, toy_data, unbroken, tmp_path
):
    words, environment = train(toy_data, tmp_path / "run"), head.environment | gate.variables
    gate.set("hold-3")
    gate.set(MID_EPOCH)
    with Command(words, environment) as job:
        pids = job.wait_for(gate.held)
        refusal = run(words, environment, status=2)
        assert f"is being trained by another job (process {job.process.pid}" in refusal
        os.kill(pids[1], signal.SIGKILL)
        gate.clear("hold-3")
        job.wait_for("A worker failed.*Resuming at step 2:")
        gate.clear("held-*")
        workers = [psutil.Process(pid) for pid in job.wait_for(gate.held)]
        job.process.kill()
    wait_for_exits(workers)
    gate.clear()
    # With a range, Ray would give this job only what the dead one had not claimed.
    output = run(train(toy_data, tmp_path / "run", "1:2"), environment)
    assert RESUMED in output
    assert_same_run(tmp_path / "run", unbroken)


@pytest.fixture
def relative_run():
    name = f"runs/test-{uuid.uuid4().hex}"
    yield name
    shutil.rmtree(ROOT / name, ignore_errors=True)
    with suppress(OSError):
        (ROOT / "runs").rmdir()


def test_a_stopped_job_leaves_a_run_that_outlives_its_upload(head, gate, toy_data, relative_run):
    submit = ["ray", "job", "submit", "--submission-id=stopped", "--working-dir", "."]
    submit.append(f"--runtime-env-json={json.dumps({'env_vars': gate.variables})}")
    script = options(toy_data, relative_run, model="gated", max_steps=ENDLESS)
    gate.set(MID_EPOCH)
    with Command(
        [*submit, "--", "python", "cluster/train.py", *script], head.jobs_environment
    ) as job:
        pids = [*job.wait_for(gate.held), last_beat(Location(ROOT / relative_run))["pid"]]
        processes = [psutil.Process(pid) for pid in pids]
        assert all("working_dir_files" in process.cwd() for process in processes)
        gate.set("slow")
        (gate.folder / MID_EPOCH).unlink()
        run(["ray", "job", "stop", "stopped"], head.jobs_environment)
        wait_for_exits(processes)
    step = Run(Location(ROOT / relative_run)).progress().step
    assert step >= 4
    alone = train(toy_data, relative_run, 0, max_steps=step + 1)
    assert f"Resuming at step {step:,}:" in run(alone, head.environment | gate.variables)


def test_a_run_gives_up_after_failures_without_progress(head, gate, toy_data, tmp_path):
    gate.set("broken")
    output = run(train(toy_data, tmp_path / "run", 1), head.environment | gate.variables, status=2)
    assert output.count("A worker failed") == 2
    assert re.search("times with no new checkpoint.*this model is broken", output, re.S)


def test_more_workers_than_a_fixed_cluster_holds_is_an_error(head, toy_data, tmp_path):
    output = run(["pcvae", "train", *options(toy_data, tmp_path, 3)], head.environment, status=2)
    assert "The cluster can never hold 3 workers with 1 CPU each: it has room for 2." in output


def test_ctrl_c_saves_and_ends_a_private_cluster(gate, toy_data, tmp_path):
    # Nothing here gives Ray a token: the command must.
    sealed = sealed_environment(tmp_path / "home")
    left_out = ("RAY_AUTH", "RAY_ENABLE", "GLOO_")
    environment = {k: v for k, v in sealed.items() if not k.startswith(left_out)}
    never = {"max_steps": ENDLESS, "checkpoint_every": 0, "validate_every": ENDLESS}
    gate.set(MID_EPOCH)
    with Command(train(toy_data, tmp_path / "run", **never), environment | gate.variables) as job:
        job.wait_for(gate.held)
        family = job.family()
        os.killpg(job.process.pid, signal.SIGINT)  # as a terminal does
        gate.clear()
        output = job.finish(130)
        wait_for_exits(family)
    saved = Run(Location(tmp_path / "run")).latest()
    saved.verify()
    assert saved.progress.step > 5
    assert f"Stopped at step {saved.progress.step:,}." in output
    assert "Traceback" not in output
    assert last_beat(Location(tmp_path / "run")) is None
