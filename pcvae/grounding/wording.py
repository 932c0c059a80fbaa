"""The sentences that the logs know, and which field fills which place in them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from pcvae.grounding.own_words import OwnWords
from pcvae.grounding.pieces import BLANK, SAID, Conversation, Piece, Sentence, digest

_KNOWN = 3  # conversations
_PLACE_USES = 8
_EARLIER_SENTENCES = 2000  # as which earlier logs count in the coverage
_COVERED = 0.95
_STRAY = 0.03  # a source with less of a place's uses is a coincidence or an agent's slip


def wording(sentence: Sentence, own: OwnWords) -> list[str]:
    """Its words, with a blank for each value that is not the team's."""
    return [BLANK if _is_slot(sentence, at, own) else p.key for at, p in enumerate(sentence)]


def _is_slot(sentence: Sentence, at: int, own: OwnWords) -> bool:
    piece = sentence[at]
    if piece.is_value:
        return not own.is_constant(sentence, at) or (bool(piece.rows) and piece.text[0].isalpha())
    return " " in piece.key or not own.has(piece.key)


def sayings(reply: list[Sentence], own: OwnWords) -> tuple[set[int], set[int]]:
    """Its sentences, and its phrases of up to three words. "On its way" also counts as words, even
    where it is the value of a field."""
    views: set[tuple[str, ...]] = set()
    for sentence in reply:
        views.add(tuple(words := wording(sentence, own)))
        if BLANK in words:
            is_ours = (not p.is_value and all(map(own.has, p.keys)) for p in sentence)
            spelt = (
                p.key if ours else w for p, w, ours in zip(sentence, words, is_ours, strict=True)
            )
            views.add(tuple(" ".join(spelt).split(" ")))
    return {digest(".", *words) for words in views}, set().union(*map(_phrases, views))


@lru_cache(maxsize=2**12)
def _phrases(words: tuple[str, ...]) -> set[int]:
    padded = "^", *words, "$"
    return {digest(*padded[at : at + n]) for n in (1, 2, 3) for at in range(len(padded) - n + 1)}


def trigrams(words: list[str]) -> list[int]:
    padded = ["^", *words, "$"]
    return [digest(*padded[at : at + 3]) for at in range(len(words))]


@dataclass(frozen=True)
class Wording:
    sentences: frozenset[int]
    trigrams: frozenset[int]
    places: dict[int, list[str]]  # the sources that may fill each, or else its values' looks
    coverage: float  # the share of the logs' sentences that the other conversations make known

    @classmethod
    def learn(
        cls, conversations: Sequence[Conversation], own: OwnWords, before: Self | None = None
    ) -> Self:
        sentences: Counter[int] = Counter()
        grams: Counter[int] = Counter()
        uses: dict[int, Counter[frozenset[str]]] = defaultdict(Counter)
        looks: dict[int, set[str]] = defaultdict(set)
        for conversation in conversations:
            worded = [(each, wording(each, own)) for each in conversation]
            sentences.update({digest(*words) for _, words in worded})
            grams.update({gram for _, words in worded for gram in trigrams(words)})
            slots = [(p, piece) for pair in worded for piece, both in _slots(*pair) for p in both]
            for place, sources in {(place, piece.sources) for place, piece in slots}:
                uses[place][sources] += 1
            for place, piece in slots:
                looks[place].add(piece.look)
        earlier = before or cls(frozenset(), frozenset(), {}, 0.0)
        known = sum(n for key, n in sentences.items() if n > _KNOWN or key in earlier.sentences)
        places = dict(earlier.places)
        for place, each in uses.items():
            if found := _fillers(each, looks[place]):
                places[place] = sorted({*found, *places.get(place, ())})
        weight = _EARLIER_SENTENCES if before else 0
        return cls(
            earlier.sentences | {key for key, count in sentences.items() if count >= _KNOWN},
            earlier.trigrams | {key for key, count in grams.items() if count >= 2},
            places,
            (known + weight * earlier.coverage) / max(1, weight + sentences.total()),
        )

    def knows(self, words: list[str]) -> bool:
        return digest(*words) in self.sentences

    def misplaced(self, sentence: Sentence, words: list[str]) -> Iterator[bool]:
        """For each value whose source the logs never put there, whether that is known of this very
        sentence, and not only of its neighbours."""
        for piece, (exact, near) in _slots(sentence, words):
            allowed = self.places.get(exact) or self.places.get(near)
            if (
                allowed
                and piece.is_supported
                and (piece.sources | {piece.look}).isdisjoint(allowed)
            ):
                yield exact in self.places


def _slots(sentence: Sentence, words: list[str]) -> Iterator[tuple[Piece, tuple[int, int]]]:
    """Each value, with its place in the whole sentence and among its neighbours."""
    padded = ["^", "^", *words, "$"]
    for at, piece in enumerate(sentence):
        if words[at] == BLANK:
            yield piece, (digest(at, *words), digest(*padded[at : at + 4]))


def _fillers(uses: Counter[frozenset[str]], looks: set[str]) -> list[str]:
    """The few sources that fill a place in nearly all its uses, if there are such."""
    supported = Counter({sources: count for sources, count in uses.items() if sources})
    total = supported.total()
    if uses.total() >= _PLACE_USES and total <= _STRAY * uses.total():
        return sorted(looks)  # the agents knew it, so only a value that looks alike can stand in
    if total < _PLACE_USES:
        return []
    shares: Counter[str] = Counter()
    for sources, count in supported.items():
        shares.update(dict.fromkeys(sources, count))
    # A field that nearly always agrees with the one that fills the place may stand in for it.
    chosen = [name for name, count in shares.items() if name != SAID and count >= 0.8 * total]
    while True:
        left: Counter[str] = Counter()
        for sources, count in supported.items():
            left.update(dict.fromkeys(sources, count) if sources.isdisjoint(chosen) else {})
        best = max(sorted(left), key=lambda name: (left[name], name != SAID), default=None)
        if best is None or left[best] < max(2, _STRAY * total):
            break
        chosen.append(best)
    covered = sum(count for sources, count in supported.items() if not sources.isdisjoint(chosen))
    return sorted(chosen) if covered >= _COVERED * total else []
