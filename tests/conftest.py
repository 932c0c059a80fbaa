import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

WAYS = ["stored", pytest.param("trained", marks=pytest.mark.slow)]


def pytest_configure():
    # The test models are too small to gain from a second thread.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_make_parametrize_id(val, argname):
    # An archive's bytes hold the time, and every test process must collect the same names.
    return argname if isinstance(val, bytes) else None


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
def shared_folder(tmp_path_factory):
    """`shared_folder(name, fill)` is a folder that `fill` has filled, once for all of pytest's
    processes. Copy it before you change it."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared"

    def get(name, fill):
        folder, filled = root / name, root / f"{name}.filled"
        with FileLock(root / f"{name}.lock"):
            if not filled.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                filled.touch()
        return folder

    return get


@pytest.fixture(scope="session")
def toy_data(shared_folder):
    from tests.toy import write_toy_data

    return shared_folder("toy", write_toy_data) / "data"


@pytest.fixture(scope="session")
def shared_run(shared_folder, toy_data):
    """`shared_run(name, **settings)` is a tiny run on the toy corpus, trained once."""
    from tests.toy import train_tiny

    def get(name, **settings):
        return (
            shared_folder(f"run-{name}", lambda f: train_tiny(toy_data, f / name, **settings))
            / name
        )

    return get


@pytest.fixture(scope="session")
def toy_run(shared_run):
    """A tiny PCVAE that has learnt the toy corpus. Copy it before you change it."""
    return shared_run("toy", max_steps=300, validate_every=150, decay_steps=300, batch_size=32)


@pytest.fixture(scope="session")
def toy_seq2seq(shared_run):
    return shared_run("plain", model="seq2seq", max_steps=100, batch_size=32)


@pytest.fixture(scope="session")
def toy_plans_run(shared_run):
    """The default model, with its named plans, after a short training on the toy corpus."""
    return shared_run("plans", preset="auto", max_steps=120, validate_every=120, batch_size=32)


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
def tiny_t5(shared_folder):
    from tests.tiny_backbones import write_backbone

    return str(shared_folder("t5", write_backbone))


@pytest.fixture(scope="session")
def toy_t5_run(toy_data, tiny_t5, shared_folder):
    """PCVAE on the tiny T5, having learnt the toy corpus. The backbone's folder is gone."""
    from tests.toy import train_tiny

    def train(folder):
        source = shutil.copytree(tiny_t5, folder / "source")
        steps = dict.fromkeys(["max_steps", "validate_every", "decay_steps"], 250)
        rates = {"backbone_learning_rate": 1e-2, "backbone_dropout": 0}
        train_tiny(toy_data, folder / "t5", backbone=str(source), batch_size=24, **rates, **steps)
        shutil.rmtree(source)

    return shared_folder("run-t5", train) / "t5"


@pytest.fixture(scope="session")
def tiny_llama(shared_folder):
    from tests.tiny_backbones import write_decoder

    return str(shared_folder("llama", write_decoder))


@pytest.fixture(scope="session")
def toy_llama_run(shared_run, tiny_llama):
    """Adapters and named plans on the tiny Llama, having learnt the toy corpus."""
    steps = dict.fromkeys(["max_steps", "decay_steps"], 150)
    rates = {"backbone_learning_rate": 1e-2, "learning_rate": 1e-2, "precision": "fp32"}
    return shared_run("llama", preset="auto", model="pcvae", backbone=tiny_llama, **rates, **steps)


@pytest.fixture(scope="session")
def helpdesk_data(shared_folder):
    from data_prep.prepare import prepare
    from tests.helpdesk import write_helpdesk

    def write(folder):
        write_helpdesk(folder / "source")
        prepare(folder / "source", folder / "data")

    return shared_folder("helpdesk", write) / "data"


@pytest.fixture(scope="session")
def default_model(shared_folder):
    """`default_model(name, data, way)` was trained with no setting: a stored export, or a run."""
    from pcvae.training.job import make_job
    from pcvae.training.loop import Trainer
    from tests.trained.store import unpack

    def get(name, data, way):
        def fill(folder):
            if way == "stored":
                unpack(name, data, folder / "run")
            else:
                Trainer(make_job({}, data, folder / "run")).train()

        return shared_folder(f"{way}-{name}", fill) / "run"

    return get


@pytest.fixture(scope="session", params=WAYS)
def helpdesk_run(request, default_model, helpdesk_data):
    """With facts, copying, named plans and confidence."""
    return default_model("helpdesk", helpdesk_data, request.param)


@pytest.fixture(scope="session")
def bank_data(shared_folder):
    from data_prep.prepare import prepare
    from tests.bank import write_bank

    def write(folder):
        prepare(write_bank(folder / "bank.jsonl"), folder / "data")

    return shared_folder("bank", write) / "data"


@pytest.fixture(scope="session", params=WAYS)
def bank_run(request, default_model, bank_data):
    """On logs with customers' details and lookups that go wrong."""
    return default_model("bank", bank_data, request.param)


@pytest.fixture(scope="session")
def lettings_data(shared_folder):
    from data_prep.prepare import prepare
    from tests.lettings import write_lettings

    def write(folder):
        prepare(write_lettings(folder / "lettings.jsonl"), folder / "data")

    return shared_folder("lettings", write) / "data"


@pytest.fixture(scope="session", params=WAYS)
def lettings_run(request, default_model, lettings_data):
    """On logs whose answers turn on a no, a null or a negative number."""
    return default_model("lettings", lettings_data, request.param)
