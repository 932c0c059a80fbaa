"""Where a conversation quotes its facts, and so which rows matter most."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter

from data_prep.context import Context, Facts, Field, SystemText
from data_prep.text import remembered
from pcvae.grounding.english import COMMON
from pcvae.grounding.forms import forms, with_time
from pcvae.text.tokens import JOIN, folded, is_word, split_lines

Phrase = tuple[str, ...]  # folded tokens
Quote = tuple[int, int, Phrase]  # its start and end among a text's tokens
Row = tuple[int, int]  # the number of its facts, and its rank in them

LONGEST_QUOTE = 1000  # characters
_TELLING = re.compile(r".{4}|\d{3}|[^\W\d]\d|\d[^\W\d]")  # a shorter value names no row
_MOST_ALIKE, _MOST_RIVALS = 8, 64  # rows
CURRENT, _OLD, _PROMPT = range(3)


def phrase(tokens: Sequence[str]) -> Phrase:
    return tuple([folded(token) for token in tokens if token != JOIN and not token.isspace()])


@remembered
def phrases(value: str) -> frozenset[Phrase]:
    """Those that quote a value. A song called "Thank You" is not quoted by everyone polite."""
    written = forms(value)[1].values() if len(value) <= LONGEST_QUOTE else ()
    found = {phrase(split_lines(text)) for text in set(map(str.lower, written))}
    found |= {each[:-1] for each in found if each[-1:] == (".",)}
    return frozenset(each for each in found if not all(w in COMMON or not is_word(w) for w in each))


class Phrases:
    """Finds known phrases in a text, in time that does not grow with their number."""

    def __init__(self, known: Collection[Phrase]) -> None:
        self._known = known
        self._lengths: dict[Phrase, set[int]] = defaultdict(set)  # by the first word or two
        for each in known:
            self._lengths[each[:2]].add(len(each))

    def find(self, tokens: Sequence[str]) -> Iterator[Quote]:
        """All of them, from left to right, and the longest first."""
        places = [n for n, token in enumerate(tokens) if token != JOIN and not token.isspace()]
        words = tuple([folded(tokens[n]) for n in places])
        for start in range(len(words)):
            lengths = self._lengths.get(words[start : start + 2])
            for length in (*sorted(lengths - {1}, reverse=True), 1) if lengths else (1,):
                if (found := words[start : start + length]) in self._known and len(found) == length:
                    yield places[start], places[start + length - 1] + 1, found


def longest(quotes: Iterable[Quote]) -> Iterator[Quote]:
    """Those that do not overlap an earlier one."""
    reached = 0
    for start, end, found in quotes:
        if start >= reached:
            reached = end
            yield start, end, found


class Table:
    """All the rows of a conversation's facts."""

    def __init__(self, context: Context) -> None:
        self.context, self.rows = context, [each.rows() for each in context.facts]

    @cached_property
    def holders(self) -> dict[Field, list[Row]]:
        holders = defaultdict(list)
        for number, rows in enumerate(self.rows):
            for rank, row in enumerate(rows):
                for field in (each for own in row for each in with_time(own)):
                    holders[field].append((number, rank))
        return holders

    @cached_property
    def fields(self) -> dict[Phrase, list[Field]]:
        """By each phrase that quotes them, the earliest first."""
        fields = defaultdict(list)
        for field in self.holders:
            for each in phrases(field.value) if field.name else ():
                fields[each].append(field)
        return fields

    @cached_property
    def quotes(self) -> list[list[Quote]]:
        """In each turn, of facts that came before it or after."""
        known, turns = Phrases(self.fields), self.context.turns
        return [list(known.find(split_lines(text))) if self.fields else [] for text in turns]

    def arrives(self, field: Field) -> int:
        return self.context.facts[self.holders[field][0][0]].position

    @cached_property
    def named(self) -> list[frozenset[Row]]:
        """The rows that each turn names. Of several that fit it alike, the one in hand stays."""
        named: list[frozenset[Row]] = []
        in_hand: dict[int, set[Row]] = {}
        for turn, quotes in enumerate(self.quotes):
            now: dict[int, set[Row]] = defaultdict(set)
            said = {found for *_, found in longest(quotes)}
            for number, rows in self._fitting(said, turn) if said else ():
                now[number] |= rows & in_hand.get(number, rows) or rows
            in_hand |= now
            parents = [row for rows in now.values() for row in rows]
            named.append(frozenset(parents).union(*(self._inner.get(row, ()) for row in parents)))
        return named

    @cached_property
    def _inner(self) -> dict[Row, list[Row]]:
        """The rows within a list's row, such as an order's items."""
        inner = {}
        for number, facts in enumerate(self.context.facts):
            if isinstance(facts.value, list) and len(self.rows[number]) > len(facts.value) > 1:
                for _, own in groupby(enumerate(facts.items()), itemgetter(1)):
                    first, *rest = ((number, rank) for rank, _ in own)
                    inner[first] = rest
        return inner

    def _fitting(self, found: set[Phrase], turn: int) -> Iterator[tuple[int, set[Row]]]:
        """Groups of rows that have the same phrases, where no row at hand has those and more."""
        quoted: dict[Row, list[Phrase]] = defaultdict(list)
        for each in sorted(found):
            holders = [self.holders[field] for field in self.fields[each][:_MOST_RIVALS]]
            for row in set().union(*holders) if sum(map(len, holders)) <= _MOST_RIVALS else ():
                quoted[row].append(each)
        groups: dict[tuple[int, frozenset[Phrase]], set[Row]] = defaultdict(set)
        for row, own in quoted.items():
            if any(_TELLING.search(" ".join(each)) for each in own):
                groups[row[0], frozenset(own)].add(row)
        rivals = sorted(groups, key=lambda group: -len(group[1]))[:_MOST_RIVALS]
        for (number, has), rows in groups.items():
            at_hand = (
                h for n, h in rivals if n == number or self.context.facts[n].position <= turn
            )
            is_telling = len(rows) == 1 or len(rows) < min(len(self.rows[number]), _MOST_ALIKE + 1)
            if is_telling and not any(has < other for other in at_hand):
                yield number, rows

    @cached_property
    def _namings(self) -> dict[Row, list[int]]:
        namings = defaultdict(list)
        for turn, rows in enumerate(self.named):
            for row in rows:
                namings[row].append(turn)
        return namings

    def last_named(self, row: Row, reply: int) -> int:
        """The last turn before a reply that names the row, or -1."""
        turns = self._namings.get(row, ())
        return turns[before - 1] if (before := bisect_left(turns, reply)) else -1

    def known(self, reply: int) -> list[Row]:
        """The rows that came before a reply. Facts with none count as one."""
        numbers = (n for n, each in enumerate(self.context.facts) if each.position <= reply)
        return [(n, rank) for n in numbers for rank in range(max(1, len(self.rows[n])))]

    def by_priority(self, reply: int) -> list[Row]:
        """Of those, first and named rows come before the others, the current facts before old
        lookups, and a system prompt last."""
        standings = standing([each for each in self.context.facts if each.position <= reply])

        def priority(row: Row) -> tuple[int, ...]:
            (number, rank), named = row, self.last_named(row, reply)
            is_prompt, is_extra = standings[number] == _PROMPT, named < 0 < rank
            return is_prompt, is_extra, standings[number], -named, rank, -number

        return sorted(self.known(reply), key=priority)


def standing(facts: Sequence[Facts]) -> list[int]:
    """Prepared data does not mark a system prompt, which is a text before other facts."""
    has_others = any(at or not isinstance(value, str) for at, value in facts)
    return [
        _PROMPT
        if isinstance(value, SystemText) or (has_others and not at and isinstance(value, str))
        else _OLD
        if 0 < at < facts[-1].position
        else CURRENT
        for at, value in facts
    ]
