"""A reply with its values taken out, and the slots that could have given each."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import regex

from pcvae.grounding.evidence import Evidence
from pcvae.grounding.forms import AS_GIVEN, forms
from pcvae.grounding.own_words import OwnWords
from pcvae.grounding.pieces import COUNT, SAID, Piece, Sentence, mixes_rows
from pcvae.macros.hand import as_row
from pcvae.macros.template import FROM_MESSAGE, ROW_COUNT, Row, Slot

_SIGNS = "$€£¥₹#% "
_FULL_STOP = regex.compile(r"\.(?:\s+\p{Lu}|\s*$)")
_CLOSING = 8  # characters
_SECOND_BEST = 0.8  # a field says more than "from the message", even if it fits less often


class Blank(NamedTuple):
    text: str
    slots: frozenset[Slot]
    is_ours: bool  # whether it may also stand as words

    @property
    def has_field(self) -> bool:
        return any(slot.field != FROM_MESSAGE for slot in self.slots)


class Slotted(NamedTuple):
    literals: tuple[str, ...]  # empty if it has a value that no slot gives, or someone's detail
    blanks: tuple[Blank, ...]
    row: Row  # the facts in hand


def slotted(text: str, read: list[Sentence], evidence: Evidence, own: OwnWords) -> Slotted:
    row, literals = _row(read, evidence), []
    blanks: list[Blank] = []
    quoted: list[str] = []
    start = end = 0
    for sentence in read:
        details = own.details(sentence)
        for at, piece in enumerate(sentence):
            end = text.index(piece.text, end) + len(piece.text)
            is_ours = not piece.is_value and at not in details and all(map(own.has, piece.keys))
            is_constant = piece.is_value and own.is_constant(sentence, at)
            if is_constant and not (piece.rows and piece.text[0].isalpha()):
                continue
            value, slots = _slots(piece, text[end : end + _CLOSING], row)
            if not slots and (is_ours or is_constant):
                continue
            is_said = SAID in piece.sources and not is_ours
            if not (slots or is_said):
                return Slotted((), (), row)
            first = text.index(value, end - len(piece.text))
            goes_on = blanks and not blanks[-1].has_field and text[start:first] in (" ", ", ")
            if goes_on and not slots:  # as an address does
                value = (earlier := blanks.pop().text) + text[start:first] + value
                first, quoted = start - len(earlier), [each for each in quoted if each != earlier]
            else:
                literals.append(text[start:first])
            if is_said:
                quoted += [value] * (value not in quoted)
                slots.add(Slot(FROM_MESSAGE, (quoted.index(value) + 1) * (value != quoted[0])))
            blanks.append(Blank(value, frozenset(slots), is_ours))
            start = first + len(value)
            start -= bool(_FULL_STOP.match(text, start - 1))  # another value may lack it
    if evidence.has_rows and mixes_rows(read):
        return Slotted((), (), row)
    return Slotted((*literals, text[start:]), tuple(blanks), row)


def best_slot(blanks: Iterable[Blank], lists: Container[str] = ()) -> Slot:
    counts = Counter(slot for blank in blanks for slot in blank.slots)

    def merit(slot: Slot) -> tuple[float, bool, bool, int]:
        count = counts[slot] * (_SECOND_BEST if slot.field == FROM_MESSAGE else 1)
        is_apt = bool(slot.place) == (slot.field in lists)
        return count, slot.form == AS_GIVEN, is_apt, -len(slot.form)

    return max(sorted(counts), key=merit)


def _row(read: list[Sentence], evidence: Evidence) -> Row:
    """Of each current lookup, and of any that the reply quotes, the row that it quotes most."""
    quoted = Counter((n, row) for each in read for piece in each for _, n, row in piece.rows)
    found: dict[str, list[str]] = {}
    for lookup in evidence.lookups:
        number = evidence.sound.index(lookup) if lookup in evidence.sound else -1
        ranks = sorted((-count, rank) for (n, rank), count in quoted.items() if n == number)
        is_current = lookup.position in (0, evidence.lookups[-1].position)
        if lookup.rows and (is_current or ranks):
            first = as_row(lookup.rows[0]) if ranks and ranks[0][1] else {}
            own = as_row(lookup.rows[ranks[0][1] if ranks else 0])
            found |= own if first.keys() & own.keys() else first | own
    return found


def _slots(piece: Piece, after: str, row: Row) -> tuple[str, set[Slot]]:
    """The text that slots give. It may take in the marks after a piece, or leave out a $."""
    count = {Slot(ROW_COUNT)} if COUNT in piece.sources and piece.text.isdigit() else set()
    marks = "".join(takewhile(lambda mark: not mark.isalnum(), after)).rstrip()
    longer = (piece.text + marks[:size] for size in range(len(marks), -1, -1))
    for text in dict.fromkeys([*longer, piece.text.strip(_SIGNS)]) if piece.rows else ():
        if slots := set(_giving(text, piece, row)):
            return text, slots | count
    return piece.text, count


def _giving(text: str, piece: Piece, row: Row) -> Iterator[Slot]:
    for field in {source.rpartition(":")[2] for source in piece.sources} & row.keys():
        for place, value in enumerate(row[field], 1):
            for form in (form for form, written in forms(value)[1].items() if written == text):
                yield Slot(field, place, form)
                yield from [Slot(field, 0, form)] * (len(row[field]) == 1)
