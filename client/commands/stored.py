"""`pcvae inspect`, `plans`, `macros` and `export`, which work on what is already stored."""

from typing import Annotated, Literal

import typer
from rich.text import Text

from client.commands.options import LastFlag, MacrosOption, RunArgument, flag
from pcvae.terminal import JsonFlag, log, option, out, print_json, printable

_NO_CHECKS = (
    "This run has no checks, and its data is gone. Numbers, codes and addresses were left out, but "
    "customers' names may remain. Repeat its train command with --data, and export it again."
)
_NO_MACROS = (
    "The preset auto learns a reply that three conversations share. If an earlier release trained "
    "this run, repeat its train command."
)


def inspect(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="Prepared data, a run, an export or feedback.")
    ],
    dump: Annotated[bool, flag("--dump", "Print each stored dialogue as a JSON line.")] = False,
    json: JsonFlag = False,
) -> None:
    """Summarise prepared data or a run."""
    from client.data_summary import dump_data, show_data, show_feedback
    from client.run_summary import show_run
    from data_prep.dataset import PreparedData
    from data_prep.shards import MANIFEST
    from data_prep.storage import Location

    location = Location(folder)
    if dump:
        dump_data(PreparedData(location))
    elif location.is_local and location.local_path.is_file():
        show_feedback(location.local_path, json)
    elif any(c.name == MANIFEST or c.name.startswith("shards-") for c in location.children()):
        show_data(PreparedData(location), json)
    else:
        show_run(location, json)


def plans(
    run: RunArgument,
    rename: Annotated[
        tuple[str, str] | None, option("OLD NEW", "Give a plan another name.")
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


def macros(
    run: RunArgument,
    target: Annotated[
        str | None, option("FILE", "Write them to a new file, to edit.", "--out")
    ] = None,
    macros: MacrosOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List the replies that recur in the logs, the commonest first."""
    from data_prep.storage import Location
    from pcvae.errors import MacroError
    from pcvae.runs.find import find_checkpoint
    from pcvae.runs.macros import macro_source, read_learnt

    checkpoint = find_checkpoint(run)
    file = macro_source(checkpoint, macros)()
    found = file.with_learnt(read_learnt(checkpoint))
    if target is not None:
        if Location(target).exists():
            raise MacroError(f"{target} exists, and may hold your changes. Choose a new name.")
        Location(target).write_bytes(file.written(found).encode(errors="replace"))
    if as_json:
        print_json([each.summary() for each in found])
    for each in found if target is None and not as_json else ():
        out.print(Text.assemble(f"{each.share or 0:6.1%}  ", (printable(each.name), "bold")))
        out.print(printable(f"{'':10}{' '.join(each.text.split())}"))
        if when := ", ".join(f"{name}: {value}" for name, value in each.when.items()):
            out.print(printable(f"{'':10}when {when}"), style="dim")
    covered = sum(each.share or 0 for each in found)
    log.print(f"{len(found):,} macros cover {covered:.0%} of the training replies.")
    if not found:
        log.print(_NO_MACROS)
    if target is not None:
        log.print(printable(f"Edit {target}, and use it with --macros {target}"))


def export(
    run: RunArgument,
    out: Annotated[str, option("DIR", "The folder or URI to write.")],
    last: LastFlag = False,
    macros: MacrosOption = None,
    with_examples: Annotated[
        bool, flag("--with-examples", "Keep training replies and customers' words.")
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
    from pcvae.runs.macros import macro_source

    source, folder, lost = find_checkpoint(run, last), Location(out), []
    file = macro_source(source, macros)()
    if form == "transformers":
        from pcvae.exports.merged import write_merged

        lost = write_merged(source, folder) + ["your macros and bans"] * bool(file.source)
    else:
        export_checkpoint(source, folder, with_examples, file)
        if source.settings.learns_checks and not (with_examples or own_words(source)):
            log.print(_NO_CHECKS)
    log.print(printable(f"Exported step {source.progress.step:,} to {folder}."))
    if lost:
        log.print(printable(f"A plain folder cannot carry: {'; '.join(lost)}."))
