"""What every command shares: two output streams, JSON, and the exit on a user's mistake."""

import json
import sys
import unicodedata
from typing import Annotated, Any

import typer
from rich.console import Console

from data_prep.errors import PcvaeError

# Markup is off, so that users' text stays text; style with rich.text.Text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
log = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

INTERRUPTED = 130  # the exit status of a command that was stopped and can resume

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
BackboneOption = Annotated[
    str | None,
    typer.Option(metavar="NAME_OR_FOLDER", help="A pretrained T5 or BART. Default: the GRU."),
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


def run_app(app: typer.Typer) -> None:
    """Run a command line; a user's mistake ends in one message and status 2."""
    try:
        app()
    except PcvaeError as error:
        log.print(f"Error: {printable(str(error))}")
        sys.exit(2)
