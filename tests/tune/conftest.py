import shutil
import subprocess
import sys

import pytest

from tests.cluster.processes import private_cluster
from tests.tune.study_recipe import arguments


@pytest.fixture(scope="session")
def finished(toy_data, tmp_path_factory):
    """The study, run once without a break by a Python that cannot import Ray."""
    folder = tmp_path_factory.mktemp("study")
    program = "import sys; sys.modules['ray'] = None; from client.cli import main; main()"
    command = [sys.executable, "-c", program, *arguments(folder, toy_data)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, second, *_ = done.stderr.splitlines()
    assert first.startswith("Runs: 6 in all, 0 finished, 4 to do, 2 left out")
    assert "of training" in second and "MB of checkpoints" in second
    return folder


@pytest.fixture(scope="module")
def ray():
    import ray

    with private_cluster():
        yield ray


@pytest.fixture
def copy(finished, tmp_path):
    """What a user would commit: no weights."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    return tmp_path
