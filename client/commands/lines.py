"""What `reply` and `check` share: a line of standard input is a conversation, and gets a line."""

import json
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

import typer

from client.facts import NO_FACTS, hide_python_warning
from data_prep.dialogue import Broken, Number, checked
from data_prep.limits import MAX_RECORD_BYTES
from pcvae.errors import ConversationError
from pcvae.terminal import log, printable

if TYPE_CHECKING:
    from data_prep.context import Context
    from pcvae.replies.responder import Responder

Record = dict[str, Any]

EncodingOption = Annotated[str, typer.Option(help="The encoding of the input.")]


def open_model(
    run: str, assignments: list[str] | None, macros: str | None, device: str
) -> tuple["Responder", dict[str, Any]]:
    """The model, and the decoding settings that were given. A mistake is named before it loads."""
    from pcvae.recipes.resolve import changed, parse_assignments
    from pcvae.runs.find import find_checkpoint
    from pcvae.runs.macros import macro_source

    checkpoint, changes = find_checkpoint(run), parse_assignments(assignments or [])
    changed(checkpoint.settings.decoding(), changes)
    source = macro_source(checkpoint, macros)

    from pcvae.replies.responder import Responder

    hide_python_warning()
    return Responder(checkpoint, device, source), changes


def answer_lines(
    responder: "Responder",
    encoding: str,
    blank: Record,
    answer: Callable[["Context", Any], Record],
) -> Iterator[Record]:
    """`answer` gets a line's context and the line as parsed. An empty or a bad line gets `blank`,
    so that the output lines up with the input."""
    from pcvae.text.conversation import read_context

    failed = warned = False
    for number, line in enumerate(_input_lines(encoding), 1):
        record = dict(blank)
        try:
            parsed, identity = _parse(line, encoding)
            record = identity | record
            if line.strip():
                context = read_context(parsed)
                if context.facts and not responder.uses_facts and not warned:
                    log.print(NO_FACTS)
                    warned = True
                record |= answer(context, parsed)
        except ConversationError as error:
            record["error"], failed = f"Line {number}: {error}", True
            log.print(f"Error: {printable(record['error'])}")
        yield record
    if failed:
        raise typer.Exit(2)


def _input_lines(encoding: str) -> Iterator[str]:
    """A line that is too long is cut, and its rest passed over.

    Bytes that cannot be decoded become lone surrogates, and so spoil only their own line.
    """
    stdin = sys.stdin.fileno()
    try:
        with open(
            stdin, encoding=encoding, errors="surrogateescape", newline="\n", closefd=False
        ) as lines:
            for number in count():
                if not (line := lines.readline(MAX_RECORD_BYTES)):
                    return
                rest = line
                while len(rest) == MAX_RECORD_BYTES and not rest.endswith("\n"):
                    rest = lines.readline(MAX_RECORD_BYTES)
                # A carriage return ends a line only in an input that has no other line end.
                is_old_mac = number == 0 and rest is line and line.endswith("\r")
                yield from line[:-1].split("\r") if is_old_mac else [line]
    except (UnicodeError, LookupError):
        raise ConversationError(f"The input {_is_not_text(encoding)}") from None


def _parse(line: str, encoding: str) -> tuple[Any, dict[str, Any]]:
    """The conversation, and its `id` if it has one.

    A line such as `[sighs] fine` or `007` is text; one that opens like our JSON must be JSON.
    """
    if len(line) == MAX_RECORD_BYTES:
        raise ConversationError(f"This is over {MAX_RECORD_BYTES:,} characters. Shorten it.")
    try:
        checked(line)
    except Broken:
        raise ConversationError(f"This {_is_not_text(encoding)}") from None
    if "".join(line[:100].split())[:2] not in ('["', "[{", "[]", '{"', "[", "{"):
        return line, {}
    try:
        parsed = json.loads(line, parse_float=Number, strict=False)  # 12.50 keeps its spelling
        has_id = isinstance(parsed, dict) and "id" in parsed
        return parsed, {"id": json.loads(line, strict=False)["id"]} if has_id else {}
    except (ValueError, RecursionError) as error:
        raise ConversationError(
            f"This starts like JSON but is not valid ({error}). "
            'Write it on one line, as ["hi", "hello"].'
        ) from None


def _is_not_text(encoding: str) -> str:
    return (
        f"is not {encoding.removesuffix('-sig')} text. Name its encoding, as in --encoding utf-16 "
        "or --encoding cp1252."
    )
