"""A text with its values masked, which leaves the kind of thing that it says."""

import re
import zlib
from collections.abc import Container, Iterable
from itertools import pairwise, takewhile

from data_prep.context import Context
from data_prep.text import remembered
from pcvae.grounding.english import NEGATIONS, REGRETS
from pcvae.text.tokens import JOIN, LONGEST_VALUE, SENTENCE_ENDS, folded, is_word, split

VALUE = "_"
BUCKETS = 2**14  # terms are hashed into these; 0 is padding

_LONGEST = 200  # tokens
_POLITE = re.compile(r"\b(?:no|not a) (?:problem|worries|trouble)|not at all|(?:n't|not) hesitate")


@remembered
def masked(text: str) -> list[str]:
    """Lower-case tokens, with one VALUE for each run of numbers, codes and names."""
    text = text.lower() if text.isupper() and text.count(" ") > 1 else text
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


def is_bad_news(text: str) -> bool:
    plain = _POLITE.sub("", text[:2000].lower().replace("’", "'"))
    words = split(plain)
    first = takewhile(lambda word: word not in SENTENCE_ENDS, words)
    is_negated = any(word in NEGATIONS or word.endswith("n't") for word in first)
    return is_negated or not REGRETS.isdisjoint(words)


def word_pairs(words: list[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(["^", *words])]


def hashed(terms: Iterable[str], buckets: int = BUCKETS) -> list[int]:
    return sorted({1 + zlib.crc32(term.encode(errors="replace")) % (buckets - 1) for term in terms})


def reply_terms(text: str, left_out: Container[str] = ()) -> list[int]:
    words = masked(text)
    terms = [*words, *word_pairs(words)]
    return hashed(term for term in terms if not any(word in left_out for word in term.split()))


def plan_terms(reply: str) -> list[int]:
    """Its outcome, which is -1 for bad news or else 1, and then its terms."""
    return [-1 if is_bad_news(reply) else 1, *reply_terms(reply)]


def value_words(dialogue: Context) -> set[str]:
    """Those in a short field of the facts, or written as a name somewhere in the turns."""
    fields = (field for facts in dialogue.facts for row in facts.rows() for field in row)
    values = (split(value) for name, value in set(fields) if name)
    words = {folded(token) for tokens in values if len(tokens) <= LONGEST_VALUE for token in tokens}
    for turn in dialogue.turns:
        words |= set(map(folded, split(turn)[:_LONGEST])).difference(masked(turn))
    return set(filter(is_word, words))
