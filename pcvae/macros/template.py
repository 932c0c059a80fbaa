"""A macro's text: fixed words, and slots that the facts fill."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import regex

from data_prep.context import field_words
from data_prep.text import remembered
from pcvae.grounding.forms import AS_GIVEN, forms

Row = Mapping[str, Sequence[str]]  # each field's values, by its words

FROM_MESSAGE, ROW_COUNT = "from message", "row count"  # slots that name no field
MOST_SLOTS, MOST_FROM_MESSAGE = 40, 3

_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_SLOT = re.compile(r"([^:\[\]]+)(?:\[([1-9]\d?)\])?\s*(?::(.+))?")
_KEPT = regex.compile(r"[\p{L}\p{N}\p{Sc}%]")
_WITHIN_A_WORD = regex.compile(r"(?<=[\p{LC}\d])[\p{LC}\d]")
SENTENCE_GAP = re.compile(r"(?<=[.?!。？！])\s+|\s*\n\s*")
_MOST_SENTENCES = 24
_LONGEST_QUOTE = 80  # characters of a value from the message


@remembered
def squeezed(text: str) -> str:
    """What two typings of a text share: no case, spaces or punctuation."""
    return "".join(letter.lower()[0] for letter in _KEPT.findall(text))


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def sentence_runs(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each run of whole sentences."""
    gaps = [gap.span() for gap in SENTENCE_GAP.finditer(text)][:_MOST_SENTENCES]
    return (
        (start, end) for (_, start), (end, _) in combinations([(0, 0), *gaps, (len(text), 0)], 2)
    )


class Slot(NamedTuple):
    field: str
    place: int = 0  # in a field that is a list, from 1; 0 for all of it
    form: str = AS_GIVEN

    def values(self, row: Row) -> Sequence[str]:
        found = row.get(self.field, ())
        place = self.place or int(self.field == FROM_MESSAGE)
        return found[place - 1 : place] if place else found

    def filled(self, row: Row) -> str:
        return ", ".join(forms(value)[1].get(self.form, value) for value in self.values(row))

    def written(self, spellings: Mapping[str, str]) -> str:
        name = spellings.get(self.field) or self.field.replace(" ", "_")
        place, form = f"[{self.place}]" * bool(self.place), f":{self.form}"
        return f"{{{name}{place}{form * (self.form != AS_GIVEN)}}}"


@dataclass(frozen=True)
class Template:
    literals: tuple[str, ...]  # one before each slot, and one after the last
    slots: tuple[Slot, ...]

    @staticmethod
    @lru_cache(maxsize=2**14)
    def of(text: str) -> "Template":
        """Raises ValueError, with the cause."""
        literals, slots, at = [""], [], 0
        for part in _PART.finditer(text):
            literals[-1] += text[at : part.start()]
            at = part.end()
            if part[0] in ("{{", "}}"):
                literals[-1] += part[0][0]
            elif (slot := _SLOT.fullmatch(part[1] or "")) and (field := field_words(slot[1])):
                slots.append(Slot(field, int(slot[2] or 0), (slot[3] or AS_GIVEN).strip()))
                literals.append("")
            else:
                raise ValueError(f"{part[0]!r} is no slot. Write {{Field}}, or {{{{ for a brace.")
        literals[-1] += text[at:]
        if len(slots) > MOST_SLOTS:
            raise ValueError(f"A text has at most {MOST_SLOTS} slots.")
        if sum(slot.field == FROM_MESSAGE for slot in slots) > MOST_FROM_MESSAGE:
            raise ValueError(f"A text has at most {MOST_FROM_MESSAGE} values from the message.")
        return Template(tuple(literals), tuple(slots))

    @cached_property
    def fixed(self) -> tuple[str, ...]:
        return tuple(map(squeezed, self.literals))

    @cached_property
    def key(self) -> str:
        """The same for two typings of one macro."""
        return self.with_slots(
            [f"{{{slot.field}{slot.place or ''}}}" for slot in self.slots], self.fixed
        )

    def with_slots(self, texts: Sequence[str], literals: Sequence[str] = ()) -> str:
        pairs = zip(literals or self.literals, [*texts, ""], strict=True)
        return "".join(literal + text for literal, text in pairs)

    def written(self, spellings: Mapping[str, str]) -> str:
        slots = [slot.written(spellings) for slot in self.slots]
        return self.with_slots(slots, list(map(escaped, self.literals)))

    def filled(self, row: Row) -> str | None:
        """None if a field is missing, or a list is longer than the one that the text spells out."""
        values, places = [slot.filled(row) for slot in self.slots], {s[:2] for s in self.slots}
        lists = (name for name, place in places if place == 2 and (name, 1) in places)
        is_cut = any((name, len(row.get(name, ()))) not in places for name in lists)
        if is_cut or not all(values):
            return None
        after = (  # one full stop is enough
            literal.removeprefix(".") if value[-1] in ".?!" else literal
            for value, literal in zip(values, self.literals[1:], strict=True)
        )
        return self.with_slots(values, [self.literals[0], *after])

    def may_match(self, said: str) -> bool:
        """Whether a squeezed text has its fixed words."""
        at = 0
        for part in self.fixed:
            if (at := said.find(part, at)) < 0:
                return False
            at += len(part)
        return said.startswith(self.fixed[0]) and said.endswith(self.fixed[-1])

    def matched(self, text: str, row: Row) -> Row | None:
        """If the text is this one filled from the row, in any form: the row, and what the text has
        from the message."""
        said, patterns = squeezed(text), []
        for slot in self.slots:
            if slot.field == FROM_MESSAGE:
                patterns.append(f"(.{{1,{_LONGEST_QUOTE}}}?)")
                continue
            known = {*(form for v in slot.values(row)[:1] for form in forms(v)[1].values())}
            ways = {*known, slot.filled(row)} if len(slot.values(row)) < 2 else {slot.filled(row)}
            if not (present := sorted({w for w in map(squeezed, ways) if w and w in said})):
                return None
            patterns.append(f"(?:{'|'.join(map(re.escape, present))})")
        found = re.fullmatch(self.with_slots(patterns, list(map(re.escape, self.fixed))), said)
        if found is None or not found.groups():
            return found and row
        places = [letter.start() for letter in _KEPT.finditer(text)]
        slots, quoted = (slot for slot in self.slots if slot.field == FROM_MESSAGE), {}
        for number, slot in enumerate(slots, 1):
            start, end = places[found.start(number)], places[found.end(number) - 1] + 1
            if any(_WITHIN_A_WORD.match(text, at) for at in (start, end)):
                return None
            quoted[slot.place or 1] = text[start:end]
        return {**row, FROM_MESSAGE: [quoted.get(n + 1, "") for n in range(max(quoted))]}
