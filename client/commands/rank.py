"""`pcvae rank`."""

import getpass
import shlex
import sys
from typing import Annotated

import typer

from client.commands.options import DecodingOption, SplitOption, flag
from client.errors import RankError
from data_prep.storage import Location
from pcvae.terminal import JsonFlag, log, option, out, print_json, printable


def rank(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN...]", help="The models to compare; none to go on ranking."),
    ] = None,
    place: Annotated[
        str, option("DIR", "Holds the replies and everyone's ranks.", "--out")
    ] = "ranking",
    rater: Annotated[str | None, option("NAME", "Who is ranking; by default your login.")] = None,
    data: Annotated[str | None, option("DIR", "Prepared data; by default the runs' own.")] = None,
    split: SplitOption = "test",
    limit: Annotated[int, typer.Option(min=1, help="How many contexts to sample.")] = 200,
    seed: Annotated[int, typer.Option(help="Seeds the generated replies.")] = 0,
    assignments: DecodingOption = None,
    table: Annotated[
        bool, flag("--table", "Show the mean ranks so far, and write them to --out.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Rank several systems' replies blind, for fluency, diversity and relevance."""
    folder = Location(place)
    if runs:
        from client.rank.begin import begin
        from pcvae.evaluation.protocol import Protocol, open_runs
        from pcvae.recipes.resolve import checked, parse_assignments

        changes = parse_assignments(assignments or [])
        protocol = checked(Protocol, {"split": split, "limit": limit, "seed": seed})
        checkpoints, prepared = open_runs(runs, data, False, changes)
        with log.status("Generating replies"):
            begin(folder, checkpoints, prepared, protocol, changes)
    if table or as_json:
        _show_table(folder, as_json)
    else:
        _rate(folder, getpass.getuser() if rater is None else rater, just_begun=bool(runs))


def _rate(folder: Location, rater: str, just_begun: bool) -> None:
    from client.rank.store import Ratings, Sheet

    ratings = Ratings.of(Sheet.load(folder), folder, rater)
    command = f"pcvae rank --out {shlex.quote(str(folder))}"
    # Textual draws on standard error.
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        if not just_begun:
            raise RankError("Ranking needs a terminal. For the results so far, add --table.")
        log.print(printable(f"The replies are ready. In a terminal, run: {command} --rater NAME"))
        return

    from client.rank.app import RankApp

    app = RankApp(ratings)
    app.run()
    done = f"{len(ratings.finished()):,} of {len(ratings.sheet.items):,} contexts are ranked."
    log.print(printable(f"{done} For the results, run: {command} --table"))
    raise typer.Exit(app.return_code or 0)


def _show_table(folder: Location, as_json: bool) -> None:
    from client.rank.store import Ratings, Sheet
    from client.rank.summary import notes, summarise, table, write_summary

    sheet = Sheet.load(folder)
    summary = summarise(sheet, Ratings.everyone(sheet, folder))
    write_summary(summary, folder)
    if as_json:
        print_json(summary)
        return
    out.print(table(summary), soft_wrap=False)
    for note in ("", *notes(summary)):
        out.print(printable(note), style="dim")
