"""A table of scores: a column for each JSON key, and a row for each system over its seeds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from pcvae.evaluation.tables import Table


class Column(NamedTuple):
    heading: str
    decimals: int = 3


COLUMNS = {
    "bleu": Column("BLEU", 2),
    "unvetted_bleu": Column("BLEU, unvetted references", 2),
    "value_recall": Column("Value recall"),
    "unsupported_rate": Column("Unsupported rate"),
    "rouge_at_3": Column("ROUGE@3", 2),
    "self_rouge": Column("Self-ROUGE", 2),
    "suggestions_differ": Column("Suggestions differ"),
    "legacy_bleu_1": Column("Legacy BLEU-1"),
    "legacy_bleu_4": Column("Legacy BLEU-4"),
    "meteor": Column("METEOR"),
    "embedding_average": Column("Embedding average"),
    "embedding_greedy": Column("Embedding greedy"),
    "embedding_extrema": Column("Embedding extrema"),
    "distinct_1": Column("Distinct-1"),
    "distinct_2": Column("Distinct-2"),
    "unique_trigrams": Column("Unique trigrams", 0),
    "conditional_bigram_entropy": Column("Bigram entropy", 2),
    "mean_length": Column("Length", 1),
    "dull_rate": Column("Dull rate"),
    "self_chat_length": Column("Self-chat length", 2),
    **{
        f"{measure}_{part}": Column(f"{name} {word}")
        for measure, name in (
            ("legacy_bleu_3", "Legacy BLEU-3"),
            ("embedding_average", "Average"),
            ("embedding_greedy", "Greedy"),
            ("embedding_extrema", "Extrema"),
        )
        for part, word in (("precision", "precision"), ("recall", "recall"), ("f1", "F1"))
    },
    "true_unsupported_rate": Column("Unsupported, true replies"),
    "plan_obeyed": Column("Plan obeyed"),
    "plan_purity": Column("Plan purity"),
    "nll_bound": Column("Likelihood bound", 2),
    "reconstruction": Column("Cross entropy", 2),
    "kl": Column("KL", 2),
    "code_cost": Column("Code cost", 2),
    "nll_bound_per_token": Column("Bound a token"),
    "unknown_rate": Column("Unknown words"),
    "codewords_used": Column("Codewords used", 0),
    "code_perplexity": Column("Code perplexity", 1),
    "vq": Column("Quantisation loss", 4),
    "quantisation_error": Column("Quantisation error", 4),
    "oracle_code_bleu": Column("BLEU, true codes", 2),
    "sampled_code_bleu": Column("BLEU, sampled codes", 2),
}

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
