"""How the logs' facts arrive. A caller may give them in another way, which the model has never
seen, so they are brought to it first."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from data_prep.context import Context, Facts, Field, SystemText
from pcvae.grounding.evidence import assistant_turns, customer_turns
from pcvae.grounding.lookups import has_identifier
from pcvae.grounding.pieces import digest
from pcvae.grounding.rows import Table
from pcvae.text.tokens import folded, shape, split

_LEAST = 3  # conversations, below which a field's name may be someone's value
_NEARLY_ALL = 0.95
_LATEST = 32  # sets of facts that are looked at


@dataclass(frozen=True)
class Arrival:
    looked_up: frozenset[int]  # the fields that mostly come in the course of a conversation
    lasting: frozenset[int]  # those that mostly come before it
    keys: frozenset[int]  # those that hold the code that the customer gave
    usually_looked_up: bool
    has_prompts: bool  # whether any conversation starts with a text
    has_lists: bool
    lists_are_named: bool  # whether the customer says which row is meant
    never_listed: frozenset[int] = frozenset()  # the fields that never come in several rows

    @classmethod
    def learn(cls, dialogues: Iterable[Context]) -> Self:
        uses: Counter[str] = Counter()
        later: Counter[str | None] = Counter()  # less the times that it came first; None for all
        codes: Counter[tuple[str, bool]] = Counter()
        lists: Counter[bool] = Counter()
        listed: set[str] = set()
        has_prompts = False
        for dialogue in dialogues:
            latest = dialogue.facts[-_LATEST:]
            uses.update(set().union(*map(_names, latest)))
            for facts in latest:
                is_prompt = isinstance(facts.value, str) and not facts.position
                has_prompts |= is_prompt
                names = [*_names(facts), *[None] * (not is_prompt)]
                later.update(dict.fromkeys(names, 1 if facts.position else -1))
                before = _until(dialogue, facts.position or 1)
                codes.update(_codes(facts, before))
                if _is_table(facts):
                    listed |= _names(facts)
                    lists[bool(_named(facts, customer_turns(before)))] += 1
        known = [name for name, count in uses.items() if count >= _LEAST]
        known = [name for name in known if not has_identifier(name)]
        return cls(
            frozenset(digest(name) for name in known if later[name] > 0),
            frozenset(digest(name) for name in known if later[name] < 0),
            frozenset(digest(n) for n in known if is_usual(codes[n, True], codes[n, False])),
            later[None] > 0,
            has_prompts,
            bool(lists),
            is_usual(lists[True], lists[False]),
            frozenset(digest(name) for name in known if name not in listed),
        )

    def with_newer(self, newer: Self) -> Self:
        """A field that is known keeps its way."""
        known = self.looked_up | self.lasting
        now_listed = (newer.looked_up | newer.lasting) - newer.never_listed
        return type(self)(
            self.looked_up | (newer.looked_up - known),
            self.lasting | (newer.lasting - known),
            self.keys | (newer.keys - known),
            (self if known else newer).usually_looked_up,
            self.has_prompts or newer.has_prompts,
            self.has_lists or newer.has_lists,
            (self if self.has_lists else newer).lists_are_named,
            (self.never_listed - now_listed) | (newer.never_listed - known),
        )

    def as_in_the_logs(self, context: Context) -> Context:
        placed = [(each, each.position) for each in context.facts[:-_LATEST]]
        for given in context.facts[-_LATEST:]:
            if isinstance(given.value, SystemText):
                placed += [(given, given.position)] * self.has_prompts
                continue
            if (facts := self._meant(self._unwrapped(given), context)) is None:
                continue
            if not self._is_looked_up(facts):
                placed = [pair for pair in placed if not _is_replaced(*pair, facts)]
                facts = facts._replace(position=0)
            elif not facts.position:
                facts = facts._replace(position=_first_use(facts, context))
            placed.append((facts, given.position))
        in_order = sorted((facts for facts, _ in placed), key=lambda each: each.position)
        return context._replace(facts=tuple(in_order))

    def _knows(self, facts: Facts) -> bool:
        return not (self.looked_up | self.lasting).isdisjoint(map(digest, _names(facts)))

    def _unwrapped(self, facts: Facts) -> Facts:
        """From such as {"data": [...]}, if the logs know the fields only so."""
        values = facts.value.values() if isinstance(facts.value, dict) else ()
        for value in () if self._knows(facts) else values:
            rows = value if isinstance(value, list) else [value]
            is_rows = all(isinstance(row, dict) for row in rows)
            if is_rows and self._knows(inner := facts._replace(value=value)):
                return inner
        return facts

    def _meant(self, facts: Facts, context: Context) -> Facts | None:
        """None where they may be about something else, such as another customer's order."""
        missed = (digest(name) for name, is_hit in _codes(facts, context) if not is_hit)
        if not self.keys.isdisjoint(missed) and not _named(facts, context.turns):
            return None
        names = set(map(digest, _names(facts)))
        has_lists = self.has_lists and 2 * len(names & self.never_listed) <= len(names)
        if _is_table(facts) and (self.lists_are_named or not has_lists):
            if not (named := _named(facts, context.turns)):
                return None
            if not has_lists and isinstance(facts.value, list):
                items = {item for rank, item in enumerate(facts.items()) if rank in named}
                return facts._replace(value=facts.value[items.pop()]) if len(items) == 1 else None
        if not self.has_lists and isinstance(facts.value, list) and len(facts.value) == 1:
            return facts._replace(value=facts.value[0])
        return facts

    def _is_looked_up(self, facts: Facts) -> bool:
        names = set(map(digest, _names(facts)))
        if isinstance(facts.value, str) and self.has_prompts and self.usually_looked_up:
            return facts.position > 0  # the logs have texts in both places
        balance = len(names & self.looked_up) - len(names & self.lasting)
        return balance > 0 if balance else self.usually_looked_up


def _until(context: Context, end: int) -> Context:
    return Context(context.turns[:end], context.speakers[:end])


def is_usual(hits: int, misses: int) -> bool:
    return hits >= max(2 * _LEAST, _NEARLY_ALL * (hits + misses))


def _names(facts: Facts) -> set[str]:
    return {name for row in facts.rows()[:8] for name, _ in row}


def _is_table(facts: Facts) -> bool:
    """Whether two of its first rows have a field in common."""
    names = [name for row in facts.rows()[:8] for name in {field.name for field in row}]
    return len(set(names)) < len(names)


def _named(facts: Facts, turns: Iterable[str]) -> set[int]:
    """The ranks of the rows that were named last."""
    table = Table(Context(tuple(turns), (), (facts._replace(position=0),)))
    return {rank for _, rank in next(filter(None, reversed(table.named)), ())}


def _codes(facts: Facts, context: Context) -> Iterator[tuple[str, bool]]:
    """Each field that looks like a code that the customer gave, and whether it is that code."""

    def look(code: str) -> tuple[str, int]:
        return shape(code), len(code) * code.isdigit()

    words = {folded(word) for turn in customer_turns(context) for word in split(turn)}
    said = {word for word in words if len(word) > 2 and any(map(str.isdigit, word))}
    looks = set(map(look, said))
    found: dict[str, bool] = {}
    for name, value in (field for row in facts.rows() for field in row) if said else ():
        if look(code := folded(value).removeprefix("#")) in looks:
            found[name] = found.get(name, False) or code in said
    yield from found.items()


def _is_replaced(earlier: Facts, position: int, later: Facts) -> bool:
    """A later lookup of the same kind says how things now stand."""
    if earlier.position or not 0 < position < later.position or isinstance(earlier.value, str):
        return False
    return 2 * len((ours := _names(earlier)) & _names(later)) > len(ours)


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
