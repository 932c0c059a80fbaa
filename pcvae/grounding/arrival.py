"""How the logs' facts arrive. A caller may give them in another way, which the model has never
seen, so they are brought to it first."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from data_prep.context import Context, Facts, Field, SystemText
from pcvae.grounding.evidence import assistant_turns
from pcvae.grounding.pieces import digest
from pcvae.grounding.rows import Table


@dataclass(frozen=True)
class Arrival:
    looked_up: frozenset[int]  # the fields that mostly come in the course of a conversation
    lasting: frozenset[int]  # those that mostly come before it
    usually_looked_up: bool
    has_prompts: bool  # whether any conversation starts with a text
    has_lists: bool

    @classmethod
    def learn(cls, facts: Iterable[Facts]) -> Self:
        later: Counter[int] = Counter()  # less the times that it came first
        has_prompts = has_lists = False
        balance = 0
        for each in facts:
            if isinstance(each.value, str) and not each.position:
                has_prompts = True
            else:
                balance += 1 if each.position else -1
            has_lists |= isinstance(each.value, list) and len(each.value) > 1
            later.update(dict.fromkeys(_names(each), 1 if each.position else -1))
        return cls(frozenset(+later), frozenset(-later), balance > 0, has_prompts, has_lists)

    def as_in_the_logs(self, context: Context) -> Context:
        placed: list[tuple[Facts, int]] = []
        for given in context.facts:
            if isinstance(given.value, SystemText):
                placed += [(given, given.position)] * self.has_prompts
                continue
            facts = given if self.has_lists else _named_row(given, context)
            if not self._is_looked_up(facts):
                placed = [pair for pair in placed if not _is_replaced(*pair, facts)]
                facts = facts._replace(position=0)
            elif not facts.position:
                facts = facts._replace(position=_first_use(facts, context))
            placed.append((facts, given.position))
        in_order = sorted((facts for facts, _ in placed), key=lambda each: each.position)
        return context._replace(facts=tuple(in_order))

    def _is_looked_up(self, facts: Facts) -> bool:
        names = _names(facts)
        if isinstance(facts.value, str) and self.has_prompts and self.usually_looked_up:
            return facts.position > 0  # the logs have texts in both places
        balance = len(names & self.looked_up) - len(names & self.lasting)
        return balance > 0 if balance else self.usually_looked_up


def _names(facts: Facts) -> set[int]:
    return {digest(name) for row in facts.rows()[:8] for name, _ in row}


def _named_row(facts: Facts, context: Context) -> Facts:
    """For a model that knows only one row at a time. It is given none rather than a stranger's."""
    if not isinstance(facts.value, list) or not facts.value:
        return facts
    rows = facts.value
    if len(rows) > 1:
        table = Table(Context(context.turns, (), (facts._replace(position=0),)))
        owners = [n for n, row in enumerate(rows) for _ in Facts(0, row).rows()]
        named = next(filter(None, reversed(table.named)), frozenset())
        rows = [rows[n] for n in {owners[rank] for _, rank in named}]
    return facts._replace(value=rows[0] if len(rows) == 1 else [])


def _is_replaced(earlier: Facts, position: int, later: Facts) -> bool:
    """A later lookup of the same kind says how things now stand."""
    ours, theirs = _names(earlier), _names(later)
    is_alike = 2 * len(ours & theirs) > len(ours) and not isinstance(earlier.value, str)
    return is_alike and not earlier.position and 0 < position < later.position


def _first_use(facts: Facts, context: Context) -> int:
    """The first of the assistant's turns that quotes them, or else the reply."""
    table, ours = Table(Context(context.turns, (), (facts,))), assistant_turns(context)
    said: set[Field] = set()
    for turn, quotes in enumerate(table.quotes):
        quoted = {field for *_, found in quotes for field in table.fields[found]}
        if ours[turn] and any(len(field.value) > 2 for field in quoted - said):
            return turn
        said |= quoted
    return len(context.turns)
