"""Finds details that do not look like values, such as a password of plain letters. Their phrase is
filled with ever new words, which are used for little else."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pcvae.grounding import english
from pcvae.grounding.pieces import BLANK, Conversation, Sentence, digest

Words = tuple[str, ...]

_NARROW = 8  # a word with more pairs of neighbours than this is part of the language
_LONGEST = 4  # words in a detail
_FEW, _MANY = 3, 8
_EDGE = "|"


class OpenPlaces(NamedTuple):
    places: frozenset[int]
    usual: set[int]  # a place together with ordinary words that often fill it
    details: set[int]  # the identities of the pieces that fill them otherwise


def padded(sentence: Sentence) -> Words:
    return _EDGE, _EDGE, *[BLANK if p.is_value else p.key for p in sentence], _EDGE, _EDGE


def around(words: Words, start: int, end: int) -> Words:
    """The two words on each side of some pieces, and how many pieces those are."""
    return *words[start : start + 2], str(end - start), *words[end + 2 : end + 4]


@lru_cache(maxsize=64)
def spans(length: int) -> list[tuple[int, int]]:
    return [(at, at + n) for n in range(1, _LONGEST + 1) for at in range(length - n + 1)]


def open_places(conversations: Sequence[Conversation]) -> OpenPlaces:
    counts = Counter(words for each in conversations for words in set(map(padded, each)))
    narrow = _narrow_words(list(counts))
    odd: dict[Words, Counter[Words]] = defaultdict(Counter)
    for words, count in counts.items():
        for start, end in spans(len(words) - 4) if not narrow.isdisjoint(words) else ():
            if narrow.issuperset(filler := words[start + 2 : end + 2]):
                odd[around(words, start, end)][filler] += count
    others: dict[Words, Counter[Words]] = {
        place: Counter() for place, each in odd.items() if len(each) >= _FEW and _is_phrase(place)
    }
    filled: dict[Words, list[tuple[Words, int, int]]] = defaultdict(list)
    for words, count in counts.items() if others else ():
        for start, end in spans(len(words) - 4):
            if (place := around(words, start, end)) in others:
                filled[words].append((place, start, end))
                if (filler := words[start + 2 : end + 2]) not in odd[place]:
                    others[place][filler] += count
    places = {place for place in others if _is_open(place, odd[place], others[place])}
    usual = {(p, filler) for p in places for filler, count in others[p].items() if count >= _FEW}
    details = {
        id(piece)
        for sentence in (sentence for each in conversations for sentence in each if places)
        for place, start, end in filled.get(padded(sentence), ())
        if place in places and (place, padded(sentence)[start + 2 : end + 2]) not in usual
        for piece in sentence[start:end]
    }
    return OpenPlaces(
        frozenset(digest(*place) for place in places),
        {digest(digest(*place), *filler) for place, filler in usual},
        details,
    )


def _narrow_words(sentences: list[Words]) -> set[str]:
    """Those with few neighbours, or only in sentences that begin alike."""
    neighbours: dict[str, set[Words]] = defaultdict(set)
    openings: dict[str, set[Words]] = defaultdict(set)
    for words in sentences:
        for before, word, after in zip(words[1:], words[2:], words[3:], strict=False):
            if len(neighbours[word]) <= _NARROW:
                neighbours[word].add((before, after))
            if len(openings[word]) <= _FEW:
                openings[word].add(words[2:4])
    narrow = {w for w in neighbours if len(neighbours[w]) <= _NARROW or len(openings[w]) <= _FEW}
    return narrow - {BLANK, _EDGE, *english.COMMON}


def _is_phrase(place: Words) -> bool:
    """Any short sentence would fit between two edges."""
    words = sum(word not in (_EDGE, BLANK) for word in (*place[:2], *place[3:]))
    return words >= (1 if place[2] == "1" else 2)


def _is_open(place: Words, odd: Counter[Words], others: Counter[Words]) -> bool:
    """A few synonyms recur, so they are neither met only once nor many."""
    if min(len({filler[end] for filler in odd}) for end in (0, -1)) < _FEW:
        return False  # it has words of the phrase at its edge
    total, once = odd.total() + others.total(), sum(count == 1 for count in odd.values())
    is_varied = place[2] == "1" and len(odd) >= _MANY and odd.total() >= total / 2
    return is_varied or (once >= max(_FEW, total / 5) and odd.total() >= total / 2)
