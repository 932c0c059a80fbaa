"""Keeps torch's threads from starving each other on a busy machine.

Between operations they spin, which is twice as quick as sleeping while each has a core, and fifty
times slower when one has not. OpenMP stops spinning when a process has more threads than cores. So
an idle team is kept for as long as others use the cores. No result changes.
"""

import os
import threading
import time
from functools import cache

import torch
from threadpoolctl import threadpool_limits

_SECONDS = 0.3  # between looks
_SLACK = 0.35  # of a core


def share_cores() -> None:
    """For the rest of this process."""
    if torch.get_num_threads() > 1 and hasattr(os, "sched_getaffinity"):
        _start_watching()


@cache
def _start_watching() -> None:
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    wanted = torch.get_num_threads() - _SLACK
    while True:
        if _free_cores() < wanted:
            team = threading.Thread(target=_keep_idle_team, args=[wanted], daemon=True)
            team.start()
            team.join()


def _keep_idle_team(wanted: float) -> None:
    """A team ends with the thread that started it."""
    torch.get_num_threads()  # which would set this thread's number later
    with threadpool_limits(len(os.sched_getaffinity(0)) + 1, "openmp"):
        torch.ones(2**17)
    while _free_cores() < wanted:
        pass


def _free_cores() -> float:
    """Those that were idle or ours, over the next moment."""
    import psutil

    def clocks() -> tuple[float, float]:
        cores, ours = psutil.cpu_times(percpu=True), os.sched_getaffinity(0)
        idle = sum(each.idle + each.iowait for n, each in enumerate(cores) if n in ours)
        return idle + time.process_time(), time.monotonic()

    before = clocks()
    time.sleep(_SECONDS)
    free, seconds = (now - then for now, then in zip(clocks(), before, strict=True))
    return free / seconds
