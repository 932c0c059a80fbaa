"""Every score of one system's replies, in one call."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean
from types import SimpleNamespace
from typing import Any

from nltk.corpus import wordnet
from nltk.stem import PorterStemmer
from nltk.translate.meteor_score import meteor_score

from data_prep.errors import DataError
from data_prep.tokenizer import tokenize
from pcvae.metrics.bleu import signed_bleu
from pcvae.metrics.diversity import conditional_bigram_entropy, distinct
from pcvae.metrics.dullness import is_dull
from pcvae.metrics.embedding import Vectors, embedding_scores
from pcvae.metrics.legacy_bleu import BLEU_1, BLEU_4, legacy_bleu
from pcvae.metrics.ngrams import Tokens, count_ngrams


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


def has_wordnet() -> bool:
    try:
        wordnet.ensure_loaded()
    except LookupError:
        return False
    except (OSError, ValueError) as error:
        raise DataError(
            f"NLTK found WordNet but cannot read it: {error}. Reinstall it with "
            "`python -m nltk.downloader wordnet`, or remove it to score METEOR without synonyms."
        ) from error
    return True


def mean_meteor(
    hypotheses: Sequence[Tokens], references: Sequence[Sequence[Tokens]], synonyms: bool
) -> float:
    """NLTK's METEOR, 0-1: the mean over replies of the best reference's score."""
    # NLTK would stem and look up a word again at each of its occurrences.
    stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
    thesaurus = SimpleNamespace(synsets=cache(wordnet.synsets) if synonyms else lambda word: [])
    return fmean(
        meteor_score(group, hypothesis, stemmer=stemmer, wordnet=thesaurus)
        for hypothesis, group in zip(hypotheses, references, strict=True)
    )
