"""Join the cluster that this process was submitted to, or start a private one."""

import os
import site
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cluster.interruption import hangups_blocked
from cluster.submission import job_environment
from data_prep.cache import cache_path
from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.plugins import VARIABLE as PLUGINS
from pcvae.plugins import named_plugins

_ROOT = Path(__file__).resolve().parents[1]
_PACKAGES = ("client", "tune", "cluster", "pcvae", "data_prep")
_QUIET: dict[str, Any] = {"logging_level": "ERROR", "log_to_driver": False}


class ClusterError(PcvaeError):
    """A cluster is missing, out of reach or too small."""


def extra_is_installed() -> bool:
    return all(find_spec(name) for name in ("ray", "deepspeed"))


def require_extra(purpose: str, otherwise: str = "") -> None:
    if not extra_is_installed():
        message = f"{purpose} needs Ray and DeepSpeed: pip install 'pcvae[cluster]'. {otherwise}"
        raise ClusterError(message.strip())


def cluster_address() -> str | None:
    """`ray job submit` sets this. None means a private cluster on this machine."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if address in ("", "local") else address


@contextmanager
def connect() -> Iterator[None]:
    """A program that has connected to Ray itself keeps its connection."""
    import ray

    # Ray Train's workers stay in the job's folder, where a relative PCVAE_PLUGINS starts.
    os.environ["RAY_CHDIR_TO_TRIAL_DIR"] = "0"
    if ray.is_initialized():
        yield
        return
    try:
        if address := cluster_address():
            _join_as_job(address)
        else:
            _start()
        yield
    finally:
        ray.shutdown()


def join(address: str, runtime_env: dict[str, Any]) -> None:
    """Raises ConnectionError, at once for a dead address, which Ray would try for minutes."""
    import ray

    try:
        if address != "auto":
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("it is not a head's HOST:PORT")
            socket.create_connection((parts.hostname, parts.port), timeout=10).close()
        ray.init(address, runtime_env=runtime_env, **_QUIET)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise ConnectionError(error) from error


def is_on_loopback() -> bool:
    """Whether the connected cluster is one that no other machine can join."""
    import ray

    return all(node["NodeManagerAddress"].startswith("127.") for node in ray.nodes())


def local_resources() -> dict[str, float]:
    """What a private cluster has. Ray alone would count GPUs that this torch cannot use."""
    import torch

    from cluster.ray_internals import usable_cpus

    return {"CPU": usable_cpus(), "GPU": torch.cuda.device_count()}


def _start() -> None:
    import ray

    from cluster.ray_internals import prepare_private_head

    prepare_private_head()
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback, on Linux too
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_enable_worker_prestart": "0",  # a process for each core, which no job of ours uses
        "NCCL_SOCKET_IFNAME": "lo",
        "PYTHONPATH": os.pathsep.join(filter(None, [_checkout(), os.environ.get("PYTHONPATH")])),
        "PYTHONUSERBASE": site.getuserbase(),
        "HOME": str(_head_home()),
        **_users_token(),
    }
    variables, resources = _forwarded() | {"HOME": str(Path.home())}, local_resources()
    with _environment(private), hangups_blocked():
        try:
            ray.init(
                "local",
                num_cpus=int(resources["CPU"]),
                num_gpus=int(resources["GPU"]),
                runtime_env={"env_vars": variables},
                include_dashboard=False,
                **_QUIET,
            )
        except Exception as error:  # Ray raises the base class when a busy machine is too slow
            raise ClusterError(
                f"Ray did not start on this machine: {error} Repeat the command; `pcvae train` "
                "can also do without Ray, with --workers 0."
            ) from error


def _head_home() -> Path:
    """A head asks three clouds' metadata services who it is, unless its home has this file."""
    home = cache_path("ray-home")
    Location(home / "ray_bootstrap_config.yaml").write_bytes(b"{}\n")
    return home


def _users_token() -> dict[str, str]:
    """Lets a head with another home use the token that the `ray` command would."""
    default = Path.home() / ".ray" / "auth_token"
    named = os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}
    return {} if named or not default.exists() else {"RAY_AUTH_TOKEN_PATH": str(default)}


def _join_as_job(address: str) -> None:
    # Ray refuses to merge a key that the job has given too.
    given = job_environment()
    variables = {k: v for k, v in _forwarded().items() if k not in given.get("env_vars", {})}
    runtime_env: dict[str, Any] = {"env_vars": variables}
    if _checkout() and not given.keys() & {"working_dir", "py_modules"}:
        runtime_env["py_modules"] = [str(_ROOT / name) for name in _PACKAGES]
    try:
        if "://" in address:  # a Ray Client has no node for the driver's actors
            raise ConnectionError("it is not a head's HOST:PORT")
        join(address, runtime_env)
    except ConnectionError as error:
        raise ClusterError(
            f"Cannot join the cluster that RAY_ADDRESS names, {address}: {error}. Send the "
            "command with `ray job submit`, or unset RAY_ADDRESS to use this machine."
        ) from error


def _forwarded() -> dict[str, str]:
    """The environment that the job's other processes get. They may run in other folders."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("PCVAE_")}
    for name in ("PCVAE_HOME", "PCVAE_CACHE"):
        if variables.get(name):
            variables[name] = str(Location(variables[name]))
    if PLUGINS in variables:
        variables[PLUGINS] = os.pathsep.join(named_plugins())
    # Ray Train notices the end of a run, or a death, this soon. Its own default is 2 s.
    poll = "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"
    return variables | {poll: os.environ.get(poll, "0.5")}


def _checkout() -> str | None:
    """The source folder, unless the project was installed from a wheel."""
    return str(_ROOT) if (_ROOT / "ray_config.yaml").exists() else None


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
