"""A reply as sentences of words and values, each with the sources that could have given it."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from pcvae.grounding import english
from pcvae.grounding.evidence import SENTENCE_BREAK, Evidence
from pcvae.grounding.lookups import Cell, Lookup, is_identifier
from pcvae.grounding.tokens import Token, count_key, tokens
from pcvae.text.tokens import shape

BLANK = "_"  # stands for a value in a sentence's wording

# A source is a field's name, or one of these. No field's name has a colon.
SAID, COUNT, PART, OLD = ":said", ":count", "part:", "old:"


class Piece(NamedTuple):
    """A word, a value or a whole field."""

    text: str
    key: str  # the same however it is spelt
    is_value: bool  # by its look: a number, a code, an address or a name
    is_identifier: bool
    is_supported: bool
    sources: frozenset[str]
    rows: frozenset[tuple[int, int, int]]  # each table, lookup and row that has it as a whole field

    @property
    def keys(self) -> list[str]:
        return self.key.split(" ")

    @property
    def look(self) -> str:
        if "@" in self.text or "//" in self.text:
            return ":address"
        if any(map(str.isdigit, self.text)):
            return f":{shape(self.text)}"
        return ":capital" if self.text[0].isupper() else ":word"


Sentence = list[Piece]
Conversation = Sequence[Sentence]  # all that its replies say

_NONE: frozenset = frozenset()


@lru_cache(maxsize=2**16)
def digest(*parts: object) -> int:
    """What the checks store in place of a text."""
    return zlib.crc32(" ".join(map(str, parts)).encode(errors="replace"))


def sentences(reply: str, evidence: Evidence, names_have_capitals: bool = True) -> list[Sentence]:
    read = tokens(reply)
    values = (v for v in evidence.values(reply) if names_have_capitals or not v.tokens[0].is_word)
    within = {token.start: value for value in values for token in value.tokens}
    found: list[Sentence] = []
    at = 0
    while at < len(read):
        value, cells = within.get(read[at].start), _cells(read, at, evidence)
        size = 1
        while value and at + size < len(read) and read[at + size].end <= value.tokens[-1].end:
            size += 1
        size = max([size, *(len(cell.tokens) for _, cell in cells)])
        span, whole = read[at : at + size], [c for c in cells if len(c[1].tokens) == size]
        gap = reply[read[at - 1].end : span[0].start] if at else ""
        if not at or (SENTENCE_BREAK.search(gap) and read[at - 1].needs[0] not in english.TITLES):
            found.append([])
        text = reply[span[0].start : span[-1].end]
        is_supported = bool(whole) or (value.is_supported if value else evidence.gives(span[0]))
        is_plain = not (value or whole) and span[0].needs[0] in english.COMMON
        piece = Piece(
            text,
            " ".join([token.needs[0].replace(" ", "") for token in span]),
            value is not None or (bool(whole) and not text[0].islower()),
            bool(value or whole) and any(map(is_identifier, span)),
            is_supported,
            _sources(span, whole, evidence) if is_supported and not is_plain else _NONE,
            frozenset((evidence.tables[n], n, cell.row) for n, cell in whole) if whole else _NONE,
        )
        found[-1].append(piece)
        at += size
    return found


def _cells(read: Sequence[Token], at: int, evidence: Evidence) -> list[tuple[int, Cell]]:
    """The fields whose whole value begins here, each with the number of its lookup."""
    first, found = read[at], []
    for number, lookup in enumerate(evidence.sound):
        for cell in (cell for key in first.needs for cell in lookup.starting.get(key, ())):
            said = read[at : at + len(cell.tokens)]
            if len(cell.tokens) == 1:
                is_same = first.needs[0] not in english.COMMON and not _is_part(first, cell)
            else:
                pairs = zip(said, cell.tokens, strict=False)
                is_same = len(said) == len(cell.tokens) and all(
                    not set(ours.needs).isdisjoint(theirs.gives) for ours, theirs in pairs
                )
            if is_same:
                found.append((number, cell))
    return found


def _is_part(token: Token, cell: Cell) -> bool:
    """A date gives its month and its year, and a link its words, but they are not all of it."""
    (theirs,) = cell.tokens
    if theirs.kind in ("link", "email"):
        return token.needs != theirs.needs
    is_day = not (token.is_word or token.kind == "number") or token.needs[0] in english.WEEKDAYS
    return theirs.kind in ("date", "numeric_date") and not is_day


def _sources(
    span: Sequence[Token], whole: list[tuple[int, Cell]], evidence: Evidence
) -> frozenset[str]:
    lookups = evidence.sound
    found = {_age(lookups[n], cell.field, evidence) + cell.field for n, cell in whole}
    for lookup in () if whole else lookups:
        each = ({f for key in t.needs for f in lookup.holding.get(key, ())} for t in span)
        found.update(PART + field for field in set.intersection(*each))
    if all(map(evidence.was_said, span)):
        found.add(SAID)
    if any(count_key(count) in span[0].needs for lookup in lookups for count in lookup.counts):
        found.add(COUNT)
    return frozenset(found)


def _age(lookup: Lookup, field: str, evidence: Evidence) -> str:
    """Facts of the whole conversation last until a lookup has their field."""
    later = [each for each in evidence.lookups if each.position > lookup.position]
    if lookup.position == 0:
        return OLD if any(field in each.states for each in later) else ""
    return OLD if later else ""


def quoted_rows(reply: Sequence[Sentence]) -> dict[int, set[int]]:
    """Of each lookup, the rows that have all that the reply quotes of it, or else any of it."""
    found: dict[int, list[set[int]]] = defaultdict(list)
    for _, number, rows in quotes(reply):
        found[number].append(rows)
    return {n: set.intersection(*each) or set.union(*each) for n, each in found.items()}


def quotes(reply: Sequence[Sentence]) -> Iterator[tuple[Piece, int, set[int]]]:
    """Each value that is a whole field, with its lookup and the rows that have it."""
    for piece in (piece for sentence in reply for piece in sentence):
        rows = defaultdict(set)
        for _, number, row in piece.rows if piece.is_value and COUNT not in piece.sources else ():
            rows[number].add(row)
        yield from ((piece, *each) for each in rows.items())


def mixes_rows(reply: Sequence[Sentence]) -> bool:
    """Whether it describes one thing with the fields of several rows. A list may have several."""
    quoted = [
        piece
        for sentence in reply
        for piece in sentence
        if piece.rows and piece.is_value and COUNT not in piece.sources
        if piece.is_identifier or SAID not in piece.sources
    ]
    for table in {row[0] for piece in quoted for row in piece.rows}:
        own = {p.key: p for p in quoted if all(row[0] == table for row in p.rows)}.values()
        fields = [source for piece in own for source in piece.sources - {SAID}]
        is_list = len(set(fields)) < len(fields)
        if own and not is_list and not frozenset.intersection(*(piece.rows for piece in own)):
            return True
    return False
