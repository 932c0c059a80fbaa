"""A text with its values masked, which leaves the kind of thing that it says."""

import zlib
from collections.abc import Iterable
from itertools import pairwise

from pcvae.backbones.attention.tokens import JOIN, SENTENCE_ENDS, folded, split

VALUE = "_"
BUCKETS = 2**14  # terms are hashed into these; 0 is padding

_LONGEST = 200  # tokens


def masked(text: str) -> list[str]:
    """Lower-case tokens, with one VALUE for each run of numbers, codes and names."""
    tokens = [token for token in split(text)[:_LONGEST] if token != JOIN]
    words: list[str] = []
    for before, token in pairwise([".", *tokens]):
        word = folded(token)
        is_name = token[0].isupper() and before not in SENTENCE_ENDS and word.split("'")[0] != "i"
        if not (is_name or any(c.isdigit() or c in "@/" for c in token)):
            words.append(word)
        elif words[-1:] != [VALUE]:
            words.append(VALUE)
    return words


def word_pairs(words: list[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(["^", *words])]


def hashed(terms: Iterable[str], buckets: int = BUCKETS) -> list[int]:
    return sorted({1 + zlib.crc32(term.encode(errors="replace")) % (buckets - 1) for term in terms})


def reply_terms(text: str) -> list[int]:
    words = masked(text)
    return hashed([*words, *word_pairs(words)])
