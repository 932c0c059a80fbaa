"""Numbers and times that put a conversation's messages in order."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise

from dateutil import parser

from data_prep.dialogue import Broken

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


class Ordering:
    """Reads one file's order column. 01/02/2024 has two meanings, so each value gets two ranks."""

    def __init__(self, time_format: str | None) -> None:
        self._time_format = time_format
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

    def order(self, ranks: Sequence[Rank | None], is_listed: bool = False) -> list[int]:
        """The positions of a conversation's messages, earliest first.

        Ties keep their order, or reverse it where the newest come first. `is_listed` trusts the
        given order wherever the ranks leave a doubt.
        """
        known = {position: rank for position, rank in enumerate(ranks) if rank}
        positions = list(range(len(ranks)))
        if len(set(known.values())) > 1:
            is_falling = self.is_falling(list(known.values()))
            self._trend += -1 if is_falling else 1
        else:
            is_falling = self._trend < 0 and len(known) == len(ranks)
        orders = [
            sorted(reversed(known) if is_falling else known, key=lambda n: known[n][reading])
            for reading in self._readings or {0, 1}
        ]
        first = list(known) if is_listed and list(known) in orders else orders[0]
        if first == list(known) and (is_listed or orders[-1] == first):
            return positions
        if orders[-1] != first:
            raise Broken(
                "the order of this conversation depends on whether its dates put the day or the "
                "month first (say which, as in --time-format '%d/%m/%Y %H:%M')"
            )
        if len(known) < len(ranks) and not is_listed:
            raise Broken("this conversation's rows are out of order, and some have no order value")
        return [position for position in positions if position not in known] + first

    def direction(self, first: Rank, second: Rank) -> int:
        """1 if time goes on from the first to the second, -1 if back, and 0 if it is not clear."""
        signs = {(second[n] > first[n]) - (second[n] < first[n]) for n in self._readings or {0, 1}}
        return signs.pop() if len(signs) == 1 else 0

    def is_falling(self, ranks: Sequence[Rank]) -> bool:
        directions = {self.direction(*pair) for pair in pairwise(ranks)}
        return -1 in directions and 1 not in directions

    def pause(self, first: Rank, second: Rank) -> float:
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
