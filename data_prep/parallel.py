"""Maps that spread chunks over workers, keep their order, and hold only a few at a time."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import Any, TypeVar

from data_prep.errors import PcvaeError

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
Job = TypeVar("Job")

# So few chunks are done here sooner than a pool can start.
_WORTH_A_POOL = 4


def submitted_ahead(jobs: Iterable[Job], ahead: int) -> Iterator[Job]:
    """Pass on lazily started jobs, keeping `ahead` more of them under way."""
    waiting: deque[Job] = deque()
    for job in jobs:
        waiting.append(job)
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting


def process_map(processes: int | None = None) -> Map:
    """A map over a pool of processes: by default, one for each core that we may use."""
    workers = processes or _cores()

    def run(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        rest = iter(items)
        first = list(islice(rest, _WORTH_A_POOL))
        if workers == 1 or len(first) < _WORTH_A_POOL:
            yield from map(function, chain(first, rest))
            return
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
        try:
            jobs = (pool.submit(function, item) for item in chain(first, rest))
            for job in submitted_ahead(jobs, 2 * workers):
                yield job.result()
        except BrokenProcessPool as error:
            raise PcvaeError(
                "A worker process died, perhaps for lack of memory. Try fewer, with --processes."
            ) from error
        finally:
            pool.shutdown(cancel_futures=True)

    return run


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
