"""One live job for a run. A job that dies stops beating, so nothing is left to unlock."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from data_prep.errors import PcvaeError, StorageError
from data_prep.storage import Location
from pcvae.errors import DamagedError, RunError
from pcvae.runs.manifest import read_manifest, write_manifest

HEARTBEAT = ".heartbeat.json"
BEAT_SECONDS = 1.0
SILENCE_SECONDS = 10.0
_CLOCK_ERROR_SECONDS = 120


@with_config(ConfigDict(extra="allow"))
class Beat(TypedDict):
    holder: str
    host: str
    pid: int
    beat: int
    time: float


@contextmanager
def heartbeat(run: Location, waiting: Callable[[str], None]) -> Iterator[str]:
    """Hold `run`, and give the name that `check_holder` asks for."""
    _wait_for_silence(run, waiting)
    holder, done = uuid.uuid4().hex, threading.Event()
    identity = {"holder": holder, "host": socket.gethostname(), "pid": os.getpid()}

    def beat(number: int) -> None:
        content = {**identity, "beat": number, "time": time.time()}
        write_manifest(run / HEARTBEAT, "heartbeat", content)

    def keep_beating() -> None:
        for number in count(1):
            if done.wait(BEAT_SECONDS):
                return
            with suppress(PcvaeError):  # the next checkpoint reports what is wrong
                check_holder(run, holder)
                beat(number)

    beat(0)
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield holder
    finally:
        done.set()
        thread.join()
        with suppress(PcvaeError):
            check_holder(run, holder)
            (run / HEARTBEAT).remove()


def last_beat(run: Location) -> Beat | None:
    try:
        return read_manifest(run / HEARTBEAT, "heartbeat", Beat)
    except DamagedError:
        return None
    except StorageError:
        if (run / HEARTBEAT).exists():
            raise
        return None


def check_holder(run: Location, holder: str) -> None:
    """A job that was paused, or lost a race to start, must not write over its successor."""
    beat = last_beat(run)
    if beat is None or beat["holder"] != holder:
        raise RunError(
            f"This job no longer holds {run}: another has taken it over, or it was deleted. "
            "Repeat the command once no other job is training it."
        )


def _wait_for_silence(run: Location, waiting: Callable[[str], None]) -> None:
    """Watching for a change needs no agreement between the machines' clocks."""
    first = last_beat(run)
    if first is None or time.time() - first["time"] > _CLOCK_ERROR_SECONDS:
        return
    waiting(f"Checking for {SILENCE_SECONDS:.0f} s that no other job is training this run.")
    deadline = time.monotonic() + SILENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 2)
        if (beat := last_beat(run)) is None:
            return
        if beat != first:
            raise RunError(
                f"{run} is being trained by another job (process {beat['pid']} on "
                f"{beat['host']}). Stop that job, or give another --run."
            )
