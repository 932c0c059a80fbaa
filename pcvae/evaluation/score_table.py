"""A table of scores and its notes: a column for each JSON key, and a row for each system over
its seeds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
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


def describe_decoding(
    decoding: Mapping[str, Any], has_latent: bool, has_plans: bool = False
) -> str:
    words = {
        "greedy": "greedy words",
        "beam": "beam search of width {beam_width}",
        "sample": "words sampled with top-p {top_p:g} at temperature {temperature:g}",
    }
    parts = [words[decoding["strategy"]]]
    if decoding["strategy"] == "sample" and decoding["top_k"]:
        parts.append("top-k {top_k}")
    if has_plans:
        parts.append("the likeliest plans, at z scale {z_scale:g}")
    elif has_latent:
        parts.append("latents drawn at code temperature {code_temperature:g}, z scale {z_scale:g}")
    parts.append(
        "best of {candidates} by {selection}" if decoding["candidates"] > 1 else "one draw"
    )
    if decoding["no_repeat_ngram"]:
        parts.append("no repeated {no_repeat_ngram}-gram")
    return "; ".join([*parts, "at most {max_reply_tokens} tokens"]).format(**decoding)


def notes(rows: Sequence[Row], keys: Collection[str]) -> list[str]:
    """What a reader must know to compare the scores `keys` of `rows`, taken from those scores."""
    everyone = [scores for row in rows for scores in row.seeds]
    if not everyone:
        return []

    def stated(key: str) -> str:
        values = dict.fromkeys(scores[key] for scores in everyone if key in scores)
        return " or ".join(f"{v:,}" if isinstance(v, int) else str(v) for v in values)

    def shows(*parts: str) -> bool:
        return any(part in key for key in keys for part in parts)

    references = max(scores["references_per_context"] for scores in everyone)
    lines = [
        f"{stated('replies')} replies a row, with {references:.3g} "
        f"reference{'s' * (references != 1)} each.",
        *_decodings(rows),
    ]
    if keys:
        lines += _spread(rows)
    if keys and any(row.label == BASELINES["human"] for row in rows):
        lines.append(
            "The human reply is scored only against other references, where all have some."
        )
    if "bleu" in keys:
        lines.append(f"BLEU is sacrebleu's corpus BLEU, {stated('bleu_signature')}.")
    if "meteor" in keys:
        used = {"with" if scores["meteor_wordnet"] else "without" for scores in everyone}
        lines.append(f"METEOR is NLTK's, {' or, in other rows, '.join(sorted(used))} WordNet.")
    if shows("unsupported_rate"):
        lines.append(
            "Unsupported: the share of replies with a number, time, code or name that is in "
            "neither the conversation nor the facts."
        )
    if shows("rouge"):
        lines.append(
            "ROUGE@3 is the best of three suggestions by weighted ROUGE F1. Self-ROUGE is that "
            "score among the three: lower is more varied."
        )
    if "plan_obeyed" in keys:
        lines.append(f"Plans pinned: the five likeliest of {stated('probe_contexts')} contexts.")
    if shows("embedding_"):
        lines.append(f"Word vectors: {stated('word_vectors')}.")
    if shows("unvetted_"):
        lines.append(f"Up to 10 extra references are {stated('unvetted_references')}.")
    if any(key.endswith(("_precision", "_recall", "_f1")) for key in {*keys} - {"value_recall"}):
        lines.append(
            f"Precision and recall: {stated('samples')} draws for each of "
            f"{stated('probe_contexts')} contexts."
        )
    if "self_chat_length" in keys:
        lines.append(
            f"Self-chat: {stated('probe_contexts')} contexts, "
            f"at most {stated('self_chat_turns')} turns of one draw each."
        )
    if shows("nll_bound", "reconstruction"):
        lines.append(
            "The bound is cross entropy + KL + code cost, in nats a reply. "
            "It compares only under one vocabulary."
        )
    if "codewords_used" in keys:
        lines.append("Codewords are those of the true replies, as a mean over the codebooks.")
    return lines


def _decodings(rows: Sequence[Row]) -> list[str]:
    users: dict[str, list[str]] = {}
    for row in rows:
        if row.seeds and "decoding" in (scores := row.seeds[0]):
            text = describe_decoding(scores["decoding"], scores["has_latent"], "plans" in scores)
            users.setdefault(text, []).append(row.label)
    if len(users) == 1:
        return [f"Decoding: {text}." for text in users]
    return [f"Decoding of {' / '.join(labels)}: {text}." for text, labels in users.items()]


def _spread(rows: Sequence[Row]) -> list[str]:
    error = "one standard error (BLEU by bootstrap, Distinct by jackknife)"
    if all(len(row.seeds) < 2 for row in rows):
        return [f"± is {error}."]
    return [f"± is the standard deviation over seeds; in a row without several, {error}."]
