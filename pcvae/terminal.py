"""What every command shares: two output streams, JSON, and the exit on a user's mistake."""

import errno
import io
import json
import os
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Annotated, Any, TextIO

import typer
from rich.console import Console
from rich.text import Text

from data_prep.errors import PcvaeError, StorageError
from pcvae.errors import DamageWarning, MacroWarning

# Markup is off, so that users' text stays text; style with rich.text.Text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
log = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

INTERRUPTED = 130  # the exit status of a command that was stopped and can resume

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
BackboneOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME_OR_FOLDER", help="A decoder-only, T5 or BART model. Default: the GRU."
    ),
]

_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, such as escape codes."""
    return "".join(ascii(char)[1:-1] if _is_control(char) else char for char in text)


def _is_control(char: str) -> bool:
    if char in "\n\t":
        return False
    return unicodedata.category(char) in ("Cc", "Cs") or char in _DIRECTION_OVERRIDES


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def option(metavar: str, meaning: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, **limits)


def new_app(help: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def warn(message: object) -> None:
    log.print(Text(f"Warning: {printable(str(message))}", "yellow"))


class OutputClosed(Exception):
    """Nobody reads standard output any more, as after `| head`."""


class _Stream:
    """Once a write has failed, the rest is dropped: a log's end must not be the work's."""

    def __init__(self, stream: TextIO, essential: bool) -> None:
        self._stream, self._essential = stream, essential

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guarded():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self._stream.flush()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._essential and error.errno in (errno.EPIPE, errno.EIO):
                raise OutputClosed from error
            if self._essential:
                raise StorageError(
                    f"Cannot write to standard output: {error.strerror}. Send it elsewhere."
                ) from error


def run_app(app: typer.Typer) -> None:
    """Run a command line; a user's mistake ends in one message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack some of a user's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    # A stream that was closed before the start is None.
    output: Any = _Stream(sys.stdout or io.StringIO(), essential=True)
    errors: Any = _Stream(sys.stderr or io.StringIO(), essential=False)
    with redirect_stdout(output), redirect_stderr(errors), _plain_warnings():
        try:
            try:
                app()
            finally:
                output.flush()
        except OutputClosed:
            sys.exit(1)
        except PcvaeError as error:
            log.print(f"Error: {printable(str(error))}")
            sys.exit(2)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
        is_ours = category in (DamageWarning, MacroWarning)
        warn(message) if is_ours else usual(message, category, *rest, **named)

    with warnings.catch_warnings(action="default", category=DamageWarning):
        warnings.simplefilter("always", MacroWarning)
        usual, warnings.showwarning = warnings.showwarning, show
        yield
