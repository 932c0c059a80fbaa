"""`pcvae reply`."""

import codecs
import json
import sys
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

import typer

from client.commands.options import DecodingOption, RunArgument
from client.facts import NO_FACTS, hide_python_warning
from data_prep.dialogue import Number
from data_prep.limits import MAX_RECORD_BYTES
from pcvae.errors import ConversationError
from pcvae.terminal import JsonFlag, log, print_json, printable

if TYPE_CHECKING:
    from data_prep.context import Context
    from pcvae.responder import Responder

_NO_REPLY: dict[str, Any] = {
    "reply": "",
    "codes": [],
    "plan": None,
    "confidence": None,
    "unsupported": [],
}

# Bytes that cannot be decoded become a NUL, which no text holds, and so spoil only their own line.
codecs.register_error("pcvae.nul", lambda error: ("\0", error.end))


def reply(
    run: RunArgument,
    seed: Annotated[int | None, typer.Option(help="Makes the replies repeatable.")] = None,
    suggestions: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Offer N different replies."),
    ] = None,
    plan: Annotated[
        str | None, typer.Option(metavar="NAME", help="The kind of reply; see `pcvae plans`.")
    ] = None,
    assignments: DecodingOption = None,
    encoding: Annotated[str, typer.Option(help="The encoding of the input.")] = "utf-8-sig",
    as_json: JsonFlag = False,
) -> None:
    """Reply to each line of standard input: a text, a JSON list of turns, or a JSON record."""
    from pcvae.runs.find import find_checkpoint
    from pcvae.settings.resolve import changed, parse_assignments

    checkpoint = find_checkpoint(run)
    decoding = changed(checkpoint.settings.decoding(), parse_assignments(assignments or []))

    from pcvae.conversation import read_context
    from pcvae.responder import Responder

    hide_python_warning()
    responder, failed, warned = Responder(checkpoint), False, False
    if suggestions and seed is None:
        seed = 0  # the same input gives the same suggestions, and a reply to match
    options = {"seed": seed, "plan": plan, **decoding.model_dump()}
    responder.suggest_batch([], suggestions or 1, **options)  # refuses bad options before any line
    for number, line in enumerate(_input_lines(encoding), 1):
        # Every line gets a line, so that the output lines up with the input.
        record: dict[str, Any] = _NO_REPLY | ({"suggestions": []} if suggestions else {})
        try:
            conversation, identity = _parse(line, encoding)
            record = identity | record
            if line.strip():
                context = read_context(conversation)
                if context.facts and not responder.uses_facts and not warned:
                    log.print(NO_FACTS)
                    warned = True
                record |= _answer(responder, context, options)
                if suggestions:
                    (found,) = responder.suggest_batch([context], suggestions, **options)
                    record["suggestions"] = [one._asdict() for one in found]
        except ConversationError as error:
            record["error"], failed = f"Line {number}: {error}", True
            log.print(f"Error: {printable(record['error'])}")
        if as_json:
            print_json(record)
        else:
            texts = [one["reply"] for one in record.get("suggestions", [record])]
            print("\t".join(printable(" ".join(text.split())) for text in texts), flush=True)
    if failed:
        raise typer.Exit(2)


def _answer(responder: "Responder", context: "Context", options: dict[str, Any]) -> dict[str, Any]:
    (best,) = responder.best([context], **options)
    return {
        "reply": best.text,
        "codes": best.codes,
        "plan": best.plan,
        "confidence": best.confidence,
        "unsupported": best.unsupported,
    }


def _input_lines(encoding: str) -> Iterator[str]:
    """A line that is too long is cut, and its rest passed over."""
    try:
        with open(
            sys.stdin.fileno(), encoding=encoding, errors="pcvae.nul", newline="\n", closefd=False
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
    if "\0" in line:
        raise ConversationError(f"This {_is_not_text(encoding)}")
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
