"""`pcvae train` where it needs no Ray process."""

import os
import signal
import sys

import pytest

from data_prep.storage import Location
from pcvae.runs.run import Run
from tests.cluster.processes import Command, run, sealed_environment
from tests.cluster.recipe import ENDLESS, options

pytestmark = pytest.mark.slow

WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(ray=None, deepspeed=None, psutil=None)
from client.cli import main
main()
"""


@pytest.fixture
def environment(tmp_path_factory):
    return sealed_environment(tmp_path_factory.mktemp("home"))


def plain(*words):
    return [sys.executable, "-c", WITHOUT_THE_EXTRA, "train", *words]


def test_without_the_extra_one_process_trains_stops_and_resumes(toy_data, tmp_path, environment):
    endless = options(toy_data, tmp_path, 0, max_steps=ENDLESS)
    with Command(plain(*endless), environment) as job:
        job.wait_for("Using this process on CPU, without Ray.*left: loss")
        os.killpg(job.process.pid, signal.SIGINT)
        output = job.finish(130)
    step = Run(Location(tmp_path)).progress().step
    assert f"Stopped at step {step:,}. Train with --run {tmp_path} to resume." in output

    output = run(plain(f"--run={tmp_path}", f"--max-steps={step + 1}"), environment)
    assert f"Resuming at step {step:,}:" in output
    assert output.count("\n  > ") == 4
    assert output.endswith(f"pcvae chat {tmp_path}\n")


def test_without_the_extra_workers_say_what_to_install(toy_data, tmp_path, environment):
    output = run(plain(*options(toy_data, tmp_path / "run", 2)), environment, status=2)
    assert "pip install 'pcvae[cluster]'. Or train in this process, with --workers 0." in output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set=lamda1=2"], "Did you mean 'lambda1'?"),
        (["--data=no/such/data"], "There is no prepared data"),
        (["--workers=9999"], "This machine can never hold 9999 workers"),
    ],
)
def test_a_mistake_is_one_message_and_stores_nothing(
    toy_data, tmp_path, environment, words, message
):
    script = [sys.executable, "cluster/train.py", *options(toy_data, tmp_path / "run"), *words]
    (line,) = run(script, environment, status=2).splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()
