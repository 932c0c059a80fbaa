"""What a reply is written from, in training and in use alike: turns and facts."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from data_prep.text import remembered

FactsValue = str | dict[str, Any] | list[dict[str, Any]]  # a text, an object, or rows

_LONGEST_NAME = 200  # characters; each value of a list repeats its name
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class SystemText(str):
    """What a system message said, which is more often an instruction than a fact."""


class Field(NamedTuple):
    name: str  # as lower-case words; empty for facts given as a text
    value: str


class Facts(NamedTuple):
    position: int  # the number of turns before them: they hold from there on
    value: FactsValue

    def rows(self) -> list[list[Field]]:
        """A text or an object is one row. A list of objects inside an object is more rows."""
        if isinstance(self.value, str):
            return [[Field("", self.value)]]
        rows: list[list[Field]] = []
        for item in self.value if isinstance(self.value, list) else [self.value]:
            inner: list[list[Field]] = []
            rows += filter(None, [list(_fields("", item, inner)), *inner])
        return rows

    def items(self) -> list[int]:
        """For each row, the item of the list that it comes from."""
        items = self.value if isinstance(self.value, list) else [self.value]
        return [number for number, item in enumerate(items) for _ in Facts(0, item).rows()]


class Context(NamedTuple):
    turns: tuple[str, ...]  # oldest first
    speakers: tuple[str | None, ...] = ()  # one for each turn, where they are known
    facts: tuple[Facts, ...] = ()  # in order of position


@remembered
def field_words(name: str) -> str:
    """`restaurant_name` and `restaurantName` both read "restaurant name"."""
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split())


def _fields(name: str, value: Any, rows: list[list[Field]]) -> Iterator[Field]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(f"{name} {field_words(key)}"[-_LONGEST_NAME:].strip(), item, rows)
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, dict):
                yield from _fields(name, item, rows)
            elif row := list(_fields(name, item, rows)):
                rows.append(row)
    elif value is not None and value != "":
        yield Field(name, value if isinstance(value, str) else json.dumps(value))
