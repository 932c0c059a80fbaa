"""One dialogue as the source of its replies: what each token is, how each segment stands to a
reply, and what a reply can copy."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

from data_prep.vocabulary import UNK
from pcvae.backbones.copying.flags import Flag, with_flags
from pcvae.backbones.copying.segments import COUNT, ROW, START, TURN, Prompt
from pcvae.backbones.copying.values import Value
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.grounding import english
from pcvae.grounding.rows import Phrase, Phrases, Row, longest
from pcvae.text.tokens import folded, join

_RANKS = 5
ROLES = 4 * (ROW + _RANKS)  # a segment's kind or rank; starts a field; was said in an earlier turn
WORD, VALUE, YES, NO, BLANK, ZERO, NEGATIVE = STATES = range(7)

# How a segment stands to a reply. A turn, by how long ago it was said. Facts, by how long ago they
# came and whether later ones followed, and a row also by how long ago a turn named it.
_AGES = 8
HIDDEN, _OLD_FACTS, _NEW_FACTS, _NAMED = 0, 2 + _AGES, 2 + 2 * _AGES, 2 + 3 * _AGES
RELATIONS = _NAMED + 1 + _AGES

_ZERO, _NEGATIVE = re.compile(r"\W?0+([.,]0+)?"), re.compile(r"\W?[-−]\W?\d")


class Source:
    """Each prompt is the first `count` of its segments."""

    def __init__(self, segments: Prompt, vocabulary: CopyVocabulary) -> None:
        self.segments, self.vocabulary = segments, vocabulary
        self.ends = [0, *accumulate(len(segment.tokens) for segment in segments)]
        self.tokens = [token for segment in segments for token in segment.tokens]
        self.first = dict(
            zip(reversed(self.tokens), reversed(range(len(self.tokens))), strict=True)
        )
        self.columns = {token: vocabulary.output_id(token) for token in dict.fromkeys(self.tokens)}
        self.copied = [token for token, id in self.columns.items() if id == UNK]
        self.columns.update((token, id) for id, token in enumerate(self.copied, len(vocabulary)))
        self.spellings: dict[str, list[str]] = {}
        for token in self.columns:
            self.spellings.setdefault(folded(token), []).append(token)
        self.turns_before = [0, *accumulate(segment.kind == TURN for segment in segments)]
        self._namings: dict[Row, list[int]] = defaultdict(list)
        for segment, turn in zip(segments, self.turns_before, strict=False):
            for row in segment.names:
                self._namings[row].append(turn)
        self._focus: dict[int, int] = {}

    def described(self, field_ids: dict[str, int], reads_states: bool) -> list[list[int]]:
        """Each token's role, field and state. Nothing in them depends on a later segment."""
        roles: list[int] = []
        names: list[int] = []
        states: list[int] = []
        said: set[str] = set()
        for segment in self.segments:
            words, start = list(map(folded, segment.tokens)), len(roles)
            kind = 4 * (segment.kind + min(segment.row[1], _RANKS - 1))
            roles += [kind + (word in said) for word in words]
            states += [VALUE if isinstance(token, Value) else WORD for token in segment.tokens]
            for name, size in segment.fields or [("", len(words))]:
                names += [field_ids.setdefault(name, len(field_ids))] * size
                roles[start] += 2
                if isinstance(first := self.tokens[start], Flag):
                    states[start] = {"true": YES, "false": NO, "blank": BLANK}[first.state]
                elif reads_states and name and isinstance(first, Value):
                    states[start] = _state(first.given)
                start += size
            if segment.kind == TURN:
                said.update(words)
        return [roles, names, states]

    def relations(self, count: int) -> list[tuple[int, int]]:
        """Of a prompt's segments to its reply."""
        now, before = self.turns_before[count], self.turns_before
        newest = max((before[n] for n in range(count) if self.segments[n].kind >= COUNT), default=0)
        found = []
        for number, segment in enumerate(self.segments[:count]):
            if segment.kind == START:
                found.append((1, _NAMED))
            elif segment.kind == TURN:
                found.append((2 + _age(now - 1 - before[number]), _NAMED))
            else:
                turn = self._last_named(number, now) if segment.kind == ROW else -1
                named = 1 + _age(now - 1 - turn) if turn >= 0 else 0
                kind = _NEW_FACTS if before[number] == newest else _OLD_FACTS
                found.append((kind + _age(now - before[number]), _NAMED + named))
        return found

    def focus(self, count: int) -> int:
        """The row in hand: the one named last, or the first of a later lookup. With none, 0."""

        def recency(number: int) -> tuple[float, int, int]:
            named = self._last_named(number, self.turns_before[count])
            return max(named, self.turns_before[number] - 0.5), self.segments[number].row[0], named

        if count not in self._focus:
            rows = (n for n in range(count) if self.segments[n].kind == ROW)
            self._focus[count] = max(rows, key=recency, default=0)
        return self._focus[count]

    def _last_named(self, number: int, now: int) -> int:
        turns = self._namings.get(self.segments[number].row, ())
        return turns[earlier - 1] if (earlier := bisect_left(turns, now)) else -1

    def last_turn(self, count: int) -> int:
        return next(n for n in reversed(range(count)) if self.segments[n].kind <= TURN)

    def as_written(self, words: tuple[str, ...], count: int) -> list[str]:
        """A reply's tokens as the model would write them: with whole values, flags and passages."""
        tokens = self._with_values(self.vocabulary.passages.joined(words), self.ends[count])
        quoted, focus = {token for token in tokens if len(token) > 3}, self.focus(count)

        def fit(number: int) -> tuple[int, bool, int]:
            return len(quoted.intersection(self.segments[number].tokens)), number == focus, number

        shared, is_focus, row = max((fit(n) for n in self._flags if n < count), default=(0, 0, 0))
        if shared or is_focus:
            tokens = with_flags(
                tokens, self._flags[row], self.segments[self.last_turn(count)].tokens
            )
        return tokens

    def _with_values(self, words: Sequence[str], end: int) -> list[str]:
        phrases, values = self._values
        known = (quote for quote in phrases.find(words) if self.first[values[quote[2]][0]] < end)
        tokens: list[str] = []
        at = 0
        for start, stop, found in longest(known):
            text = join(words[start:stop])
            options = [value for value in values[found] if self.first[value] < end]
            if stop - start > 1 or folded(text) != folded(options[-1]):
                tokens += [*words[at:start], text if text in options else options[-1]]
                at = stop
        return [*tokens, *words[at:]]

    @cached_property
    def _values(self) -> tuple[Phrases, dict[Phrase, list[str]]]:
        values: dict[Phrase, list[str]] = {}
        for token in self.tokens:
            for each in token.phrases if isinstance(token, Value) else ():
                if token not in values.setdefault(each, []):
                    values[each].append(token)
        return Phrases(values), values

    @cached_property
    def _flags(self) -> dict[int, list[Flag]]:
        flags = ([t for t in each.tokens if isinstance(t, Flag)] for each in self.segments)
        return {number: own for number, own in enumerate(flags) if own}

    def column(self, token: str, count: int, any_spelling: bool) -> int:
        """The word of a prompt that `token` can be a copy of."""
        spellings = [token, *self.spellings.get(folded(token), ())] if any_spelling else [token]
        end = self.ends[count]
        return next((self.columns[s] for s in spellings if self.first.get(s, end) < end), -1)

    def output(self, token: str) -> int:
        """The id by which the model would write a token, in the nearest spelling that it has."""
        own_id = self.vocabulary.output_id
        copied = (self.columns[each] for each in self.spellings.get(folded(token), ()))
        own = map(own_id, (folded(token), token.capitalize()))
        ways = [self.columns.get(token, own_id(token)), *copied, *own]
        return next((id for id in ways if id != UNK), UNK)


@lru_cache(maxsize=2**14)
def _state(value: str) -> int:
    if value.lower() in english.BLANKS:
        return BLANK
    return ZERO if _ZERO.fullmatch(value) else NEGATIVE if _NEGATIVE.match(value) else VALUE


def _age(turns: int) -> int:
    """Past the last ages, only whose turn it was is kept."""
    return turns if turns < _AGES else _AGES - 2 + turns % 2
