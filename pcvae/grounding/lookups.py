"""One set of facts as the checks read it: its rows, whether it failed, and each field's state."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from data_prep.context import Facts, Field, field_words
from pcvae.grounding import english
from pcvae.grounding.tokens import Token, tokens

_FAILED_TEXT = re.compile(r"\W*(?:\w*(?:error|exception)\b|traceback|time[d ]*out)", re.IGNORECASE)
_NEGATIVE = re.compile(r"\W?[-−(]\W?\d")
_DENIAL = re.compile(r"Not? [a-z]")  # "No insurer" is no name
_LONGEST_STATE = 200  # characters
_NAMING_TURNS = 16
_KINDS = {
    **dict.fromkeys(["number", "price", "spelt", "ordinal"], "number"),
    **dict.fromkeys(["date", "numeric_date"], "date"),
    **dict.fromkeys(["code", "phone"], "code"),
}


class Cell(NamedTuple):
    field: str
    row: int
    tokens: tuple[Token, ...]


class State(NamedTuple):
    """What a sentence may depend on."""

    kind: str  # such as "number", "zero", "date" or "name"
    value: str  # without case; in prose, without its numbers
    may_be_name: bool = False  # though it has a number, as "Aspirin 100 mg" has


class Lookup:
    def __init__(self, facts: Facts) -> None:
        self.position, self.error = facts.position, failure(facts)
        self.counts = set(_list_lengths(facts.value))
        rows = ([field for field in dict.fromkeys(row) if _is_set(field)] for row in facts.rows())
        self.rows = list(filter(None, rows))
        self.is_list = len(self.rows) > 1  # even when it has been narrowed

    def narrowed(self, identifiers: Iterable[set[str]]) -> "Lookup":
        """Only the rows that the customer has named, such as by an order's code."""
        for named in identifiers:
            cells = (cell for key in named for cell in self.starting.get(key, ()))
            if rows := {cell.row for cell in cells if len(cell.tokens) == 1}:
                return self.only(rows)
        return self

    def spoken_of(self, turn: str) -> "Lookup":
        """The rows of which the turn has a whole value that the other rows lack."""
        return self.only({row for rows in self._said(turn) if len(rows) == 1 for row in rows})

    def named_by(self, turns: Sequence[str]) -> set[int]:
        """The rows of which the latest turn to have any has a whole value."""
        for said in filter(None, map(self._said, turns[: -_NAMING_TURNS - 1 : -1])):
            return set().union(*[rows for rows in said if len(rows) < len(self.rows)] or said)
        return set()

    def _said(self, turn: str) -> list[set[int]]:
        """The rows that hold each value in it. "Teddy Bear" does not say "Bear"."""
        said = [token.needs[0] for token in tokens(turn)] if self.is_list else []
        found, reached = {}, 0
        for at, first in enumerate(said):
            for keys, rows in self._values.get(first, ()) if at >= reached else ():
                if keys == tuple(said[at : at + len(keys)]):
                    found[keys], reached = rows, at + len(keys)
                    break
        return list(found.values())

    @cached_property
    def _values(self) -> dict[str, list[tuple[tuple[str, ...], set[int]]]]:
        """With their rows, by their first token, and the longest first."""
        rows: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for first, cells in self.starting.items():
            for cell in (cell for cell in cells if cell.tokens[0].needs[0] == first):
                rows[tuple(token.needs[0] for token in cell.tokens)].add(cell.row)
        found = defaultdict(list)
        for keys in sorted(rows, key=len, reverse=True):
            if len(" ".join(keys)) > 1:
                found[keys[0]].append((keys, rows[keys]))
        return found

    def only(self, rows: set[int]) -> "Lookup":
        """All of them, if none is given."""
        if len(rows) in (0, len(self.rows)):
            return self
        narrow = copy.copy(self)
        narrow.rows = [self.rows[row] for row in sorted(rows)]
        for name in ("starting", "holding", "states", "_values"):
            vars(narrow).pop(name, None)
        return narrow

    def is_like(self, other: "Lookup") -> bool:
        """Whether both came at once, and have most of their fields in common."""
        if self.position != other.position:
            return False
        ours, theirs = self.states.keys() - {""}, other.states.keys() - {""}
        return 2 * len(ours & theirs) > len(ours | theirs)

    @cached_property
    def starting(self) -> dict[str, list[Cell]]:
        """The cells by the keys of their first token."""
        found: dict[str, list[Cell]] = {}
        for number, row in enumerate(self.rows):
            for name, value in row:
                if (read := tokens(value)) and value.lower() not in ("true", "false"):
                    for key in set(read[0].gives):
                        found.setdefault(key, []).append(Cell(name, number, read))
        return found

    @cached_property
    def holding(self) -> dict[str, set[str]]:
        """The fields by the keys of any of their tokens."""
        found: dict[str, set[str]] = {}
        for name, value in {field for row in self.rows for field in row}:
            for key in {key for token in tokens(value) for key in token.gives}:
                found.setdefault(key, set()).add(name)
        return found

    @cached_property
    def states(self) -> dict[str, set[State]]:
        found: dict[str, set[State]] = {}
        for name, value in {field for row in self.rows for field in row}:
            found.setdefault(name, set()).add(_state(value[:_LONGEST_STATE].strip()))
        return found


def is_identifier(token: Token) -> bool:
    """Whether it could single out one customer or one order."""
    if token.kind in ("number", "code", "price"):
        return len(token.needs[0]) >= 4
    return token.kind in ("link", "email", "phone")


def has_identifier(text: str) -> bool:
    return any(map(is_identifier, tokens(text)))


def _is_set(field: Field) -> bool:
    return field.value.strip().lower() not in ("", *english.BLANKS)


def failure(facts: Facts) -> str | None:
    """The field that reports a failure."""
    if isinstance(facts.value, str):
        return "error" if _FAILED_TEXT.match(facts.value) else None
    for row in facts.value[:1] if isinstance(facts.value, list) else [facts.value]:
        for name, value in row.items():
            is_set = value and str(value).lower() not in ("0", "false", "no", *english.BLANKS)
            if is_set and field_words(name) in english.ERROR_FIELDS:
                return field_words(name)
    return None


@lru_cache(maxsize=2**14)
def _state(value: str) -> State:
    if flag := english.FLAGS.get(value.lower()):
        return State("yes or no", flag)
    read = tokens(value)
    keys = [token.needs[0] if token.is_word or len(read) == 1 else "_" for token in read]
    kind = _kind(value, read)
    may_be_name = kind in ("text", "number", "code") and len(read) > 1 and value[0].isupper()
    return State(kind, " ".join(keys), may_be_name and not _DENIAL.match(value))


def _kind(value: str, read: tuple[Token, ...]) -> str:
    values = [token for token in read if not token.is_word and token.kind != "spelt"]
    if not values:
        if read and read[0].needs[0] in (*english.WEEKDAYS, "today", "tomorrow"):
            return "date"
        return "words" if value[:1].islower() or _DENIAL.match(value) else "name"
    if len(read) - len(values) > 1:
        return "text"
    kind = _KINDS.get(values[0].kind, values[0].kind)
    if kind == "number" and _NEGATIVE.match(value):
        return "negative"
    return "zero" if kind == "number" and values[0].needs[0] == "0" else kind


def _list_lengths(value: object) -> Iterator[int]:
    if isinstance(value, list):
        yield len(value)
    elif isinstance(value, dict):
        for item in value.values():
            yield from _list_lengths(item)
