"""What a reader must know to compare a table's figures, taken from the scores themselves."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pcvae.evaluation.score_table import BASELINES, Row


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
    """The notes for a table of `rows` that shows the scores `keys`."""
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
