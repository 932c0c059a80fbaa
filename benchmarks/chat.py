"""How quickly the chat answers its user, measured from outside through a pseudo-terminal.

python benchmarks/chat.py RUN
"""

import argparse
import fcntl
import json
import os
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

STARTS = 5
KEYS = 60
TURNS = 500
MESSAGE = "I need a train"

_STYLES = re.compile(rb"\x1b\[[0-9;]*m")
_PATIENCE = 120  # seconds


class Terminal:
    """A program at a 160x48 terminal."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._fd, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 48, 160, 0, 0))
        environment = {**environment, "TERM": "xterm-256color", "COLUMNS": "160", "LINES": "48"}
        self._process = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment
        )
        os.close(theirs)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._fd)

    def write(self, keys: str) -> None:
        os.write(self._fd, keys.encode())

    def read_until(self, text: str) -> None:
        output, deadline = b"", time.monotonic() + _PATIENCE
        while text.encode() not in _STYLES.sub(b"", output):
            if time.monotonic() > deadline or self._process.poll() is not None:
                raise RuntimeError(f"{text!r} never appeared:\n{output[-2000:]!r}")
            output += self._read(1)

    def rest(self, seconds: float) -> None:
        """Read until the program has drawn nothing for this long."""
        while self._read(seconds):
            pass

    def time(self, keys: str, result: str) -> float:
        """Milliseconds from the keys to the drawing of their result."""
        start = time.perf_counter()
        self.write(keys)
        self.read_until(result)
        return 1000 * (time.perf_counter() - start)

    def quit(self) -> int:
        self.write("\x11")
        deadline = time.monotonic() + _PATIENCE
        while self._process.poll() is None and time.monotonic() < deadline:
            self._read(0.1)
        return self._process.wait(1)

    def _read(self, seconds: float) -> bytes:
        try:
            return (
                os.read(self._fd, 65536) if select.select([self._fd], [], [], seconds)[0] else b""
            )
        except OSError:  # the program has closed its end
            return b""


def typing(terminal: Terminal) -> list[float]:
    times = []
    for count in range(1, KEYS + 1):
        times.append(terminal.time("z", "│ " + "z" * count))
        terminal.rest(0.04)
    terminal.write("\x15")
    terminal.rest(0.2)
    return times


def replying(terminal: Terminal, numbers: range) -> list[float]:
    """Each turn is numbered, so that its reply can be told from those before it."""
    times = []
    for number in numbers:
        terminal.write(f"{MESSAGE} zq{number}")
        terminal.read_until(f"zq{number}")
        times.append(terminal.time("\r", f"Unknown to the model: zq{number}"))
    terminal.rest(0.2)
    return times


def lengthen(chats: Path) -> None:
    """Repeat the one saved chat's exchanges until there are TURNS of them."""
    (file,) = chats.iterdir()
    chat = json.loads(file.read_text())
    pattern = chat["messages"]
    chat["messages"] = [
        {**message, "content": f"{message['content']} ({index})", "unknown_words": []}
        for index, message in enumerate((pattern * TURNS)[: 2 * TURNS])
    ]
    file.write_text(json.dumps(chat))


def measure(run: str, home: Path) -> dict[str, list[float]]:
    command = [str(Path(sys.executable).with_name("pcvae")), "chat", run, "--seed", "0"]
    environment = {**os.environ, "PCVAE_HOME": str(home)}
    times: dict[str, list[float]] = {"first frame": []}
    for _ in range(STARTS):
        start = time.perf_counter()
        with Terminal(command, environment) as terminal:
            terminal.read_until("Type a message")
            times["first frame"].append(1000 * (time.perf_counter() - start))

    with Terminal(command, environment) as terminal:
        terminal.read_until("Type a message")
        times["key, while the model loads"] = typing(terminal)
        replying(terminal, range(1))
        times["key, after 1 turn"] = typing(terminal)
        times["reply, at the start"] = replying(terminal, range(1, 11))

        terminal.write("\x0e")  # a new chat, so that the long one can be reopened
        terminal.rest(0.5)
        lengthen(home / "chats")
        terminal.time("\x0f", "Saved chats")
        times[f"opening a chat of {TURNS} turns"] = [terminal.time("\r", f"({2 * TURNS - 1})")]
        terminal.rest(1)
        times[f"key, after {TURNS} turns"] = typing(terminal)
        times[f"reply, after {TURNS} turns"] = replying(terminal, range(11, 21))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    with tempfile.TemporaryDirectory() as home:
        times = measure(parser.parse_args().run, Path(home))
    print(f"{'milliseconds':<32}{'median':>8}{'worst':>8}{'count':>8}")
    for name, values in times.items():
        print(f"{name:<32}{statistics.median(values):>8.0f}{max(values):>8.0f}{len(values):>8}")


if __name__ == "__main__":
    main()
