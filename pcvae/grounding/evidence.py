"""The values that a reply states, checked against those that its context gives."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

from data_prep.context import Context
from pcvae.grounding import english
from pcvae.grounding.tokens import Token, count_key, tokens

_SENTENCE_BREAK = re.compile(r"[.!?…:;\n。！？¿¡•|\U0001f300-\U0001faff\u2600-\u27bf]| [-–—*] ")
_CACHED_CHARACTERS = 500


class Evidence:
    """A conversation and its facts, read once for any number of replies."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def unsupported(self, reply: str) -> list[str]:
        """The values that the context does not give, once each, as the reply spells them."""
        return list(dict.fromkeys(text for text, found in self._check(reply) if not found))

    def supported(self, reply: str) -> list[str]:
        return list(dict.fromkeys(text for text, found in self._check(reply) if found))

    def _check(self, reply: str) -> Iterator[tuple[str, bool]]:
        for run, opens_sentence in _runs(reply):
            value = run
            if run[0].is_word and run[0].needs[0] not in english.WEEKDAYS:
                value = self._name(reply, run, opens_sentence)
            if value:
                yield reply[value[0].start : value[-1].end], self._supports(value)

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
    def _keys(self) -> set[str]:
        keys: set[str] = set()
        texts = set(self._context.turns)
        for facts in self._context.facts:
            texts.update(text for row in facts.rows() for field in row for text in field)
            keys.update(map(count_key, _list_lengths(facts.value)))
        for text in texts:
            keys.update(_remembered_keys(text) if len(text) <= _CACHED_CHARACTERS else _keys(text))
        return keys


def unsupported(reply: str, context: Context) -> list[str]:
    """The numbers, times, dates, prices, codes, links, addresses and names in `reply` that are
    found nowhere in the conversation or the facts."""
    return Evidence(context).unsupported(reply)


def mentions(reply: str, value: str) -> bool:
    """Whether the reply has the value's words in order, with numbers and times read by value."""
    wanted, said = list(tokens(value)), list(tokens(reply))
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
    for token in tokens(text):
        gap = text[previous.end : token.start] if previous else "\n"
        alone = not token.is_word or token.needs[0] in english.WEEKDAYS
        capitalised = not alone and text[token.start].isupper()
        if run and not (capitalised and gap in (" ", "-")):
            yield run, opens_sentence
            run = []
        if alone:
            yield [token], False
        elif capitalised:
            if not run:
                after_title = previous is not None and previous.needs[0] in english.TITLES
                opens_sentence = bool(_SENTENCE_BREAK.search(gap)) and not after_title
            run.append(token)
        previous = token
    if run:
        yield run, opens_sentence


def _keys(text: str) -> frozenset[str]:
    read = list(tokens(text))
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


# Each turn and field is met again in every later context of its dialogue.
_remembered_keys = lru_cache(maxsize=4096)(_keys)


def _initials(words: list[str]) -> str:
    """SF supports San Francisco."""
    return "".join(f"{word[:1]}." for word in words)


def _list_lengths(value: object) -> Iterator[int]:
    if isinstance(value, list):
        yield len(value)
    elif isinstance(value, dict):
        for item in value.values():
            yield from _list_lengths(item)
