"""Numbers and times that put a conversation's messages in order."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

from data_prep.dialogue import Broken

_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,' \u00a0\u202f]\d{3})+")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d\d")
# All that Excel saves of a time with fractions of a second is its minutes and seconds.
_WITHOUT_HOURS = re.compile(r"\d\d:\d\d[.,]\d")
_ANY_DAY = datetime(2000, 1, 1)

Rank = tuple[float, float]  # if the day comes first, and if the month does


class Ordering:
    """Reads one file's order column. 01/02/2024 has two meanings, so each value gets two ranks."""

    def __init__(self, time_format: str | None) -> None:
        self._time_format = time_format
        self._readings = {0, 1}  # those that no date in the file has ruled out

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

    def order(self, ranks: Sequence[Rank | None]) -> list[int]:
        """The positions of a conversation's rows, earliest first; ties keep their order."""
        known = {position: rank for position, rank in enumerate(ranks) if rank}
        first, *others = (
            sorted(known, key=lambda position: known[position][reading])
            for reading in self._readings or {0, 1}
        )
        if any(other != first for other in others):
            raise Broken(
                "the order of this conversation depends on whether its dates put the day or the "
                "month first (say which, as in --time-format '%d/%m/%Y %H:%M')"
            )
        if first == list(known):
            return list(range(len(ranks)))
        if len(known) < len(ranks):
            raise Broken("this conversation's rows are out of order, and some have no order value")
        return first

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
