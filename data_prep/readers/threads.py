"""A conversation's messages to dialogues: in order, along their reply pointers, cut at pauses."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from dateutil import parser

from data_prep.dialogue import Broken, Dialogue, Message, Place, gather
from data_prep.files import SourceFile
from data_prep.limits import check_dialogue_size

_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,' \u00a0\u202f]\d{3})+")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d\d")
# All that Excel saves of a time with fractions of a second is its minutes and seconds.
_WITHOUT_HOURS = re.compile(r"\d\d:\d\d[.,]\d")
_ANY_DAY = datetime(2000, 1, 1)
_DATED = re.compile(r"\d{9,}|\d{1,4}[/.-]\d\d?[/.-]\d\d|[A-Za-z]{3}.*\b\d{4}\b")
_MOMENT = re.compile(r"\s*\d{1,4}[/.-]\d\d?[/.-]\d{2,4},?[ T]\d\d?:\d\d")
_NOT_SENT = re.compile("edit|updat|modif|delet|due|clos|solv|read|seen|expir|last", re.IGNORECASE)
# A conversation with more messages than this is a chat to cut at pauses, even if it has an id.
LONG_CHAT = 200

Rank = tuple[float, float]  # if the day comes first, and if the month does

# A branch repeats this many of the messages before it, so that a tree's size stays linear.
_BRANCH_CONTEXT = 30
# A chat is put in order this many messages at a time, or as many more as reach a pause.
_BATCH = 10_000


class Entry(NamedTuple):
    """A message, and where it stands in its conversation."""

    message: Message
    rank: Rank | None = None
    id: str = ""
    parent: str = ""


class Shape(NamedTuple):
    """How a conversation is put together."""

    gap: float = 0  # the seconds of silence that end a dialogue; 0 if none do
    is_tree: bool = False  # a message with no parent opens a dialogue
    id: str = ""  # the conversation's


def has_date(value: object) -> bool:
    """False of a duration or a time of day, which cannot be trusted to order a list."""
    return bool(_DATED.search(str(value)[:100]))


def time_fields(record: Mapping[str, object]) -> list[str]:
    """The fields, whatever their names, that may hold the time when a message was sent."""
    return [
        name
        for name, value in record.items()
        if _MOMENT.match(str(value)[:40]) and not _NOT_SENT.search(name)
    ]


class Timeline:
    """One file's messages in time. 01/02/2024 has two meanings, so each time gets two ranks."""

    def __init__(self, file: SourceFile, time_format: str | None) -> None:
        self._file, self._time_format = file, time_format
        self._readings = {0, 1}  # those that no date in the file has ruled out
        self._trend = 0  # the conversations so far that were oldest first, less those newest first

    def rank(self, value: object) -> Rank | None:
        if isinstance(value, datetime):
            return _seconds(value), _seconds(value)
        if not (text := "" if value is None else str(value).strip()):
            return None
        try:
            return self._parse(text)
        except (ValueError, OverflowError, re.error):
            raise Broken(
                f"{text[:40]!r} in the order column is not a number or a time that can be read "
                "(give --time-format, or --order-column none to keep the order of the rows)"
            ) from None

    def in_order(self, entries: list[Entry], note: str, is_listed: bool = False) -> list[Entry]:
        """A conversation's messages, earliest first. The report gets `note` if any has moved.

        Ties keep their order, or reverse it where the newest come first. `is_listed` trusts the
        given order wherever the ranks leave a doubt.
        """
        known = {position: entry.rank for position, entry in enumerate(entries) if entry.rank}
        if len(set(known.values())) > 1:
            is_falling = self.is_falling(list(known.values()))
            self._trend += -1 if is_falling else 1
        else:
            is_falling = self._trend < 0 and len(known) == len(entries)
        orders = [
            sorted(reversed(known) if is_falling else known, key=lambda n: known[n][reading])
            for reading in self._readings or {0, 1}
        ]
        first = list(known) if is_listed and list(known) in orders else orders[0]
        if first == list(known) and (is_listed or orders[-1] == first):
            return entries
        if orders[-1] != first:
            raise Broken(
                "the order of this conversation depends on whether its dates put the day or the "
                "month first (say which, as in --time-format '%d/%m/%Y %H:%M')"
            )
        if len(known) < len(entries) and not is_listed:
            raise Broken("this conversation's rows are out of order, and some have no order value")
        self._file.note(note)
        return [entry for entry in entries if not entry.rank] + [entries[n] for n in first]

    def batches(self, entries: Iterable[Entry], gap: float, place: Place) -> Iterator[list[Entry]]:
        """All the entries at once, unless they are very many, in order, and have pauses."""
        batch: list[Entry] = []
        characters, last, directions = 0, None, set()
        for entry in entries:
            if gap and last and entry.rank:
                directions.add(self._direction(last, entry.rank))
                is_in_order = not {1, -1} <= directions
                has_paused = abs(self._pause(last, entry.rank)) > gap
                if len(batch) >= _BATCH and is_in_order and has_paused:
                    yield batch
                    batch, characters = [], 0
            batch.append(entry)
            characters, last = characters + len(entry.message.text), entry.rank or last
            check_dialogue_size(len(batch), characters, place)
        yield batch

    def dialogues(self, entries: list[Entry], shape: Shape, place: Place) -> Iterator[Dialogue]:
        """From entries that are in order. Each message is learnt in only one dialogue."""
        is_event = shape.id and all(entry.message.left_out == "notice" for entry in entries)
        if is_event and any(entry.message.text.endswith("?") for entry in entries):  # a category
            entries = [e._replace(message=e.message._replace(left_out=None)) for e in entries]
        parents = self._parents(entries, shape)
        children: dict[int | None, list[int]] = defaultdict(list)
        for position, parent in enumerate(parents):
            children[parent].append(position)
        found, reached = [], 0
        for root in children[None]:
            group, starts = "", [root]
            for start in starts:
                path = [start]
                while following := children.get(path[-1]):
                    path.append(following[0])
                    starts += following[1:]
                reached += len(path)
                messages = _without_retries([entries[position].message for position in path])
                group = group or _group(messages, entries[root].rank, shape, len(starts) > 1)
                messages = [*_above(start, parents, entries), *messages]
                found.append(gather(messages, place, self._file.split)._replace(opening=group))
        if reached < len(entries):
            raise Broken("its reply pointers go round in a circle")
        yield from found

    def _parents(self, entries: list[Entry], shape: Shape) -> list[int | None]:
        ids = {entry.id: position for position, entry in enumerate(entries) if entry.id}
        quoted = {ids.get(entry.parent) for entry in entries}
        parents: list[int | None] = []
        last, was_question = None, False
        for position, entry in enumerate(entries):
            is_reply = ids.get(entry.parent, position) != position
            # Two messages in a row that each get their own answer do not answer each other.
            is_question = position in quoted and not is_reply
            has_paused = last and entry.rank and 0 < shape.gap < self._pause(last, entry.rank)
            opens = shape.is_tree or has_paused or (is_question and was_question) or not position
            parents.append(ids[entry.parent] if is_reply else None if opens else position - 1)
            last = entry.rank or last
            was_question = was_question if entry.message.left_out else is_question
        return parents

    def _direction(self, first: Rank, second: Rank) -> int:
        """1 if time goes on from the first to the second, -1 if back, and 0 if it is not clear."""
        signs = {(second[n] > first[n]) - (second[n] < first[n]) for n in self._readings or {0, 1}}
        return signs.pop() if len(signs) == 1 else 0

    def is_falling(self, ranks: Sequence[Rank]) -> bool:
        directions = {self._direction(*pair) for pair in pairwise(ranks)}
        return -1 in directions and 1 not in directions

    def _pause(self, first: Rank, second: Rank) -> float:
        """The seconds from one time to another: the fewer, if dates have two readings."""
        seconds = min((second[n] - first[n] for n in self._readings or {0, 1}), key=abs)
        # Unix time may be counted in thousandths of a second, or finer.
        return seconds / next((1000**n for n in (3, 2, 1) if first[0] > 10**8 * 1000**n), 1)

    def _parse(self, text: str) -> Rank:
        if self._time_format:
            seconds = _seconds(datetime.strptime(text, self._time_format))
            return seconds, seconds
        if _WITHOUT_HOURS.fullmatch(text):
            raise ValueError(text)
        with suppress(ValueError):
            digits = re.sub(r"\D", "", text) if _THOUSANDS.fullmatch(text) else text
            if math.isfinite(number := float(digits.replace(",", "."))):
                return number, number
        with suppress(ValueError):
            seconds = _seconds(datetime.fromisoformat(text))
            return seconds, seconds
        if len(text) > 100:
            raise ValueError(text)
        if date := _DAY_AND_MONTH.search(text):
            self._readings -= {0} if int(date[3]) > 12 else {1} if int(date[1]) > 12 else set()
        return _loose(text, day_first=bool(date)), _loose(text, day_first=False)


def _loose(text: str, day_first: bool) -> float:
    return _seconds(
        parser.parse(text, default=_ANY_DAY, dayfirst=day_first, tzinfos=lambda _, at: at or 0)
    )


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _above(start: int, parents: list[int | None], entries: list[Entry]) -> list[Message]:
    messages: list[Message] = []
    position = parents[start]
    while position is not None and len(messages) < _BRANCH_CONTEXT:
        if not (message := entries[position].message).left_out:
            messages.append(message._replace(context_only="in_another_branch", reasoning=0))
        position = parents[position]
    return messages[::-1]


def _without_retries(messages: list[Message]) -> list[Message]:
    """A rejected reply stays, as context, only if the other side answered it."""
    spoken = [n for n, message in enumerate(messages) if message.text and not message.left_out]
    for this, following in pairwise([*spoken, *spoken[-1:]]):
        message = messages[this]
        is_unanswered = message.speaker == messages[following].speaker
        if message.context_only == "rejected_reply" and is_unanswered:
            messages[this] = message._replace(left_out="rejected_reply")
    return messages


def _group(messages: list[Message], rank: Rank | None, shape: Shape, has_branches: bool) -> str:
    """What stays the same when the dialogue grows; nothing if it may be shared with many."""
    if not (shape.id or shape.is_tree or has_branches or (shape.gap and rank)):
        return ""
    first = next((each.text for each in messages if each.text and not each.left_out), "")
    return f"{shape.id} {rank[0] if shape.gap and rank else ''} {first}"
