"""`pcvae prepare`."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import Annotated, Any

import typer

from client.commands.options import flag
from client.data_summary import show_report, show_row, show_warnings
from data_prep.errors import PcvaeError
from data_prep.options import DEFAULT_GAP, PrepareOptions
from pcvae.terminal import JsonFlag, log, option, print_json


def _column(holds: str) -> Any:
    return option("COLUMN", f"The column of a table that holds {holds}.")


def prepare(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A file, folder or zip; or sgd, multiwoz, cornell, dailydialog or chitchat.",
        ),
    ],
    out: Annotated[str, option("DIR", "The folder or URI to write.")],
    more_names: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="NAME")] = None,
    respond: Annotated[
        str | None, option("all|assistant", "Learn every turn, or one side's. Default: by roles.")
    ] = None,
    assistant: Annotated[list[str] | None, option("NAME...", "The speakers to learn.")] = None,
    max_reply_words: Annotated[
        int | None, option("N", "Leave longer replies out. Default: 0, no limit; 20 for chitchat.")
    ] = None,
    learn_unreviewed: Annotated[
        bool, flag("--learn-unreviewed", "Also learn a saved chat's replies that nobody chose.")
    ] = False,
    format: Annotated[
        str | None,
        option(
            "KIND",
            "json, jsonl, csv, tsv, parquet, spreadsheet, text, parlai, or the name of a corpus.",
        ),
    ] = None,
    select: Annotated[
        str | None, option("JMESPATH", "Turns each JSON or Parquet record into messages.")
    ] = None,
    line_pattern: Annotated[
        str | None, option("REGEX", "Reads a text log, by groups called text, speaker and time.")
    ] = None,
    as_is: Annotated[bool, flag("--as-is", "Store the data even if it looks misread.")] = False,
    encoding: Annotated[str | None, option("NAME", "The files' encoding, such as cp1251.")] = None,
    skip_bad: Annotated[bool, flag("--skip-bad", "Count broken records and go on.")] = False,
    conversation_column: Annotated[str | None, _column("the conversation id, or `none`")] = None,
    speaker_column: Annotated[str | None, _column("the speaker, or `none`")] = None,
    text_column: Annotated[str | None, _column("the message")] = None,
    order_column: Annotated[str | None, _column("the order or time, or `none`")] = None,
    context_column: Annotated[str | None, _column("a pair's context")] = None,
    response_column: Annotated[str | None, _column("a pair's response")] = None,
    time_format: Annotated[
        str | None, option("FORMAT", "How to read the order column, such as '%d/%m/%Y %H:%M'.")
    ] = None,
    facts_column: Annotated[
        list[str] | None, option("NAME...", "Columns or fields that hold facts for the replies.")
    ] = None,
    no_facts: Annotated[
        bool, flag("--no-facts", "Leave out all facts, system prompts and tool results.")
    ] = False,
    ignore_column: Annotated[
        list[str] | None, option("NAME...", "Columns or fields to read as if they were not there.")
    ] = None,
    gap: Annotated[
        str | None,
        option(
            "DURATION",
            f"The pause that ends a dialogue, or `none`. Default: {DEFAULT_GAP} in chats.",
        ),
    ] = None,
    split_by: Annotated[
        str | None, option("id|opening|text", "What is hashed to choose a split. Default: id.")
    ] = None,
    redact: Annotated[
        bool, flag("--redact", "Replace e-mail addresses, phone and card numbers.")
    ] = False,
    redact_pattern: Annotated[
        list[str] | None, option("REGEX", "Redact, and replace this too. May be repeated.")
    ] = None,
    holdout: Annotated[
        float, option("SHARE", "The share of dialogues for validation, and again for test.")
    ] = PrepareOptions.holdout,
    drop_overlap: Annotated[
        bool, flag("--drop-overlap", "Drop held-out examples that also occur in training.")
    ] = False,
    vocabulary_size: Annotated[
        int, option("N", "The most words to keep.")
    ] = PrepareOptions.vocabulary_size,
    min_count: Annotated[
        int | None, option("N", "Keep words seen this often. Default: 2, or 1 in a small corpus.")
    ] = None,
    processes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Worker processes. Default: every core.")
    ] = None,
    ray_address: Annotated[
        str | None, option("ADDRESS", "Work on the Ray cluster at HOST:PORT, or `auto`.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Turn conversations into training data."""
    if more_names and not assistant:
        raise PcvaeError(
            f"Give one SOURCE, not also {more_names[0]}. A folder may hold many files."
        )
    if not out.strip():
        raise PcvaeError("--out is empty. Give it a folder.")
    given = {field.name: context.params[field.name] for field in fields(PrepareOptions)}
    given["assistant"] = (*(assistant or ()), *(more_names or ()))
    options = PrepareOptions(**given)

    from cluster.prepare import ray_map
    from data_prep import prepare as preparation
    from data_prep.parallel import process_map

    with ExitStack() as stack:
        map = stack.enter_context(ray_map(ray_address)) if ray_address else process_map(processes)
        report = preparation.prepare(source, out, options, map, stack.enter_context(_progress()))
    if json:
        print_json(report)
        show_warnings(report)
    else:
        show_report(report)
        show_row("Next", f"pcvae train --data {shlex.quote(out)}")


@contextmanager
def _progress() -> Iterator[Callable[[int], None]]:
    status = log.status("")

    def show(dialogues: int) -> None:
        status.update(f"Read {dialogues:,} dialogues")
        if log.is_terminal:
            status.start()  # not sooner: a download draws a bar of its own

    try:
        yield show
    finally:
        status.stop()
