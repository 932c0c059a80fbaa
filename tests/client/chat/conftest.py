import shutil
import threading

import pytest

import pcvae
from pcvae.responder import Responder


@pytest.fixture(autouse=True)
def _fresh_user(tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def model(toy_run):
    """The same model as the chat's, to say what it should reply."""
    return pcvae.load(toy_run)


@pytest.fixture
def own_run(toy_run, tmp_path):
    return shutil.copytree(toy_run, tmp_path / "run")


@pytest.fixture
def hold(monkeypatch):
    """`hold("candidates")` makes that method of the model wait until the event is set."""
    release = threading.Event()

    def hold(name):
        method = getattr(Responder, name)

        def held(*args, **kwargs):
            release.wait()
            return method(*args, **kwargs)

        monkeypatch.setattr(Responder, name, held)
        return release

    yield hold
    release.set()
