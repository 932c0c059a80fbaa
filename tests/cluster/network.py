"""Machines on a private network, made of Linux namespaces. Nothing on it has a route out."""

import os
import subprocess
from contextlib import ExitStack

import psutil

from tests.cluster.processes import ROOT, Command

HUB = "10.77.0.1"


def can_make_namespaces():
    probe = "unshare --net --mount --pid --fork ip link add name one type veth peer name other"
    return os.geteuid() == 0 and not subprocess.run(probe, shell=True).returncode


class Machine:
    """Has its own network, processes and host name, and its own empty disk at `disk`."""

    def __init__(self, stack: ExitStack, name, address, disk, environment):
        self.address, self.disk, self._stack = address, disk, stack
        self.environment = environment
        boot = (
            'mount -t tmpfs none "$1" && hostname "$2" && ip link set lo up && '
            'echo {} > "$1/ray_bootstrap_config.yaml" && echo up && exec sleep infinity'
        )
        spaces = ["--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        holder = stack.enter_context(
            Command(["unshare", *spaces, "sh", "-c", boot, "-", disk, name])
        )
        holder.wait_for("^up")
        self.init: psutil.Process = holder.process.children()[0]

    def start(self, *words):
        inside = ["nsenter", f"--target={self.init.pid}", "--net", "--uts", "--pid", "--mount"]
        command = Command([*inside, "env", f"--chdir={ROOT}", *words], self.environment)
        return self._stack.enter_context(command)

    def run(self, *words, status=0):
        return self.start(*words).finish(status)

    def files(self, pattern):
        return self.run("find", self.disk, "-path", f"{self.disk}/{pattern}").split()

    def pull_the_plug(self):
        self.init.kill()


class Network:
    """`hub` holds the bridge, and serves as the machine outside the cluster."""

    def __init__(self, stack: ExitStack, disk, environment):
        self._stack, self._count = stack, 1
        self.hub = Machine(stack, "hub", HUB, disk, environment)
        self.hub.run("sh", "-c", f"ip link add name eth0 type bridge && {_raise(HUB)}")

    def add(self, name):
        self._count += 1
        hub, address = self.hub, f"10.77.0.{self._count}"
        machine = Machine(self._stack, name, address, hub.disk, hub.environment)
        cable = ["ip", "link", "add", "name", name, "netns", hub.init.pid, "type", "veth"]
        cable += ["peer", "name", "eth0", "netns", machine.init.pid]
        subprocess.run([str(word) for word in cable], check=True)
        hub.run("ip", "link", "set", "dev", name, "master", "eth0", "up")
        machine.run("sh", "-c", _raise(address))
        return machine


def _raise(address):
    return f"ip address add {address}/24 dev eth0 && ip link set eth0 up"
