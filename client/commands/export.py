"""`pcvae export`."""

from typing import Annotated

import typer

from client.commands.options import LastFlag, RunArgument
from pcvae.terminal import log, printable


def export(
    run: RunArgument,
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder or URI to write.")],
    last: LastFlag = False,
    with_examples: Annotated[
        bool, typer.Option("--with-examples", help="Keep the training replies shown in the chat.")
    ] = False,
) -> None:
    """Write a self-contained model: weights, settings and vocabulary."""
    from data_prep.storage import Location
    from pcvae.runs.export import export as export_checkpoint
    from pcvae.runs.find import find_checkpoint

    exported = export_checkpoint(find_checkpoint(run, last), Location(out), with_examples)
    log.print(printable(f"Exported step {exported.progress.step:,} to {exported.location}."))
