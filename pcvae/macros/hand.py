"""The facts in hand when a reply is due, as one row that fills a macro's slots."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress

from data_prep.context import Context, Field
from pcvae.grounding.english import BLANKS
from pcvae.grounding.evidence import assistant_turns, customer_turns
from pcvae.grounding.lookups import failure, is_identifier
from pcvae.grounding.rows import Table
from pcvae.grounding.tokens import tokens
from pcvae.macros.template import FROM_MESSAGE, ROW_COUNT, Row, squeezed

_MOST_ROWS = 24
_LONG_NUMBER = re.compile(r"[1-9]\d{4,8}")


def as_row(fields: Iterable[Field]) -> dict[str, list[str]]:
    row: dict[str, list[str]] = {}
    for name, value in dict.fromkeys(fields):
        if name and value.strip().lower() not in ("", *BLANKS):
            row.setdefault(name, []).append(value)
    return row


def _are_alike(one: Row, other: Row) -> bool:
    """Whether they describe things of one kind, whose fields must not be mixed."""
    return 2 * len(one.keys() & other.keys()) >= max(1, min(len(one), len(other)))


class Hand:
    def __init__(self, context: Context) -> None:
        self.context = context
        last = context.facts[-1].position if context.facts else -1
        self.is_fresh = last == len(context.turns) or (last == 0 and len(context.turns) == 1)
        self._current = {n for n, each in enumerate(context.facts) if each.position in (0, last)}

    @cached_property
    def row(self) -> Row:
        """The facts of the whole conversation, and over them the latest lookup's. Of like rows, it
        has the one named last, or else the first."""
        facts = self.context.facts
        parts: tuple[dict[str, list[str]], ...] = {}, {}
        for number, row in self._rows:
            part = parts[facts[number].position > 0]
            if number in self._current and not _are_alike(part, row):
                part |= row | part
        lists = [facts[n].value for n in sorted(self._current) if isinstance(facts[n].value, list)]
        count = {ROW_COUNT: [str(len(lists[-1]))]} if lists else {}
        return {**count, FROM_MESSAGE: self._code(), **parts[0], **parts[1]}

    def rows(self) -> Iterator[Row]:
        """That row, and then with each of the others in its place."""
        yield self.row
        yield from self._others

    @cached_property
    def _others(self) -> list[Row]:
        rows = [row for _, row in self._rows[:_MOST_ROWS]]
        layouts, rest = {frozenset(row): row for row in rows}, {}
        for layout, row in layouts.items():
            like = {name for other in layouts.values() if _are_alike(other, row) for name in other}
            rest[layout] = {name: values for name, values in self.row.items() if name not in like}
        return [rest[frozenset(row)] | row for row in rows]

    def has(self, quote: str) -> bool:
        """Whether the customer wrote it."""
        return squeezed(quote) in self._said

    @cached_property
    def _said(self) -> str:
        return " ".join(map(squeezed, customer_turns(self.context)))

    @cached_property
    def failed(self) -> set[str]:
        """The fields of a lookup that failed."""
        failed = (self.context.facts[n] for n in self._current if failure(self.context.facts[n]))
        return {name for facts in failed for row in facts.rows() for name, _ in row}

    @cached_property
    def _rows(self) -> list[tuple[int, dict[str, list[str]]]]:
        table = Table(self.context)
        order = table.known(len(self.context.turns))
        if len(order) > 1:
            order = table.by_priority(len(self.context.turns))
        return [(n, as_row(table.rows[n][rank])) for n, rank in order if table.rows[n]]

    def _code(self) -> list[str]:
        """The only one in the last message, or else one that the assistant has repeated. Any other
        number may be a PIN, a year or an amount."""
        turns, ours = self.context.turns, assistant_turns(self.context)
        repeated = {code for turn in compress(turns, ours) for code in _codes(turn)}
        for age, turn in enumerate(reversed(customer_turns(self.context))):
            if found := _codes(turn) & repeated if age else _codes(turn):
                return list(found) if len(found) == 1 else []
        return []


def _codes(text: str) -> set[str]:
    found = (
        (text[token.start : token.end], token) for token in tokens(text) if is_identifier(token)
    )
    return {code for code, token in found if token.kind == "code" or _LONG_NUMBER.fullmatch(code)}
