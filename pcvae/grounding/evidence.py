"""The values that a reply states, checked against those that the customer and the facts give."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from data_prep.context import Context
from data_prep.readers.fields import ASSISTANT_ROLES
from data_prep.text import remembered
from data_prep.turns import fold
from pcvae.grounding import english
from pcvae.grounding.lookups import Lookup, is_identifier
from pcvae.grounding.tokens import Token, count_key, tokens

SENTENCE_BREAK = re.compile(r"[.!?…:;\n。！？؟।¿¡•|\U0001f300-\U0001faff\u2600-\u27bf]| [-–—*] ")


class Value(NamedTuple):
    tokens: list[Token]
    is_supported: bool

    def text(self, reply: str) -> str:
        return reply[self.tokens[0].start : self.tokens[-1].end]


class Evidence:
    """A conversation and its facts, read once for any number of replies. What the assistant said
    is none, since it may have guessed. Nor is a failed lookup, unless its error is in `fields`."""

    def __init__(
        self, context: Context, fields: Container[str] = (), lookups: Sequence[Lookup] = ()
    ) -> None:
        self.turns, self.said = context.turns, customer_turns(context)
        self.lookups = [
            each.narrowed(self._identifiers) if len(each.rows) > 1 else each
            for each in lookups or map(Lookup, context.facts)
        ]
        self.sound = [each for each in self.lookups if not each.error or each.error in fields]
        # Like lookups that arrive together are rows of one table, numbered as the first of them.
        self.tables = list(range(len(self.sound)))
        for number, (before, each) in enumerate(pairwise(self.sound), 1):
            if each.is_like(before):
                self.tables[number] = self.tables[number - 1]
        is_joined = len(set(self.tables)) < len(self.tables)
        self.has_rows = is_joined or any(len(each.rows) > 1 for each in self.sound)
        self._named: dict[int, set[int]] = {}

    def named_rows(self, lookup: int) -> set[int]:
        if lookup not in self._named:
            self._named[lookup] = self.sound[lookup].named_by(self.said)
        return self._named[lookup]

    def unsupported(self, reply: str) -> list[str]:
        """The numbers, times, dates, prices, codes, links, addresses and names that the context
        does not give, once each, as the reply spells them."""
        return list(dict.fromkeys(v.text(reply) for v in self.values(reply) if not v.is_supported))

    def supported(self, reply: str) -> list[str]:
        return list(dict.fromkeys(v.text(reply) for v in self.values(reply) if v.is_supported))

    def values(self, reply: str) -> Iterator[Value]:
        for run, opens_sentence in _runs(reply):
            value = run
            if run[0].is_word and run[0].needs[0] not in english.WEEKDAYS:
                value = self._name(reply, run, opens_sentence)
            if value:
                yield Value(value, self._supports(value))

    def gives(self, token: Token) -> bool:
        return not self._keys.isdisjoint(token.needs)

    def was_said(self, token: Token) -> bool:
        return not self._said_keys.isdisjoint(token.needs)

    def _name(self, reply: str, run: list[Token], opens_sentence: bool) -> list[Token]:
        """Those of a run of capitalised words that make a name."""
        words = [word for word in run if _may_be_name(reply[word.start : word.end])]
        if not words or reply.isupper():
            return []
        first, *rest = words
        if not (
            opens_sentence and first is run[0] and reply[first.start + 1 : first.end].islower()
        ):
            return words
        # The first capital proves nothing, so that word is dropped if the rest is a whole name.
        if not rest or (self._supports(rest) and f"_ {rest[0].needs[0]}" not in self._keys):
            return rest
        return words

    def _supports(self, value: list[Token]) -> bool:
        keys, words = self._keys, [token.needs[0] for token in value]
        if any(keys.isdisjoint(token.needs) for token in value):
            return len(words) > 1 and _initials(words) in keys
        if len(words) != 2 or value[1].start > value[0].end + 1 or " ".join(words) in keys:
            return True
        # Ann Ray and Bob Lee do not make an Ann Lee.
        return not (f"{words[0]} _" in keys and f"_ {words[1]}" in keys)

    @cached_property
    def _identifiers(self) -> list[set[str]]:
        """Those of each of the customer's turns, the latest first."""
        named = ({t.needs[0] for t in tokens(turn) if is_identifier(t)} for turn in self.said[::-1])
        return list(filter(None, named))

    @cached_property
    def _said_keys(self) -> set[str]:
        return set().union(*map(_keys, self.said))

    @cached_property
    def _keys(self) -> set[str]:
        return self._said_keys.union(*map(_lookup_keys, self.sound))


def assistant_turns(context: Context) -> list[bool]:
    """With no roles given, the last turn is the customer's and the sides take turns."""
    ours = [fold(speaker or "") in ASSISTANT_ROLES for speaker in context.speakers]
    count = len(context.turns)
    return ours if any(ours) else [(count - turn) % 2 == 0 for turn in range(count)]


def customer_turns(context: Context) -> list[str]:
    pairs = zip(context.turns, assistant_turns(context), strict=True)
    return [turn for turn, is_ours in pairs if not is_ours]


def mentions(reply: str, value: str) -> bool:
    """Whether the reply has the value's words in order, with numbers and times read by value."""
    wanted, said = tokens(value), tokens(reply)
    if not wanted:
        return value.strip() in reply
    return any(
        all(not set(a.needs).isdisjoint(said[start + i].gives) for i, a in enumerate(wanted))
        for start in range(len(said) - len(wanted) + 1)
    )


def _may_be_name(word: str) -> bool:
    word = word.lower()
    return len(word) > 1 and word not in english.COMMON and not word.endswith(("n't", "n’t"))


def _runs(text: str) -> Iterator[tuple[list[Token], bool]]:
    """Each value, weekday and run of capitalised words, and whether it opens a sentence."""
    run: list[Token] = []
    opens_sentence, previous = True, None
    read = tokens(text)
    for at, token in enumerate(read):
        gap = text[previous.end : token.start] if previous else "\n"
        alone = not token.is_word or token.needs[0] in english.WEEKDAYS
        capitalised = not alone and text[token.start].isupper()
        if run and gap == " " and token.needs[0] in english.PARTICLES:  # as in "van der Berg"
            ahead = (t for t in read[at : at + 4] if t.needs[0] not in english.PARTICLES)
            capitalised |= text[next(ahead, token).start].isupper()
        if run and not (capitalised and gap in (" ", "-")):
            yield run, opens_sentence
            run = []
        if alone:
            yield [token], False
        elif capitalised:
            if not run:
                after_title = previous is not None and previous.needs[0] in english.TITLES
                opens_sentence = bool(SENTENCE_BREAK.search(gap)) and not after_title
            run.append(token)
        previous = token
    if run:
        yield run, opens_sentence


@lru_cache(maxsize=16)
def _lookup_keys(lookup: Lookup) -> set[str]:
    texts = {text for row in lookup.rows for field in row for text in field}
    return set(map(count_key, lookup.counts)).union(*map(_keys, texts))


@remembered
def _keys(text: str) -> frozenset[str]:
    read = tokens(text)
    keys = {key for token in read for key in token.gives}
    for left, right in pairwise(read):
        if left.is_word and right.is_word:
            first, last = left.needs[0], right.needs[0]
            keys.add(f"{first} {last}")
            capitals = text[left.start].isupper() and text[right.start].isupper()
            if (
                capitals
                and right.start == left.end + 1
                and english.COMMON.isdisjoint((first, last))
            ):
                keys.update((f"{first} _", f"_ {last}"))  # each is part of a longer name
    keys.update(_initials(list(word.lower())) for word in re.findall(r"\b[A-Z]{2,4}\b", text))
    return frozenset(keys)


def _initials(words: list[str]) -> str:
    """SF supports San Francisco."""
    return "".join(f"{word[:1]}." for word in words)
