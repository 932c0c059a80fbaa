"""Absurd values are refused, and no terminal, pipe, log or temporary folder costs a checkpoint."""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from data_prep.storage import Location
from pcvae.runs.run import Run
from tests.cluster.processes import ROOT, Command, sealed_environment
from tests.cluster.recipe import ENDLESS, options
from tests.release.program import STORED
from tests.toy import write_toy_data

pytestmark = pytest.mark.slow

PCVAE = [sys.executable, "-c", "from client.cli import main; main()"]
WORKERS = [0, pytest.param(1, marks=pytest.mark.cluster)]


def progress(run):
    return Run(Location(run)).progress()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--set hidden_size=10000000", "hidden_size is '10000000'"),
        ("--set gru_layers=10000000", "gru_layers is '10000000'"),
        ("--set hidden_size=65536 --set gru_layers=100", "GB of memory"),
        ("--set act_blur=1e300", "act_blur is"),
        (f"--set idle_steps={10**20}", "idle_steps is"),
        ("--threads 99999999999", "--threads"),
        ("--config date.yaml", "date.yaml is not valid YAML: month"),
        ("--config tag.yaml", "tag.yaml is not valid YAML"),
    ],
)
def test_an_absurd_value_is_one_message(pcvae_command, toy_data, tmp_path, words, cause):
    (tmp_path / "date.yaml").write_text("seed: 2026-13-45\n")
    (tmp_path / "tag.yaml").write_text("seed: !!bool 7\n")
    status, _, errors = pcvae_command("train", *options(toy_data, "run", 0), *words.split())
    assert status == 2
    assert cause in errors


@pytest.mark.parametrize("by_the_release", [False, True])
def test_a_vocabulary_with_two_words_swapped_is_refused(
    pcvae_command, toy_data, tmp_path, by_the_release
):
    data = shutil.copytree(STORED / "data" if by_the_release else toy_data, tmp_path / "data")
    (file,) = data.rglob("vocabulary.json")
    vocabulary = json.loads(file.read_text())
    vocabulary["words"][8:10] = reversed(vocabulary["words"][8:10])
    file.write_text(json.dumps(vocabulary))
    status, _, errors = pcvae_command("train", *options(data, "run", 0))
    assert status == 2
    assert "vocabulary.json does not match" in errors


def test_a_run_whose_data_has_a_huge_turn_ends_with_short_samples(pcvae_command, tmp_path):
    data = write_toy_data(tmp_path, {"Any trains to Ely? " * 6000: ["At noon."]})
    for _ in range(2):
        status, output, _ = pcvae_command("train", *options(data, "run", 0, max_steps=1))
        assert (status, output.count("> Any trains")) == (0, 3)
        assert len(output) < 3000


@pytest.mark.parametrize("name", ["reply", "inspect", "export --out model --last"])
def test_a_command_says_when_it_uses_an_older_checkpoint(
    pcvae_command, tmp_path, monkeypatch, name
):
    run = shutil.copytree(STORED / "runs" / "pcvae", tmp_path / "run")
    (run / "checkpoints" / "step-00000080" / "settings.json").write_text("{")
    with open(os.devnull) as nothing:
        monkeypatch.setattr(sys, "stdin", nothing)
        status, _, errors = pcvae_command(*name.split(), run)
    (warning,) = [line for line in errors.splitlines() if line.startswith("Warning: ")]
    assert status == 0
    assert "step-00000080 is damaged: settings.json" in warning
    assert "goes back to step-00000040" in warning


def test_tensorboard_reads_a_resumed_run(pcvae_command, toy_data, tmp_path):
    for steps in (2, 4):
        pcvae_command("train", *options(toy_data, "run", 0, max_steps=steps))
    events = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload().Scalars("train/loss")
    records = [r for r in Run(Location(tmp_path / "run")).records() if r["kind"] == "train"]
    assert [event.step for event in events] == [1, 2, 3, 4]
    assert [event.value for event in events] == pytest.approx([r["loss"] for r in records])


def test_an_unwritable_log_is_a_warning(pcvae_command, toy_data, tmp_path):
    pcvae_command("train", *options(toy_data, "run", 0, max_steps=1))
    shutil.rmtree(tmp_path / "run" / "tensorboard")
    (tmp_path / "run" / "tensorboard").touch()
    status, _, errors = pcvae_command("train", *options(toy_data, "run", 0, max_steps=2))
    assert (status, progress(tmp_path / "run").step) == (0, 2)
    assert "tensorboard" in errors and "Training goes on" in errors


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("words", [["--version"], ["inspect", STORED / "export"]])
def test_a_full_standard_output_is_one_message(words):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*PCVAE, *words], cwd=ROOT, stdout=full, stderr=subprocess.PIPE)
    (message,) = done.stderr.decode().splitlines()
    assert done.returncode == 2
    assert "Cannot write to standard output" in message


def test_a_run_finishes_after_the_reader_of_its_log(toy_data, tmp_path):
    words, pipe = [*PCVAE, "train", *options(toy_data, tmp_path, 0)], subprocess.PIPE
    with subprocess.Popen(words, cwd=ROOT, stdout=pipe, stderr=subprocess.STDOUT) as job:
        assert job.stdout.readline().startswith(b"The run is")
        job.stdout.close()
    assert (job.returncode, progress(tmp_path).step) == (0, 8)


@pytest.mark.parametrize("workers", WORKERS)
def test_a_run_saves_when_its_terminal_closes_and_its_temporary_folder_is_gone(
    toy_data, tmp_path, workers
):
    run, (terminal, line) = tmp_path / "run", pty.openpty()
    (scratch := tmp_path / "tmp").mkdir()
    environment = sealed_environment(tmp_path / "home") | {"TERM": "xterm"}
    environment |= {"TMPDIR": str(scratch), "RAY_TMPDIR": "/tmp"}
    never = {"max_steps": ENDLESS, "validate_every": ENDLESS, "checkpoint_every": 0}
    train = [*PCVAE, "train", *options(toy_data, run, workers, **never)]
    on_terminal = ["sh", "-c", f'exec "$@" >{os.ttyname(line)} 2>&1', "sh", *train]
    shown = bytearray()

    def is_training():
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(terminal, 2**16))
        return b"reconstruction" in shown

    os.set_blocking(terminal, False)
    with Command(on_terminal, environment) as job:
        job.wait_for(is_training)
        shutil.rmtree(scratch)
        os.close(terminal)
        for _ in range(2):  # from the kernel, and from the shell
            os.killpg(job.process.pid, signal.SIGHUP)
        job.finish(130)
    os.close(line)
    assert progress(run).step > 0


def test_a_letter_that_the_locale_lacks_is_spelt_out(tmp_path):
    rows = "".join(f"Is {number} ready?,Zoë has it.\n" for number in range(40))
    (tmp_path / "a.csv").write_text(f"context,response\n{rows}", encoding="utf-8")
    words = [*PCVAE, "prepare", tmp_path / "a.csv", "--out", tmp_path / "data"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(words, cwd=ROOT, env=environment, capture_output=True)
    assert done.returncode == 0 and rb"Zo\xeb has it." in done.stdout
