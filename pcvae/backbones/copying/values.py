"""Turns and fields in which a value is one token, so that it is copied whole or not at all."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Self

from data_prep.context import Field
from pcvae.backbones.copying.usage import Usage
from pcvae.grounding import english
from pcvae.grounding.evidence import assistant_turns
from pcvae.grounding.forms import forms, with_time
from pcvae.grounding.rows import LONGEST_QUOTE, Phrase, Row, Table, longest, phrase, phrases
from pcvae.text.tokens import JOIN, LONGEST_VALUE, SENTENCE_ENDS, folded, join, split_lines

Tokens = tuple[str, ...]

# Values are found among the tokens' kinds: a digit, a year, a capital (N), a title or an initial,
# "The", a full stop, a rare word, any other word, and these.
_KINDS = {
    **dict.fromkeys([*english.MONTHS, *(month[:3] for month in english.MONTHS)], "m"),
    **dict.fromkeys(["am", "pm", "a.m", "p.m", "o'clock"], "h"),
    **dict.fromkeys("$€£¥₹#+", "c"),
    **dict.fromkeys((word for word, number in english.NUMBERS.items() if number < 20), "s"),
    **dict.fromkeys(english.PARTICLES, "p"),
    **dict.fromkeys(english.TITLES, "t"),
    "of": "o",
    "'s": "'",
    JOIN: "j",
    ",": ",",
    "(": "(",
    ")": ")",
}
_VALUE = re.compile(
    r"""md(?:,?y)? | do?m(?:,?y)? | dh                       # a date or a time
      | (?:cj?)? (?:[dy]?\(d\)j?)? [dy](?:(?![dy](?:h|o?m))[dy]){0,5}  # a price, a code or a phone
      | (?P<name> (?:t\.?){0,3} [Nm] (?:(?:[pT']|t\.?){0,3}N){0,7} )""",
    re.VERBOSE,
)
# A name in lower case, and an address with its town.
_LONGER = (
    re.compile(r"(?<![rp])r(?:p{0,2}r){1,3}(?!r)"),
    re.compile(r"(?:Nd,)?d[NTtp'.]{0,5}N(?:,[Nd][Npd]{0,3}){1,4}"),
)
_YEAR = re.compile(r"(19|20)\d\d")


class Value(str):
    """A token that is a whole value, as a reply would write it."""

    given: str
    phrases: frozenset[Phrase]  # all that quote it
    words: Tokens  # by which it is read, if it has several
    is_lowered: bool  # it had a capital, and takes one at the start of a sentence

    @classmethod
    @lru_cache(maxsize=2**15)
    def of(cls, text: str, given: str | None = None) -> Self:
        value, words = cls(text), phrase(split_lines(text))
        value.given = text if given is None else given
        value.phrases = frozenset([words]) if given is None else phrases(given)
        value.words = words[:LONGEST_VALUE] if len(words) > 1 else ()
        value.is_lowered = given is not None and text[:1].islower() and given.strip()[:1].isupper()
        return value


class ValueReader:
    def __init__(self, table: Table, usage: Usage, is_rare: Callable[[str], bool]) -> None:
        self.table, self.usage, self.is_rare = table, usage, is_rare
        self._ours = assistant_turns(table.context)

    def turn(self, turn: int) -> Tokens:
        """What quotes a short field, of the facts so far, reads as that field does. A customer's
        date or amount may only seem to."""
        table, tokens = self.table, split_lines(self.table.context.turns[turn])
        known = []
        for start, end, found in longest(
            quote
            for quote in table.quotes[turn]
            if len(quote[2]) <= LONGEST_VALUE and table.arrives(table.fields[quote[2]][0]) <= turn
        ):
            field, is_word = table.fields[found][0], end == start + 1 and tokens[start].isalpha()
            if not is_word and (self._ours[turn] or forms(field.value)[0] == "text"):
                known.append((start, end, self._value(field)))
        return with_values(tokens, known, self.is_rare)

    def field(self, field: Field) -> list[Tokens]:
        """Prose, and a value of which the logs quote parts, can also be copied word by word."""
        words = split_lines(field.value)
        if not field.name or len(field.value) > LONGEST_QUOTE:
            return [with_values(words)]
        if len(phrase(words)) > LONGEST_VALUE and forms(field.value)[0] == "text":
            return [(self._value(field), *with_values(words))]
        in_parts = len(words) > 1 and self.usage.quotes_parts(field.name)
        values = map(self._value, with_time(field))
        return [(*values, *(words if in_parts else ()))] if words else []

    def named(self, turn: int, tokens: Sequence[str]) -> frozenset[Row]:
        return self.table.named[turn]

    def _value(self, field: Field) -> Value:
        return Value.of(self.usage.written(field), field.value)


def with_values(
    tokens: Tokens,
    known: Sequence[tuple[int, int, Value]] = (),
    is_rare: Callable[[str], bool] = lambda word: False,
) -> Tokens:
    """The `known` values replace their words. Any other value stands whole before its own."""
    pairs = zip(tokens, map(_kind, tokens), strict=True)
    kinds = [
        "r" if kind == "w" and token.isalpha() and is_rare(token) else kind for token, kind in pairs
    ]
    read: list[Sequence[str]] = [(token,) for token in tokens]
    for start, end, value in known:
        kinds[start:end] = "w" * (end - start)
        read[start:end] = [(value,), *[()] * (end - start - 1)]
    for at in (at for at, kind in enumerate(kinds) if kind == "s"):
        read[at] = Value.of(str(english.NUMBERS[folded(tokens[at])])), tokens[at]
    for start, end in sorted(set(_spans("".join(kinds)))):
        value = Value.of(join(tokens[start:end]))
        read[start] = (value, *read[start]) if end > start + 1 else (value,)
    return tuple(chain.from_iterable(read))


def _spans(kinds: str) -> Iterator[tuple[int, int]]:
    """A sentence's first word may belong to a name or not, and so may a number before one."""
    yield from (found.span() for pattern in _LONGER for found in pattern.finditer(kinds))
    for found in _VALUE.finditer(kinds):
        start, end = found.span()
        if found.lastgroup != "name":
            yield start, end
            continue
        before = kinds[start - 1] if start else "."
        if before == "d":
            yield start - 1, end
        if before != "." or end > start + 1:
            yield start, end
        if before == "." and kinds[start + 1 : start + 2] == "N":
            yield start + 1, end


@lru_cache(maxsize=2**16)
def _kind(token: str) -> str:
    word = folded(token)
    if token.isspace() or token in SENTENCE_ENDS:
        return "."
    if word in _KINDS and (word != "may" or token == "May"):
        return _KINDS[word]
    if any(map(str.isdigit, token)) or "@" in token[1:] or "//" in token:
        return "y" if _YEAR.fullmatch(token) else "d"
    if token[0].isupper() and word.partition("'")[0] not in english.COMMON:
        return "N" if len(token) > 1 else "t"
    return "T" if token == "The" else "w"
