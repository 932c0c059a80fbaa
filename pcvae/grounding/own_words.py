"""What is the team's own to say: its words, and the values that are the same for every customer.
Anything else in a reply must come from the conversation or its facts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from pcvae.grounding import english
from pcvae.grounding.open_places import around, open_places, padded, spans
from pcvae.grounding.pieces import Conversation, Piece, Sentence, digest
from pcvae.grounding.tokens import Token, tokens
from pcvae.text.tokens import folded, is_word, split

_NEARLY_ALL = 0.9
_FEW = 3  # conversations that make a small number, a time or a word a constant
_MANY = 8  # the same for a name, a code or an address, which a regular customer also repeats
_ORDINARY = 32  # conversations that make a word the team's, even if it is more often a value


@dataclass(frozen=True)
class OwnWords:
    words: frozenset[int]
    anywhere: frozenset[int]  # the words of its names, and its addresses
    constants: frozenset[int]  # a value together with its phrase
    spellings: frozenset[int]  # the tokens in which a model writes those
    open_places: frozenset[int]  # phrases whose words differ from one customer to the next

    @classmethod
    def learn(cls, conversations: Sequence[Conversation], before: Self | None = None) -> Self:
        places, constants, details = open_places(conversations)
        words = _words(conversations, details, is_all=before is None)
        anywhere: set[str] = set()
        spellings: set[str] = set()
        for phrase, piece in _constants(conversations, words):
            constants.add(digest(phrase, piece.key))
            spellings.update(map(folded, split(piece.text)))
            if _is_name(piece) or tokens(piece.text)[0].kind in ("link", "email", "phone"):
                anywhere.update(piece.keys)
        stored = (frozenset(map(digest, each)) for each in (words, anywhere, spellings))
        own = cls(next(stored), next(stored), frozenset(constants), next(stored), places)
        if before is None:
            return own
        return cls(**{name: known | vars(own)[name] for name, known in vars(before).items()})

    def has(self, key: str) -> bool:
        return (
            key in english.COMMON or (known := digest(key)) in self.words or known in self.anywhere
        )

    def is_constant(self, sentence: Sentence, at: int) -> bool:
        piece = sentence[at]
        if all(digest(key) in self.anywhere for key in piece.keys):
            return True
        return any(digest(each, piece.key) in self.constants for each in _phrases(sentence, at))

    def details(self, sentence: Sentence) -> set[int]:
        """The pieces that stand where the logs have each customer's own words."""
        words = padded(sentence)
        found: set[int] = set()
        for start, end in spans(len(sentence)) if self.open_places else ():
            if (place := digest(*around(words, start, end))) in self.open_places:
                is_usual = digest(place, *words[start + 2 : end + 2]) in self.constants
                found.update(() if is_usual else range(start, end))
        return found

    def may_keep(self, word: str) -> bool:
        """Whether a model's vocabulary may hold this token: it tells of no customer."""
        if word.startswith("<") or not is_word(word) or digest(folded(word)) in self.spellings:
            return True
        return all(is_everyones(t) or (t.is_word and self.has(t.needs[0])) for t in tokens(word))


def is_everyones(token: Token) -> bool:
    """A day, a month or a small number."""
    key = token.needs[0]
    if token.is_word:
        return key in english.WEEKDAYS or key in english.MONTHS
    return token.kind in ("spelt", "ordinal") or (token.kind == "number" and len(key) <= 2)


def _is_name(piece: Piece) -> bool:
    first = piece.keys[0]
    return piece.text[0].isupper() and first.isalpha() and first not in english.WEEKDAYS


def _words(conversations: Sequence[Conversation], details: set[int], is_all: bool) -> set[str]:
    """Those that several conversations use as ordinary words, and not mostly as values."""
    free: Counter[str] = Counter()
    bound: Counter[str] = Counter()
    stated: Counter[str] = Counter()  # as a field in small letters, such as "under review"
    for conversation in conversations:
        pieces = [piece for sentence in conversation for piece in sentence]
        values = [p for p in pieces if p.is_value or id(p) in details]
        words = [p for p in pieces if not (p.is_value or id(p) in details)]
        bound.update({key for piece in values for key in piece.keys})
        stated.update({key for piece in words if piece.rows for key in piece.keys})
        free.update({key for piece in words if not piece.rows for key in piece.keys})
    # Where most conversations have a word of their own, as in a short list of questions and
    # answers, being rare does not mark a word as someone's.
    unique = sum(any(free[p.key] == 1 for s in each for p in s) for each in conversations)
    least = 1 if is_all and len(conversations) < 200 and 2 * unique > len(conversations) else 2
    return {
        word
        for word, count in free.items()
        if count >= max(least, min(_ORDINARY, bound[word] / 2), min(_MANY, stated[word] / 2))
    }


def _phrases(sentence: Sentence, at: int) -> tuple[int, int]:
    """A value's place in its whole sentence, and among its neighbours."""
    words = padded(sentence)
    return digest(at, *words), digest(*around(words, at, at + 1))


def _constants(
    conversations: Sequence[Conversation], words: set[str]
) -> Iterator[tuple[int, Piece]]:
    """A value is a constant where its phrase has it in nearly all of enough conversations, and the
    facts did not give it."""
    many = min(_MANY, max(_FEW, len(conversations) // 35))
    phrases: Counter[int] = Counter()
    uses: dict[tuple[int, str], list[Piece]] = defaultdict(list)
    for conversation in conversations:
        found = {
            (phrase, piece.key): piece
            for sentence in conversation
            for at, piece in enumerate(sentence)
            if piece.is_value
            for phrase in _phrases(sentence, at)
        }
        phrases.update({phrase for phrase, _ in found})
        for use, piece in found.items():
            uses[use].append(piece)
    for (phrase, _), pieces in uses.items():
        first = pieces[0]
        is_telling = first.is_identifier or (_is_name(first) and not words.issuperset(first.keys))
        # A customer who asks about "visa" does not make "Visa" her own. One who gives a code does.
        unprompted = sum(not (p.rows or (p.is_identifier and p.is_supported)) for p in pieces)
        is_fixed = len(pieces) >= _NEARLY_ALL * phrases[phrase]
        if is_fixed and unprompted >= (many if is_telling else _FEW):
            yield from ((phrase, each) for each in {p.text: p for p in pieces}.values())
