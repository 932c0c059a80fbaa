"""Join the cluster that this process was submitted to, or start a private one."""

import os
import site
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cluster.submission import job_environment
from data_prep.cache import cache_path
from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.plugins import VARIABLE as PLUGINS
from pcvae.plugins import named_plugins

_ROOT = Path(__file__).resolve().parents[1]
_PACKAGES = ("client", "tune", "cluster", "pcvae", "data_prep")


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
def connect(dashboard: bool = False) -> Iterator[None]:
    """`dashboard` matters only to a private cluster. Ray Tune needs it to free the resources of
    a trial that it stops."""
    import ray

    quiet = {"logging_level": "ERROR", "log_to_driver": False}
    # Ray Train's workers stay in the job's folder, where a relative PCVAE_PLUGINS starts.
    os.environ["RAY_CHDIR_TO_TRIAL_DIR"] = "0"
    try:
        if address := cluster_address():
            _join(address, quiet)
        else:
            _start(include_dashboard=dashboard, **quiet)
        yield
    finally:
        ray.shutdown()


def local_resources() -> dict[str, float]:
    """What a private cluster has. Ray alone would count GPUs that this torch cannot use."""
    import torch
    from ray._private.utils import get_num_cpus

    return {"CPU": get_num_cpus(), "GPU": torch.cuda.device_count()}


def _start(**options: Any) -> None:
    import ray
    from ray._private import ray_constants

    loopback = "lo0" if sys.platform == "darwin" else "lo"
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback, on Linux too
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "PYTHONPATH": os.pathsep.join(filter(None, [_checkout(), os.environ.get("PYTHONPATH")])),
        "PYTHONUSERBASE": site.getuserbase(),
        "HOME": str(_head_home()),
        **_users_token(),
    }
    ray_constants.ENABLE_RAY_CLUSTER = False  # this process may have read that variable already
    variables, resources = _forwarded() | {"HOME": str(Path.home())}, local_resources()
    with _environment(private):
        try:
            ray.init(
                "local",
                num_cpus=int(resources["CPU"]),
                num_gpus=int(resources["GPU"]),
                runtime_env={"env_vars": variables},
                **options,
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
    from ray._private.authentication import authentication_token_setup as tokens

    tokens.ensure_token_if_auth_enabled()
    default = Path.home() / ".ray" / "auth_token"
    named = os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}
    return {} if named or not default.exists() else {"RAY_AUTH_TOKEN_PATH": str(default)}


def _join(address: str, options: Mapping[str, Any]) -> None:
    import ray

    # Ray refuses to merge a key that the job has given too.
    given = job_environment()
    variables = {k: v for k, v in _forwarded().items() if k not in given.get("env_vars", {})}
    runtime_env: dict[str, Any] = {"env_vars": variables}
    if _checkout() and not given.keys() & {"working_dir", "py_modules"}:
        runtime_env["py_modules"] = [str(_ROOT / name) for name in _PACKAGES]
    try:
        if address != "auto":
            if "://" in address or not (parts := urlsplit(f"//{address}")).port:
                raise ValueError("it is not a head's HOST:PORT")
            socket.create_connection((parts.hostname, parts.port), 10).close()  # Ray takes minutes
        ray.init(address, runtime_env=runtime_env, **options)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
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
