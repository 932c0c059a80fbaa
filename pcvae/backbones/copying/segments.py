"""A context as the encoder reads it: a segment for each turn and for each row of facts."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from data_prep.context import Context, Facts, Field
from pcvae.settings.fields import Settings
from pcvae.text.tokens import folded, split

START, TURN, COUNT, ROW = range(4)

_LONGEST_ROW = 128  # a longer one goes on in the next segment
_PROSE = 200  # characters
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MONTHS = "January February March April May June July August September October November December"


class Segment(NamedTuple):
    kind: int
    tokens: tuple[str, ...]
    fields: tuple[tuple[str, int], ...] = ()  # each field's name and its number of tokens
    rank: int = 0  # of a row among those that came together
    marks: tuple[str, ...] = ()  # a row's values that tell it from those others, as `phrase`s


Prompt = tuple[Segment, ...]

_FIRST = Segment(START, ("<sep>",))


def phrase(tokens: Sequence[str]) -> str:
    """Text in which one run of tokens can be looked for in another."""
    return f" {' '.join(map(folded, tokens))} "


class Dialogue:
    """Gives the prompt of each reply. Uncut, an earlier prompt is the start of a later one, so
    that one pass of the encoder serves both."""

    def __init__(self, whole: Context, settings: Settings) -> None:
        self.turns, self.settings = whole.turns, settings
        facts = whole.facts if settings.fact_tokens else ()
        self.facts = [(each.position, fact_segments(each, settings.fact_tokens)) for each in facts]
        self._characters = [0, *accumulate(map(len, whole.turns))]
        self._read: dict[int, Segment] = {}

    def prompt(self, reply: int) -> Prompt:
        """The context of turn number `reply`."""
        first = self._first_turn(reply)
        placed = [(turn, 1, self._turn(turn)) for turn in range(first, reply)]
        placed += [(position, 0, segment) for position, segment in self._kept_facts(reply)]
        return (_FIRST, *(segment for *_, segment in sorted(placed, key=lambda item: item[:2])))

    def _turn(self, turn: int) -> Segment:
        if turn not in self._read:
            tokens, budget = split(self.turns[turn]) or _FIRST.tokens, self.settings.context_tokens
            if 1 < budget < len(tokens):  # a letter may have its request at either end
                tokens = tokens[: budget // 2] + tokens[-(budget // 2) :]
            self._read[turn] = Segment(TURN, tokens[-(budget or self.settings.turn_tokens) :])
        return self._read[turn]

    def _first_turn(self, reply: int) -> int:
        first, budget = max(0, reply - self.settings.context_turns), self.settings.context_tokens
        room = budget
        for turn in reversed(range(first, reply)) if budget else ():
            if (room := room - len(self._turn(turn).tokens)) < 0:
                # Cut only every `budget` characters, so that neighbours still share a pass.
                part = [characters // budget for characters in self._characters[turn:reply]]
                return turn + next((n for n, each in enumerate(part) if each != part[0]), 1)
        return first

    def _kept_facts(self, reply: int) -> list[tuple[int, Segment]]:
        """Over the budget, first rows are kept before second ones, and later facts first."""
        known = [
            (at, segment) for at, segments in self.facts if at <= reply for segment in segments
        ]
        room, kept = self.settings.fact_tokens, []
        for index in sorted(range(len(known)), key=lambda i: (known[i][1].rank, -known[i][0])):
            if (size := len(known[index][1].tokens)) <= room:
                room -= size
                kept.append(index)
        return [known[index] for index in sorted(kept)]


def fact_segments(facts: Facts, budget: int) -> list[Segment]:
    """No more rows than could fit in `budget` tokens. A row's prose follows its short fields."""
    rows, segments, longest = facts.rows()[:budget], [], min(_LONGEST_ROW, budget)
    if isinstance(facts.value, list):
        segments.append(Segment(COUNT, (str(len(facts.value)),), (("", 1),)))
    counts = Counter(value for row in rows for value in {field.value for field in row})
    for rank, row in enumerate(rows):
        own = (value for _, value in row if counts[value] == 1 and 3 < len(value) < 100)
        marks = tuple(map(_mark, own))
        tokens: list[str] = []
        fields: list[tuple[str, int]] = []
        in_order = sorted(row, key=lambda field: len(field.value) > _PROSE)
        for name, part in (piece for field in in_order for piece in _pieces(field, longest)):
            if len(tokens) + len(part) > longest:
                segments.append(Segment(ROW, tuple(tokens), tuple(fields), rank, marks))
                tokens, fields = [], []
            tokens += part
            fields.append((name, len(part)))
        if tokens:
            segments.append(Segment(ROW, tuple(tokens), tuple(fields), rank, marks))
    return segments


@lru_cache(maxsize=2**14)
def _mark(value: str) -> str:
    return phrase(split(_spoken(value) or value))


@lru_cache(maxsize=2**14)
def _pieces(field: Field, longest: int) -> list[tuple[str, tuple[str, ...]]]:
    """A field's name is read but is no token, so it is never copied."""
    spellings = [split(text) for text in (field.value, _spoken(field.value))]
    return [
        (field.name, tokens[start : start + longest])
        for tokens in spellings
        for start in range(0, len(tokens), longest)
    ]


def _spoken(value: str) -> str:
    """A machine's time or date as English says it. The model learns which of the two to copy."""
    if clock := _CLOCK.fullmatch(value):
        hour, minutes = int(clock[1]), "" if clock[2] == "00" else f":{clock[2]}"
        return f"{(hour - 1) % 12 + 1}{minutes} {'am' if hour < 12 else 'pm'}"
    try:
        day = date.fromisoformat(value if _ISO_DATE.fullmatch(value) else "")
    except ValueError:
        return ""
    ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < day.day < 14 else day.day % 10, "th")
    return f"{_MONTHS.split()[day.month - 1]} {day.day}{ending}"
