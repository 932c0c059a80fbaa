import os
import shutil
from pathlib import Path

import pytest


def pytest_configure():
    # The test models are too small to gain from a second thread.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session", autouse=True)
def _private_user_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PCVAE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PCVAE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def corpora():
    if "PCVAE_CORPORA" not in os.environ:
        pytest.skip("set PCVAE_CORPORA to a folder of real corpora")
    return Path(os.environ["PCVAE_CORPORA"])


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    from tests.toy import write_toy_data

    return write_toy_data(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_run(toy_data, tmp_path_factory):
    """A tiny PCVAE that has learnt the toy corpus. Copy it before you change it."""
    from tests.toy import train_tiny

    run = tmp_path_factory.mktemp("runs") / "toy"
    train_tiny(toy_data, run, max_steps=300, validate_every=150, decay_steps=300, batch_size=32)
    return run


@pytest.fixture(scope="session")
def toy_seq2seq(toy_data, tmp_path_factory):
    from tests.toy import train_tiny

    run = tmp_path_factory.mktemp("runs") / "plain"
    train_tiny(toy_data, run, model="seq2seq", max_steps=100, batch_size=32)
    return run


@pytest.fixture
def pcvae_command(tmp_path, monkeypatch, capsys):
    """Calls `pcvae` in this process, from `tmp_path`. Gives the exit status and both streams."""
    from client.cli import main

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["pcvae", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    from tests.tiny_backbones import write_backbone

    return write_backbone(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def toy_t5_run(toy_data, tiny_t5, tmp_path_factory):
    """PCVAE on the tiny T5, having learnt the toy corpus. The backbone's folder is gone."""
    from tests.toy import train_tiny

    folder = tmp_path_factory.mktemp("runs")
    source = shutil.copytree(tiny_t5, folder / "source")
    steps = dict.fromkeys(["max_steps", "validate_every", "decay_steps"], 250)
    rates = {"backbone_learning_rate": 1e-2, "backbone_dropout": 0}
    train_tiny(toy_data, folder / "t5", backbone=str(source), batch_size=24, **rates, **steps)
    shutil.rmtree(source)
    return folder / "t5"
