"""The raters' mean ranks: the paper's Table 6."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from client.errors import RankError
from client.rank.store import CRITERIA, Ratings, Sheet
from data_prep.storage import Location
from pcvae.evaluation.tables import Table, csv_bytes, literal

Summary = dict[str, Any]


def summarise(sheet: Sheet, everyone: Sequence[Ratings]) -> Summary:
    """Each rater counts once, however many contexts they have finished."""
    if not (raters := [ratings for ratings in everyone if ratings.finished()]):
        raise RankError("Nobody has finished a context yet. Rank some with `pcvae rank`.")
    ranks: dict[str, dict[str, Any]] = {system: {} for system in sheet.systems}
    for criterion in CRITERIA:
        by_rater = [[r.ranks(item, criterion) for item in r.finished()] for r in raters]
        for index, system in enumerate(sheet.systems):
            ranks[system][criterion] = _figure([[row[index] for row in rows] for rows in by_rater])
    return {
        "ranks": ranks,
        "raters": {ratings.rater: len(ratings.finished()) for ratings in raters},
        "contexts": len(sheet.items),
        "decoding": sheet.decoding,
    }


def table(summary: Summary) -> Table:
    def show(figure: dict[str, float | None]) -> str:
        return " ± ".join(f"{number:.2f}" for number in figure.values() if number is not None)

    rows = [[name, *map(show, ranks.values())] for name, ranks in summary["ranks"].items()]
    return Table(["", *map(str.title, CRITERIA)], rows)


def notes(summary: Summary) -> list[str]:
    raters = summary["raters"]
    spread = "standard deviation over raters" if len(raters) > 1 else "standard error over contexts"
    done = ", ".join(f"{name} {count:,}" for name, count in raters.items())
    return [
        f"Mean ranks: lower is better, and tied replies share the better rank. ± is the {spread}.",
        f"Contexts finished, of {summary['contexts']:,}: {done}.",
        f"Decoding: {summary['decoding']}.",
    ]


def write_summary(summary: Summary, folder: Location) -> None:
    bullets = "\n".join(f"- {literal(note)}" for note in notes(summary))
    (folder / "table.md").write_bytes(f"{table(summary).markdown()}\n\n{bullets}\n".encode())
    header = ["system", *(name for key in CRITERIA for name in (key, f"{key}_spread"))]
    rows = [
        [system, *(number for figure in ranks.values() for number in figure.values())]
        for system, ranks in summary["ranks"].items()
    ]
    (folder / "table.csv").write_bytes(csv_bytes([header, *rows]))


def _figure(by_rater: list[list[int]]) -> dict[str, float | None]:
    means, ranks = [fmean(ranks) for ranks in by_rater], by_rater[0]
    if len(means) > 1:
        return {"mean": fmean(means), "spread": stdev(means)}
    error = stdev(ranks) / len(ranks) ** 0.5 if len(ranks) > 1 else None
    return {"mean": means[0], "spread": error}
