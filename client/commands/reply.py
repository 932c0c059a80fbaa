"""`pcvae reply`."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from client.commands.options import DecodingOption, RunArgument
from data_prep.limits import MAX_RECORD_BYTES
from pcvae.errors import ConversationError
from pcvae.terminal import JsonFlag, print_json, printable

if TYPE_CHECKING:
    from pcvae.conversation import Conversation


def reply(
    run: RunArgument,
    seed: Annotated[int | None, typer.Option(help="Makes the replies repeatable.")] = None,
    assignments: DecodingOption = None,
    encoding: Annotated[str, typer.Option(help="The encoding of the input.")] = "utf-8-sig",
    as_json: JsonFlag = False,
) -> None:
    """Reply to each line of standard input: plain text, or a JSON list of turns."""
    from pcvae.runs.find import find_checkpoint
    from pcvae.settings.resolve import changed, parse_assignments

    checkpoint = find_checkpoint(run)
    decoding = changed(checkpoint.settings.decoding(), parse_assignments(assignments or []))

    from pcvae.responder import Responder

    responder = Responder(checkpoint)
    for number, line in enumerate(_input_lines(encoding), 1):
        # An empty line gets an empty reply, so that the output lines up with the input.
        text, codes = "", []
        if line.strip():
            try:
                best = responder.candidates(_parse(line), seed, **decoding.model_dump())[0]
            except ConversationError as error:
                raise ConversationError(f"Line {number}: {error}") from None
            text, codes = best.text, list(best.codes)
        if as_json:
            print_json({"reply": text, "codes": codes})
        else:
            print(printable(text), flush=True)


def _input_lines(encoding: str) -> Iterator[str]:
    try:
        with open(sys.stdin.fileno(), encoding=encoding, closefd=False) as lines:
            while line := lines.readline(MAX_RECORD_BYTES):
                if len(line) == MAX_RECORD_BYTES:
                    raise ConversationError(f"A line is over {MAX_RECORD_BYTES:,} characters.")
                if "\0" in line:
                    raise UnicodeError
                yield line
    except (UnicodeError, LookupError):
        raise ConversationError(
            f"The input is not {encoding} text. Name its encoding, as in --encoding utf-16 "
            "or --encoding cp1252."
        ) from None


def _parse(line: str) -> "Conversation":
    """A line such as `[sighs] fine` or `007` is text; one that opens like our JSON must be JSON."""
    opening = "".join(line[:100].split())[:2]
    if opening not in ('["', "[{", "[]", '{"'):
        return line
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ConversationError(
            f'This starts like JSON but is not valid ({error}). Write it as ["hi", "hello"].'
        ) from None
