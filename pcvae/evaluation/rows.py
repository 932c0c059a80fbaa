"""A system's scores over its seeds, as a row of a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pcvae.evaluation.columns import COLUMNS
from pcvae.evaluation.tables import Table

BASELINES = {"human": "Human", "random": "Random reply", "retrieval": "tf-idf retrieval"}
# Other decodings of the same weights, by their key in a model's scores.
DECODINGS = {"control": "top-p + consensus", "single_draw": "one draw"}
ABSENT = "–"


class Figure(NamedTuple):
    mean: float
    spread: float | None  # over seeds if there are several, else the standard error


@dataclass(frozen=True)
class Row:
    label: str
    seeds: Sequence[Mapping[str, Any]]  # the scores of each

    def figure(self, key: str) -> Figure | None:
        """A score with a value for each codebook gives their mean."""
        found = [scores[key] for scores in self.seeds if scores.get(key) not in (None, [])]
        values = [fmean(value) if isinstance(value, list) else value for value in found]
        if len(values) > 1:
            return Figure(fmean(values), stdev(values))
        if values:
            return Figure(values[0], self.seeds[0].get("standard_errors", {}).get(key))
        return None

    def show(self, key: str) -> str:
        if (figure := self.figure(key)) is None:
            return ABSENT
        numbers = (number for number in figure if number is not None)
        return " ± ".join(f"{number:,.{COLUMNS[key].decimals}f}" for number in numbers)

    def under(self, decoding: str) -> "Row":
        """The same weights under one of `DECODINGS`; it has no seeds if they were not scored so."""
        seeds = [scores[decoding] for scores in self.seeds if decoding in scores]
        return Row(f"{self.label}, {DECODINGS[decoding]}", seeds)


def baseline_rows(baselines: Mapping[str, Mapping[str, Any]]) -> list[Row]:
    return [Row(label, [baselines[name]]) for name, label in BASELINES.items() if name in baselines]


def scored(rows: Sequence[Row], keys: Iterable[str] = COLUMNS) -> list[str]:
    """Those of `keys` for which some row has a figure."""
    return [key for key in keys if any(row.figure(key) for row in rows)]


def score_table(rows: Sequence[Row], keys: Sequence[str]) -> Table:
    header = ["", *(COLUMNS[key].heading for key in keys)]
    return Table(header, [[row.label, *map(row.show, keys)] for row in rows])
