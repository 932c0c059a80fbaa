"""Where a conversation quotes its facts, and so which rows matter most."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

from data_prep.context import Context, Facts, Field, SystemText
from pcvae.grounding.english import COMMON
from pcvae.inputs.forms import forms
from pcvae.settings.fields import Settings
from pcvae.text.tokens import JOIN, folded, is_word, split_lines

T = TypeVar("T")
Phrase = tuple[str, ...]  # folded tokens
Row = tuple[int, int]  # the number of its facts, and its rank in them

LONGEST_QUOTE = 1000  # characters
_LONGEST_START = 8  # tokens by which a phrase is looked up
_TELLING = 4  # characters, from which a value can name a row
_LEAST_ROOM = 4  # tokens
_CURRENT, _OLD, _PROMPT = range(3)


class Excerpt(NamedTuple):
    """The rows of some facts that a model reads."""

    found: int | None  # the length of a list
    rows: list[list[Field]]


def phrase(tokens: Sequence[str]) -> Phrase:
    return tuple([folded(token) for token in tokens if token != JOIN and not token.isspace()])


@lru_cache(maxsize=2**14)
def phrases(value: str) -> frozenset[Phrase]:
    """Those that quote a value. A song called "Thank You" is not quoted by everyone polite."""
    written = forms(value)[1].values() if len(value) <= LONGEST_QUOTE else ()
    found = {phrase(split_lines(text)) for text in set(written)}
    found |= {each[:-1] for each in found if each[-1:] == (".",)}
    return frozenset(each for each in found if not COMMON.issuperset(filter(is_word, each)))


class Phrases:
    """Finds known phrases in a text, in time that does not grow with their number."""

    def __init__(self) -> None:
        self._lengths: dict[Phrase, set[int]] = defaultdict(set)
        self._first_words: set[str] = set()
        self._known: set[Phrase] = set()

    def add(self, known: Phrase) -> None:
        self._known.add(known)
        self._first_words.add(known[0])
        if len(known) > _LONGEST_START:
            self._lengths[known[:_LONGEST_START]].add(len(known))

    def find(
        self, tokens: Sequence[str], accepts: Callable[[Phrase], object] = bool
    ) -> Iterator[tuple[int, int, Phrase]]:
        """The start and end of each among the tokens, the longest from left to right."""
        places = [n for n, token in enumerate(tokens) if token != JOIN and not token.isspace()]
        words, end = phrase(tokens), 0
        for start, word in enumerate(words):
            if start < end or word not in self._first_words:
                continue
            long = self._lengths.get(words[start : start + _LONGEST_START], ())
            for length in (*sorted(long, reverse=True), *range(_LONGEST_START, 0, -1)):
                if (found := words[start : start + length]) in self._known and accepts(found):
                    end = start + len(found)
                    yield places[start], places[end - 1] + 1, found
                    break


class Table:
    """All the rows of a conversation's facts."""

    def __init__(self, context: Context) -> None:
        self.context, self.phrases = context, Phrases()
        self.rows = [each.rows() for each in context.facts]
        self.holders: dict[Field, list[Row]] = defaultdict(list)
        for number, rows in enumerate(self.rows):
            for rank, row in enumerate(rows):
                for field in row:
                    self.holders[field].append((number, rank))
        self.fields: dict[Phrase, list[Field]] = defaultdict(list)  # the earliest first
        for field in self.holders:
            for each in phrases(field.value) if field.name else ():
                self.phrases.add(each)
                self.fields[each].append(field)

    @cached_property
    def namings(self) -> dict[Row, list[int]]:
        """The turns that name each row: of those that came together, it fits them best."""
        namings, named_by = defaultdict(list), lru_cache(self._named_by)
        for turn, text in enumerate(self.context.turns if self.fields else ()):
            quoted = frozenset(found for *_, found in self.phrases.find(split_lines(text)))
            for row in named_by(quoted):
                namings[row].append(turn)
        return namings

    def _named_by(self, quoted: frozenset[Phrase]) -> list[Row]:
        scores: dict[Row, float] = defaultdict(float)
        for each in sorted(quoted):
            rows = {row for field in self.fields[each] for row in self.holders[field]}
            sharing = Counter(number for number, _ in rows)
            weight = 1 if len(" ".join(each)) >= _TELLING else 0.3
            for row in rows:
                scores[row] += weight / sharing[row[0]]
        best: dict[int, float] = defaultdict(float)
        for (number, _), score in scores.items():
            best[number] = max(best[number], score)
        return [row for row, score in scores.items() if score >= max(0.5, 0.6 * best[row[0]])]

    def by_priority(self, reply: int) -> list[Row]:
        """The rows known before a reply: first and named rows before the others, the current facts
        before old lookups, and a system prompt last. An empty list counts as a row."""
        facts = [each for each in self.context.facts if each.position <= reply]
        standing = _standing(facts)

        def priority(row: Row) -> tuple[int, ...]:
            turns, (number, rank) = self.namings.get(row, ()), row
            named = turns[before - 1] if (before := bisect_left(turns, reply)) else -1
            is_prompt, is_extra = standing[number] == _PROMPT, named < 0 < rank
            return is_prompt, is_extra, standing[number], -named, rank, -number

        sizes = (max(1, len(rows)) for rows in self.rows[: len(facts)])
        return sorted(((n, r) for n, size in enumerate(sizes) for r in range(size)), key=priority)


def _standing(facts: Sequence[Facts]) -> list[int]:
    """Prepared data does not mark a system prompt, which is a text before other facts."""
    has_others = any(at or not isinstance(value, str) for at, value in facts)
    return [
        _PROMPT
        if isinstance(value, SystemText) or (has_others and not at and isinstance(value, str))
        else _OLD
        if 0 < at < facts[-1].position
        else _CURRENT
        for at, value in facts
    ]


def fitted(
    context: Context,
    settings: Settings,
    budget: int,
    write: Callable[[Excerpt, int], tuple[T, int]],
) -> list[tuple[int, T]]:
    """Each set of facts, written, with its position. Under `named_rows_first`, they keep only the
    rows that matter most and fit the budget together. `write` gives at most so many tokens, and
    says how many."""
    whole = [
        Excerpt(len(each.value) if isinstance(each.value, list) else None, each.rows())
        for each in context.facts
    ]
    written = {number: write(each, budget + 1) for number, each in enumerate(whole)}
    if settings.named_rows_first and sum(size for _, size in written.values()) > budget:
        written = _most_needed(context, whole, budget, write)
    return [(context.facts[number].position, written[number][0]) for number in sorted(written)]


def _most_needed(
    context: Context,
    whole: Sequence[Excerpt],
    room: int,
    write: Callable[[Excerpt, int], tuple[T, int]],
) -> dict[int, tuple[T, int]]:
    written: dict[int, tuple[T, int]] = {}
    ranks: dict[int, list[int]] = defaultdict(list)
    full: set[int] = set()
    waiting = {n for n, standing in enumerate(_standing(context.facts)) if standing == _CURRENT}
    for number, rank in Table(context).by_priority(len(context.turns)):
        if number in full or room < _LEAST_ROOM:
            continue
        waiting.discard(number)
        insort(ranks[number], rank)
        found, rows = whole[number]
        excerpt = Excerpt(found, [rows[n] for n in ranks[number] if rows])
        had = written[number][1] if number in written else 0
        text, size = write(excerpt, had + room + 1)
        if size > had + room:
            full.add(number)
            if had:
                continue
            text, size = write(excerpt, room // 2 if waiting else room)
        written[number], room = (text, size), room + had - size
    return written
