"""`pcvae plans`."""

from typing import Annotated

import typer
from rich.text import Text

from client.commands.options import RunArgument
from pcvae.terminal import JsonFlag, log, out, print_json, printable


def plans(
    run: RunArgument,
    rename: Annotated[
        tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Give a plan another name.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the kinds of reply that a model can plan, the commonest first."""
    from pcvae.replies.responder import load
    from pcvae.runs.plans import rename_plan

    if rename:
        rename_plan(run, *rename)
    found = sorted(load(run).plans, key=lambda plan: -plan.share)
    if not found:
        log.print("This model has no named plans. Those trained with --preset auto have them.")
    if as_json:
        print_json([{"name": p.name, "share": p.share, "examples": p.examples} for p in found])
        return
    for plan in found:
        out.print(Text.assemble(f"{plan.share:6.1%}  ", (printable(plan.name), "bold")))
        for example in plan.examples:
            out.print(printable(f"{'':10}{' '.join(example.split())}"), style="dim")
