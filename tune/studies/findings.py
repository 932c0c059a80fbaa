"""The stored outline of a study on one dataset, and its finished cells as rows."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from data_prep.storage import Location
from pcvae.errors import RunError
from pcvae.evaluation.score_table import DECODINGS, Row, baseline_rows
from pcvae.runs.manifest import read_manifest
from pcvae.runs.migration import upgraded_settings
from tune.studies.cells import Result, read_result
from tune.studies.definition import Study

OUTLINES, OUTLINE_FORMAT = "plans", "study plan"  # the folder and format, as stored

CellName = Annotated[str, Field(pattern=r"^(model|baselines)-[0-9a-f]{16}$")]  # never a path


class OutlineRow(BaseModel):
    label: str
    cells: list[CellName]
    population: int
    impossible: str | None


class Outline(BaseModel):
    """All that a report needs beside the cells' files: neither the data nor the settings."""

    study: str
    data: str
    baselines: CellName
    rows: list[OutlineRow]


def saved_outlines(out: Location, study: Study) -> list[Outline]:
    files = [file for file in (out / OUTLINES).children() if file.name.endswith(".json")]
    outlines = [read_manifest(file, OUTLINE_FORMAT, Outline) for file in files]
    if found := [outline for outline in outlines if outline.study == study.name]:
        return found
    raise RunError(
        f"{out / OUTLINES} has no study {study.name!r}. Run it first, or give its --out."
    )


class Findings:
    """Reads only the cells' files."""

    def __init__(self, outline: Outline, out: Location) -> None:
        self.data_name: str = outline.data
        self.baselines = read_result(out, outline.baselines)
        self.results: dict[str, list[Result]] = {}
        self.status: dict[str, str] = {}  # how many seeds a row has, or why it has none
        self.complete = self.baselines is not None
        for row in outline.rows:
            results = [found for name in row.cells if (found := read_result(out, name))]
            done, wanted = len(results), len(row.cells)
            self.results[row.label] = results
            self.complete &= done == wanted
            if row.impossible:
                status = row.impossible
            elif done:
                status = str(done) if done == wanted else f"{done} of {wanted}"
            else:
                status = "not run: needs Ray" if row.population > 1 else "not run"
            self.status[row.label] = status

    def models(self) -> list[Row]:
        """A row's settings stand beside its scores, so that a picture can use either."""
        rows = []
        for label, results in self.results.items():
            seeds = [upgraded_settings(r["identity"]["settings"]) | r["scores"] for r in results]
            rows.append(Row(label, seeds))
        return rows

    def rows(self, decodings: Iterable[str] = DECODINGS) -> list[Row]:
        """The models, each followed by its other `decodings`, and then the baselines."""
        rows = []
        for model in self.models():
            rows += [model, *(row for row in map(model.under, decodings) if row.seeds)]
        return rows + self.baseline_rows()

    def baseline_rows(self) -> list[Row]:
        return baseline_rows(self.baselines["scores"]) if self.baselines else []

    def everything(self) -> list[Result]:
        return [result for results in self.results.values() for result in results]
