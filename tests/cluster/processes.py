"""Commands and Ray heads as real processes, which end with the test that started them."""

import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import psutil

ROOT = Path(__file__).resolve().parents[2]
PLUGIN = Path("tests/cluster/gated.py")

# Each of pytest's processes has its own ports.
_TEST_PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = count(21_000 + _TEST_PROCESS % 10 * 1000 + secrets.randbelow(700))
_PATIENCE = 600
RAY_FOR_TESTS = {
    # On a busy machine, Ray's defaults starve its workers and then give up on them.
    "RAY_worker_niceness": "0",
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_agent_register_timeout_ms": "600000",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "600",
    # Processes and reports that no test uses.
    "RAY_enable_worker_prestart": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "REPORTER_UPDATE_INTERVAL_MS": "60000",
}


def wait_until(condition, failure=lambda: "it never happened"):
    deadline = time.monotonic() + _PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, failure()
        time.sleep(0.1)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_exits(processes):
    def strays():
        return list(filter(is_alive, processes))

    wait_until(lambda: not strays(), lambda: f"still running: {strays()}")


class Command:
    """Runs in a process group of its own, and by default in the repository."""

    def __init__(self, words, environment=None, folder=ROOT):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = psutil.Popen(
            [str(word) for word in words],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        print(self.output[-5000:])  # pytest shows it if the test fails
        self._log.close()

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def family(self):
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def kill(self):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def wait_for(self, condition):
        """Until a function is true or a pattern has been printed. The command must last so long."""

        def look():
            ended = not is_alive(self.process)
            found = condition() if callable(condition) else re.search(condition, self.output, re.S)
            assert found or not ended, f"it ended before {condition}"
            return found

        return wait_until(look, lambda: f"never saw {condition}")

    def finish(self, status=0):
        assert self.process.wait(_PATIENCE) == status
        return self.output


def run(words, environment=None, status=0):
    with Command(words, environment) as command:
        return command.finish(status)


def sealed_environment(home):
    """Keeps Ray on loopback, and from contacting anything else."""
    home.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"} | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        **RAY_FOR_TESTS,
        "HOME": str(home),
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def free_port():
    """Below the range from which the system picks, so that nothing else takes it meanwhile."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def node_options():
    # A raylet that must wait to learn its agents' ports gives up on a busy machine.
    agents = (
        "dashboard-agent-listen",
        "dashboard-agent-grpc",
        "metrics-export",
        "runtime-env-agent",
    )
    ports = [f"--{name}-port={free_port()}" for name in agents]
    ports += ["--min-worker-port=0", "--max-worker-port=0"]
    return [*ports, "--object-store-memory=100000000", "--include-log-monitor=false"]


def started(start):
    """`start()` runs `ray start`, which a busy machine can push past a fixed limit of 30 s."""
    for _ in range(5):
        node = start()
        if node.wait_for("Ray runtime started|timed out during startup")[0].endswith("started"):
            return node
        node.kill()
    raise AssertionError("Ray never started")


@contextmanager
def private_cluster():
    """Connects this process to one with two CPUs. Its start has the same limit of 30 s."""
    from cluster.connection import ClusterError, connect

    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_FOR_TESTS)).pop("RAY_ADDRESS", None)
        stack.enter_context(
            patch("cluster.connection.local_resources", lambda: {"CPU": 2, "GPU": 0})
        )
        for _ in range(4):
            with suppress(ClusterError):
                stack.enter_context(connect())
                break
        with connect():
            yield


@contextmanager
def ray_head(*options, **keywords):
    with ExitStack() as stack:
        yield started(lambda: stack.enter_context(Head(*options, **keywords)))


class Head(Command):
    """`environment` is for a command that joins it."""

    def __init__(self, *options, port=None, variables=None):
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        port, dashboard = port or free_port(), free_port()
        environment = sealed_environment(Path(self._folder.name) / "home")
        ports = [
            f"--port={port}",
            f"--dashboard-port={dashboard}",
            f"--ray-client-server-port={free_port()}",
        ]
        start = ["ray", "start", "--head", "--block", f"--temp-dir={self._folder.name}"]
        super().__init__(
            [*start, *node_options(), *ports, *options], environment | (variables or {})
        )
        self.environment = environment | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
        self.jobs_environment = environment | {"RAY_ADDRESS": f"http://127.0.0.1:{dashboard}"}

    def __exit__(self, *error):
        family = self.family()
        super().__exit__(*error)
        wait_for_exits(family)
        self._folder.cleanup()


class Gate:
    """Controls the model `gated` in workers that have `variables` in their environment."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.variables = {"PCVAE_PLUGINS": str(PLUGIN), "PCVAE_TEST_GATE": str(folder)}

    def set(self, name):
        (self.folder / name).touch()

    def clear(self, pattern="*"):
        for file in self.folder.glob(pattern):
            file.unlink()

    def held(self):
        """The ids of two workers' processes, by rank, once both are waiting."""
        names = sorted(file.name for file in self.folder.glob("held-*"))
        return [int(name.split("-")[2]) for name in names] if len(names) == 2 else None
