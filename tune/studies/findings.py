"""The finished cells of a study on one dataset, as rows."""

from collections.abc import Iterable

from data_prep.storage import Location
from pcvae.evaluation.score_table import DECODINGS, Row, baseline_rows
from pcvae.settings.fields import Settings
from tune.studies.cells import Result, read_result
from tune.studies.plans import Outline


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
            done, planned = len(results), len(row.cells)
            self.results[row.label] = results
            self.complete &= done == planned
            if row.impossible:
                status = row.impossible
            elif done:
                status = str(done) if done == planned else f"{done} of {planned}"
            else:
                status = "not run: needs Ray" if row.population > 1 else "not run"
            self.status[row.label] = status

    def models(self) -> list[Row]:
        """A row's settings stand beside its scores, so that a picture can use either."""
        legacy = Settings.legacy_values()
        return [
            Row(label, [legacy | r["identity"]["settings"] | r["scores"] for r in results])
            for label, results in self.results.items()
        ]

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
