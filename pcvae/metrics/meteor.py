"""NLTK's METEOR, 0-1, with WordNet's synonyms where NLTK finds that data."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean
from types import SimpleNamespace

from nltk.corpus import wordnet
from nltk.stem import PorterStemmer
from nltk.translate.meteor_score import meteor_score

from data_prep.errors import DataError
from pcvae.metrics.inputs import Tokens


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
    """The mean over replies of the best reference's score."""
    # NLTK would stem and look up a word again at each of its occurrences.
    stemmer = SimpleNamespace(stem=cache(PorterStemmer().stem))
    thesaurus = SimpleNamespace(synsets=cache(wordnet.synsets) if synonyms else lambda word: [])
    return fmean(
        meteor_score(group, hypothesis, stemmer=stemmer, wordnet=thesaurus)
        for hypothesis, group in zip(hypotheses, references, strict=True)
    )
