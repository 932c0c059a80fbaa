"""`pcvae score`: the text metrics of any system's replies."""

from itertools import chain
from typing import Annotated, Any

from pcvae.terminal import JsonFlag, option, out, print_json, printable


def score(
    hypotheses: Annotated[str, option("FILE", "The system's replies, one a line.")],
    references: Annotated[
        list[str], option("FILE", "The true replies, line for line. Repeat for several.")
    ],
    word_vectors: Annotated[
        str | None, option("FILE", "Word vectors as text; adds the embedding scores.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Score any system's replies against references."""
    from pcvae.metrics.inputs import read_reply_files

    replies, targets = read_reply_files(hypotheses, references)

    from pcvae.metrics.scores import score_replies
    from pcvae.metrics.word_vectors import load_word_vectors

    if word_vectors is None:
        scores = score_replies(replies, targets)
    else:
        vectors = load_word_vectors(word_vectors, chain(replies, *targets))
        scores = score_replies(replies, targets, vectors) | {"word_vectors": vectors.source}
    if json:
        print_json(scores)
    else:
        print_scores(scores)


def print_scores(scores: dict[str, Any]) -> None:
    """One line per score, under the name that it has in JSON."""
    width = max(map(len, scores))
    for name, value in scores.items():
        out.print(f"{name:<{width}}  {_show(name, value)}")


def _show(name: str, value: Any) -> str:
    if name == "meteor_wordnet" and not value:
        return "no (for synonyms, run: python -m nltk.downloader wordnet)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2f}" if name in ("bleu", "mean_length") else f"{value:.4f}"
    return printable(str(value))
