"""Turns and fields word by word, for a model without `whole_values`."""

import re
from collections import Counter
from collections.abc import Sequence

from data_prep.context import Field
from data_prep.text import remembered
from pcvae.grounding.forms import SPOKEN, forms
from pcvae.grounding.rows import Row, Table
from pcvae.settings.fields import Settings
from pcvae.text.tokens import folded, splitter

_PLAIN = re.compile(r"[\d-]{10}|\d+:\d\d(:00)?")  # a date or a time, and no more


class WordReader:
    def __init__(self, table: Table, settings: Settings) -> None:
        self.turns, self.split = table.context.turns, splitter(settings.whole_turns)
        self._rows: dict[str, set[Row]] = {}  # by a value that tells each from its neighbours
        for number, rows in enumerate(each[: settings.fact_tokens] for each in table.rows):
            counts = Counter(value for row in rows for value in {field.value for field in row})
            for rank, row in enumerate(rows):
                for _, value in row:
                    if counts[value] == 1 and 3 < len(value) < 100:
                        mark = _searchable(spellings(value, False)[-1])
                        self._rows.setdefault(mark, set()).add((number, rank))
        self._keeps_lines = settings.whole_turns

    def turn(self, turn: int) -> tuple[str, ...]:
        return self.split(self.turns[turn])

    def field(self, field: Field) -> list[tuple[str, ...]]:
        return spellings(field.value, self._keeps_lines)

    def named(self, turn: int, tokens: Sequence[str]) -> frozenset[Row]:
        text = _searchable(tokens)
        return frozenset(row for mark, rows in self._rows.items() if mark in text for row in rows)


@remembered
def spellings(value: str, keeps_lines: bool) -> list[tuple[str, ...]]:
    """A machine's time or date also as English says it. The model learns which to copy."""
    spoken = forms(value)[1].get(SPOKEN) if _PLAIN.fullmatch(value) else None
    return [splitter(keeps_lines)(text) for text in (value, spoken) if text is not None]


def _searchable(tokens: Sequence[str]) -> str:
    return f" {' '.join(map(folded, tokens))} "
