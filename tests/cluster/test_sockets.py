"""A private cluster listens on loopback alone."""

from contextlib import suppress

import psutil
import pytest

from tests.cluster.processes import Command, sealed_environment
from tests.cluster.recipe import ENDLESS

pytestmark = pytest.mark.cluster


def listening(command):
    """Each listening socket's address, and the title of a process that holds it."""
    found = {}
    for process in command.family():
        with suppress(psutil.NoSuchProcess):
            for each in process.net_connections():
                if each.status == psutil.CONN_LISTEN:
                    found[each.laddr] = " ".join(process.cmdline())[:60]
    return found


@pytest.mark.parametrize(
    ("words", "sign", "holder"),
    [
        ("train --data={data} --run={run} --workers=2 {endless}", "left: loss", "RayTrainWorker"),
        ("tune --data={data} --run={run} {endless} --trials=1", "has score", "RayTrainWorker"),
        ("serve {model} --port=0 --replicas=1", "Serving ", "ServeReplica"),
    ],
    ids=["train", "tune", "serve"],
)
def test_every_listening_socket_is_on_loopback(words, sign, holder, toy_data, toy_run, tmp_path):
    # Nothing here keeps Ray on loopback: the command must.
    sealed = sealed_environment(tmp_path / "home")
    environment = {k: v for k, v in sealed.items() if not k.startswith(("RAY_ENABLE", "GLOO_"))}
    endless = f"--preset=tiny --max-steps={ENDLESS} --set=plateau_factor=1"
    words = words.format(data=toy_data, run=tmp_path / "run", model=toy_run, endless=endless)
    with Command(["pcvae", *words.split()], environment) as command:
        command.wait_for(sign)
        sockets = listening(command)
    assert any(holder in title for title in sockets.values())
    loopback = ("127.0.0.1", "::ffff:127.0.0.1", "::1")
    assert {place: title for place, title in sockets.items() if place.ip not in loopback} == {}
