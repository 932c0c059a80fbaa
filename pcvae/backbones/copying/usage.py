"""How the logs quote facts: in which form, whether in parts, and from how far down a list."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from data_prep.context import Context, Field
from pcvae.grounding.english import BLANKS, COMMON
from pcvae.grounding.forms import AS_GIVEN, forms
from pcvae.grounding.lookups import has_identifier
from pcvae.grounding.pieces import digest
from pcvae.grounding.rows import Table, longest, phrase
from pcvae.text.tokens import SENTENCE_ENDS, folded, join, split_lines, tidy_lines

_LEAST_USES = 3
_PART_SHARE = 0.1  # of a field's whole quotes
_MOST_ROWS, _SPARE_ROWS = 16, 2
_OFTEN = 0.3  # a field that is set less often is not missed
_WIDEST = 100  # fields of a row
_PART, _WHOLE = ":part", ":whole"


class Usage(NamedTuple):
    """It knows only the fields of several conversations, since a name may be someone's value."""

    forms: dict[str, str]  # by a field and a kind of value
    parts: list[str]
    rows: int = _MOST_ROWS  # of a list, beside those that are named
    optional: Sequence[Sequence[str]] = ()  # a field that may be blank, and one that comes with it

    def written(self, field: Field) -> str:
        """A new field's times and dates are written as the others' are."""
        kind, known = forms(field.value)
        form = self.forms.get(_key(field.name, kind)) or self.forms.get(kind, AS_GIVEN)
        return tidy_lines(known[form])

    def with_blanks(self, row: Sequence[Field]) -> list[Field]:
        """So that null, empty, "N/A" and left out are all read alike."""
        names = {name for name, value in row if value.strip().lower() not in BLANKS}
        blank = [own for own, other in self.optional if other in names and own not in names]
        return [*(each for each in row if each.name not in blank), *(Field(n, "") for n in blank)]

    def quotes_parts(self, name: str) -> bool:
        return _key(name) in self.parts

    def with_newer(self, newer: Self) -> Self:
        known = {name for name, _ in self.optional}
        optional = [*self.optional, *(pair for pair in newer.optional if pair[0] not in known)]
        parts = sorted({*self.parts, *newer.parts})
        return self._replace(forms=newer.forms | self.forms, parts=parts, optional=optional)

    @classmethod
    def learn(cls, dialogues: Iterable[tuple[Context, list[int]]]) -> Self:
        """From dialogues, each with the numbers of its replies."""
        uses: dict[str, Counter[str]] = defaultdict(Counter)
        ranks: list[int] = []
        layouts: Counter[frozenset[str]] = Counter()
        for table, replies in ((Table(each), replies) for each, replies in dialogues if each.facts):
            ranks += _offered_ranks(table, replies)
            layouts.update({frozenset(f.name for f in row) for rows in table.rows for row in rows})
            for key, form in set(_uses(table, replies)):
                uses[key][form] += 1
        chosen, parts = {}, []
        for key, counts in sorted(uses.items()):
            if counts[_PART] >= max(_LEAST_USES, _PART_SHARE * counts[_WHOLE]):
                parts.append(key)
            elif not counts.keys() & {_PART, _WHOLE} and max(counts.values()) >= _LEAST_USES:
                best = min(counts, key=lambda form: (-counts[form], len(form), form))
                chosen[key] = best if counts[best] >= counts[AS_GIVEN] + 2 else AS_GIVEN
        rows = int(np.percentile(ranks, 90)) + _SPARE_ROWS if len(ranks) >= 100 else _MOST_ROWS
        return cls(chosen, parts, min(_MOST_ROWS, rows), list(_optional(layouts)))


def _key(*parts: str) -> str:
    return f"{digest(*parts):08x}"


def _optional(layouts: Counter[frozenset[str]]) -> Iterator[list[str]]:
    """From each layout of a row, and its number of conversations."""
    uses: Counter[str] = Counter()
    beside: dict[str, frozenset[str]] = {}
    for names, count in layouts.items():
        uses.update(dict.fromkeys(names, count))
        beside |= {name: beside.get(name, names) & names for name in names if len(names) <= _WIDEST}
    for name in sorted(name for name in beside if uses[name] >= _LEAST_USES):
        fuller = (
            other for other in sorted(beside[name]) if uses[other] >= uses[name] + _LEAST_USES
        )
        other = min(fuller, key=uses.__getitem__, default=None)
        if other and uses[name] > _OFTEN * uses[other] and not has_identifier(f"{name} {other}"):
            yield [name, other]


def _offered_ranks(table: Table, replies: list[int]) -> Iterator[int]:
    """Of the rows of lists that a reply is the first to name."""
    for reply in replies:
        for number, rank in table.named[reply]:
            is_known = table.context.facts[number].position <= reply
            is_new = is_known and table.last_named((number, rank), reply) < 0
            if is_new and len(table.rows[number]) > _SPARE_ROWS:
                yield rank


def _uses(table: Table, replies: list[int]) -> Iterator[tuple[str, str]]:
    holding: dict[str, list[Field]] = defaultdict(list)
    for field in table.holders:
        words = phrase(split_lines(field.value))
        for word in words if len(words) > 1 and forms(field.value)[0] == "text" else ():
            holding[word].append(field)
    for reply in replies:
        tokens = split_lines(table.context.turns[reply])
        left = list(tokens)
        for start, end, found in longest(table.quotes[reply]):
            left[start:end] = ["."] * (end - start)
            opens = start == 0 or tokens[start - 1] in SENTENCE_ENDS or tokens[start - 1].isspace()
            for field in table.fields[found]:
                if table.arrives(field) <= reply and not has_identifier(field.name):
                    yield from _forms(field, join(tokens[start:end]), opens)
        for token in left:
            if (token[0].isupper() or token[0].isdigit()) and folded(token) not in COMMON:
                known = (f for f in holding.get(folded(token), ()) if table.arrives(f) <= reply)
                yield from ((_key(field.name), _PART) for field in known)


def _forms(field: Field, quote: str, opens_sentence: bool) -> Iterator[tuple[str, str]]:
    kind, known = forms(field.value)
    yield _key(field.name), _WHOLE
    for form, text in () if opens_sentence and kind == "text" else known.items():
        if text == quote:
            yield _key(field.name, kind), form
            if kind in ("date", "time"):
                yield kind, form
