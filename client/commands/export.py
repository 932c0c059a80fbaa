"""`pcvae export`."""

from typing import Annotated, Literal

import typer

from client.commands.options import LastFlag, RunArgument
from pcvae.terminal import log, printable

_NO_CHECKS = (
    "This run has no checks, and its data is gone. Numbers, codes and addresses were left out, but "
    "customers' names may remain. Repeat its train command with --data, and export it again."
)


def export(
    run: RunArgument,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder or URI to write.")],
    last: LastFlag = False,
    with_examples: Annotated[
        bool, typer.Option("--with-examples", help="Keep training replies and customers' words.")
    ] = False,
    form: Annotated[
        Literal["pcvae", "transformers"],
        typer.Option("--format", help="`transformers` merges a decoder-only model for others."),
    ] = "pcvae",
) -> None:
    """Write a model without what only training needs."""
    from data_prep.storage import Location
    from pcvae.exports.model import export as export_checkpoint
    from pcvae.exports.model import own_words
    from pcvae.runs.find import find_checkpoint

    source, folder, lost = find_checkpoint(run, last), Location(out), []
    if form == "transformers":
        from pcvae.exports.merged import write_merged

        lost = write_merged(source, folder)
    else:
        export_checkpoint(source, folder, with_examples)
        if source.settings.learns_checks and not (with_examples or own_words(source)):
            log.print(_NO_CHECKS)
    log.print(printable(f"Exported step {source.progress.step:,} to {folder}."))
    if lost:
        log.print(printable(f"A plain folder cannot carry: {'; '.join(lost)}."))
