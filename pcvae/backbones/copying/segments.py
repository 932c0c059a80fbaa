"""A context as the encoder reads it: a segment for each turn and for each row of facts."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from data_prep.context import Context
from pcvae.backbones.copying.flags import Flag
from pcvae.backbones.copying.values import Tokens, ValueReader
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.backbones.copying.words import WordReader
from pcvae.grounding.rows import Row, Table
from pcvae.settings.fields import Settings

START, TURN, COUNT, ROW = range(4)

_LONGEST_ROW = 128  # a longer one goes on in the next segment
_PROSE = 200  # characters


class Segment(NamedTuple):
    kind: int
    tokens: Tokens
    fields: tuple[tuple[str, int], ...] = ()  # each field's name and its number of tokens
    row: Row = (-1, 0)
    names: frozenset[Row] = frozenset()  # the rows that a turn names


Prompt = tuple[Segment, ...]

_FIRST = Segment(START, ("<sep>",))


class Dialogue:
    """Gives the prompt of each reply. Uncut, an earlier prompt is the start of a later one, so
    that one pass of the encoder serves both."""

    def __init__(self, whole: Context, settings: Settings, vocabulary: CopyVocabulary) -> None:
        self.context = whole if settings.fact_tokens else whole._replace(facts=())
        self.settings, self.table = settings, Table(self.context)
        self.reader = (
            ValueReader(self.table, vocabulary.usage, vocabulary.is_rare)
            if settings.whole_values
            else WordReader(self.table, settings)
        )
        self.usage = vocabulary.usage
        self._characters = [0, *accumulate(map(len, whole.turns))]
        self._turns: dict[int, Segment] = {}
        self._rows: dict[Row, list[Segment]] = {}

    def prompt(self, reply: int) -> Prompt:
        """The context of turn number `reply`."""
        first, facts = self._first_turn(reply), self.context.facts
        placed = [(turn, 1, self._turn(turn)) for turn in range(first, reply)]
        placed += [(facts[each.row[0]].position, 0, each) for each in self._kept_facts(reply)]
        return (_FIRST, *(segment for *_, segment in sorted(placed, key=lambda item: item[:2])))

    def _turn(self, turn: int) -> Segment:
        if turn not in self._turns:
            tokens, budget = self.reader.turn(turn) or _FIRST.tokens, self.settings.context_tokens
            if 1 < budget < len(tokens):  # a letter may have its request at either end
                tokens = tokens[: budget // 2] + tokens[-(budget // 2) :]
            tokens = tokens[-(budget or self.settings.turn_tokens) :]
            self._turns[turn] = Segment(TURN, tokens, names=self.reader.named(turn, tokens))
        return self._turns[turn]

    def _first_turn(self, reply: int) -> int:
        first, budget = max(0, reply - self.settings.context_turns), self.settings.context_tokens
        room = budget
        for turn in reversed(range(first, reply)) if budget else ():
            if (room := room - len(self._turn(turn).tokens)) < 0:
                # Cut only every `budget` characters, so that neighbours still share a pass.
                part = [characters // budget for characters in self._characters[turn:reply]]
                return turn + next((n for n, each in enumerate(part) if each != part[0]), 1)
        return first

    def _kept_facts(self, reply: int) -> list[Segment]:
        room, kept = self.settings.fact_tokens, []
        for row in self._by_priority(reply)[:room]:
            if row not in self._rows:
                self._rows[row] = list(self._segments(row))
            for segment in self._rows[row]:
                if len(segment.tokens) <= room:
                    room -= len(segment.tokens)
                    kept.append(segment)
        return sorted(kept, key=lambda segment: segment.row)

    def _by_priority(self, reply: int) -> list[Row]:
        table, facts = self.table, self.context.facts
        if not self.settings.named_rows_first:
            return sorted(table.known(reply), key=lambda row: (row[1], -facts[row[0]].position))
        rows = table.by_priority(reply)
        return [
            row for row in rows if row[1] < self.usage.rows or table.last_named(row, reply) >= 0
        ]

    def _segments(self, row: Row) -> Iterator[Segment]:
        """A list's length stands before its first row. A row's prose follows its short fields."""
        (position, value), rows = self.context.facts[row[0]], self.table.rows[row[0]]
        is_blank = self.settings.field_states and position > 0 and not rows
        if row[1] == 0 and (isinstance(value, list) or is_blank):
            yield Segment(COUNT, (str(0 if is_blank else len(value)),), (("", 1),), row)
        longest = min(_LONGEST_ROW, self.settings.fact_tokens)
        tokens: list[str] = []
        fields: list[tuple[str, int]] = []
        given = rows[row[1]] if rows else []
        given = self.usage.with_blanks(given) if self.settings.field_states else given
        for field in sorted(given, key=lambda f: len(f.value) > _PROSE):
            flag = self.settings.field_states and Flag.of(field)
            for spelling in [(flag,)] if flag else self.reader.field(field):
                for start in range(0, len(spelling), longest):
                    part = spelling[start : start + longest]
                    if len(tokens) + len(part) > longest:
                        yield Segment(ROW, tuple(tokens), tuple(fields), row)
                        tokens, fields = [], []
                    tokens += part
                    fields.append((field.name, len(part)))
        if tokens:
            yield Segment(ROW, tuple(tokens), tuple(fields), row)
