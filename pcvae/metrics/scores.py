"""Every score of one system's replies, in one call."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Any

from data_prep.tokenizer import tokenize
from pcvae.metrics.bleu import signed_bleu
from pcvae.metrics.diversity import conditional_bigram_entropy, distinct
from pcvae.metrics.dullness import is_dull
from pcvae.metrics.embedding import Vectors, embedding_scores
from pcvae.metrics.legacy_bleu import BLEU_1, BLEU_4, legacy_bleu
from pcvae.metrics.meteor import has_wordnet, mean_meteor
from pcvae.metrics.ngrams import count_ngrams


def score_replies(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    vectors: Vectors | None = None,
) -> dict[str, Any]:
    """Score plain-text replies; `references[i]` holds one or more references of reply i.

    With `vectors`, a map from lower-cased token to vector, the embedding scores are added.
    """
    bleu, signature = signed_bleu(hypotheses, references)
    split = cache(tokenize)
    replies = [split(text) for text in hypotheses]
    targets = [[split(text) for text in group] for group in references]
    pairs = list(zip(replies, targets, strict=True))
    synonyms = has_wordnet()
    scores = {
        "bleu": bleu,
        "bleu_signature": signature,
        "distinct_1": distinct(replies, 1),
        "distinct_2": distinct(replies, 2),
        "meteor": mean_meteor(replies, targets, synonyms),
        "meteor_wordnet": synonyms,
        "dull_rate": fmean(map(is_dull, replies)),
        "legacy_bleu_1": fmean(legacy_bleu(reply, group, BLEU_1) for reply, group in pairs),
        "legacy_bleu_4": fmean(legacy_bleu(reply, group, BLEU_4) for reply, group in pairs),
        "unique_trigrams": len(count_ngrams(replies, 3)),
        "conditional_bigram_entropy": conditional_bigram_entropy(replies),
        "replies": len(replies),
        "mean_length": fmean(map(len, replies)),
    }
    if vectors is not None:
        scores |= embedding_scores(replies, targets, vectors)
    return scores
