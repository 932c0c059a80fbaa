"""Ctrl-C, `ray job stop` and a terminal that closes, as a request to save and stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def interruption() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether a signal has come. A second SIGINT or SIGTERM raises
    KeyboardInterrupt. Enter this after `connect`, since Ray sets a handler of its own."""
    heard: list[int] = []

    def note(number: int, frame: object) -> None:
        heard.append(number)
        # A closing terminal sends SIGHUP more than once, and nobody is insisting.
        if number != signal.SIGHUP and len(heard) - heard.count(signal.SIGHUP) > 1:
            raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: bool(heard)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def hangups_blocked() -> Iterator[None]:
    """Processes that start meanwhile outlive the terminal, so that they can still save."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
