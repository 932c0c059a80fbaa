import shutil
import threading

import pytest

import pcvae
from pcvae.replies.responder import Responder
from tests.toy import train_tiny

# Every setting that the screens show, so that a new default changes no test. Words are sampled
# hot, so that replies differ whatever the weights; what they should be, `model` says.
SHOWN_SETTINGS = {
    "context_turns": 3,
    "turn_tokens": 60,
    "codebooks": 2,
    "codebook_size": 16,
    "strategy": "sample",
    "candidates": 4,
    "selection": "consensus",
    "code_temperature": 1.0,
    "z_scale": 1.0,
    "beam_width": 5,
    "temperature": 3.0,
    "top_k": 0,
    "top_p": 1.0,
    "no_repeat_ngram": 4,
    "max_reply_tokens": 6,
}


@pytest.fixture(autouse=True)
def _fresh_user(tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def run(toy_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat") / "toy"
    train_tiny(toy_data, folder, max_steps=20, **SHOWN_SETTINGS)
    return folder


@pytest.fixture(scope="session")
def model(run):
    """The same model as the chat's, to say what it should reply."""
    return pcvae.load(run)


@pytest.fixture
def own_run(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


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
