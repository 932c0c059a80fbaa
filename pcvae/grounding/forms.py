"""The forms in which a reply may write a field's value, such as 18:30 as 6:30 pm."""

import re
from datetime import date
from decimal import Decimal

from data_prep.context import Field
from data_prep.text import remembered
from pcvae.grounding.english import MONTHS, WEEKDAYS

AS_GIVEN, SPOKEN, UNSIGNED = "as given", "spoken", "unsigned"

_FLOAT_DIGITS = 10
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::[0-5]\d)?")
_ISO_DATE = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)[\d:.+ A-Z-]*)?")
_NUMBER = re.compile(r"(-?)(0|[1-9]\d{0,14})(?:\.(\d+))?")
_CAPITALISED = re.compile(r"\b[^\W\d_][^\W\d_A-Z]+\b")
_SYMBOL = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)+|[A-Z]{4,}")


@remembered
def forms(value: str) -> tuple[str, dict[str, str]]:
    """The value's kind, and its forms by name. Stored vocabularies have both names."""
    if clock := _CLOCK.fullmatch(value):
        kind, found = "time", _times(int(clock[1]), clock[2])
    elif day := _day(value):
        kind, found = "date", _dates(day)
    elif number := _NUMBER.fullmatch(value):
        kind, found = "negative" if number[1] else "number", _numbers(*number.groups(""))
    else:
        words = value.replace("_", " ").lower() if _SYMBOL.fullmatch(value) else value
        lower = _CAPITALISED.sub(lambda word: word[0].lower(), words)
        kind, found = "text", {"lower case": lower, "capitals": _with_capitals(words)}
    return kind, {AS_GIVEN: value, **found}


def form_names() -> set[str]:
    return {name for value in ("0:00", "2000-01-01", "-1", "a") for name in forms(value)[1]}


def with_time(field: Field) -> list[Field]:
    """A timestamp is written as a date, so its time is a value of its own."""
    found = _ISO_DATE.fullmatch(field.value)
    return [field, field._replace(value=found[2])] if found and found[2] else [field]


def _with_capitals(words: str) -> str:
    return re.sub(r"(?<!\S)[^\W\d_]+(?!\S)", lambda w: w[0][0].upper() + w[0][1:], words)


def _times(hour: int, minutes: str) -> dict[str, str]:
    half, on_the_dial = "am" if hour < 12 else "pm", (hour - 1) % 12 + 1
    short = f"{on_the_dial}:{minutes}".removesuffix(":00")
    return {
        SPOKEN: f"{short} {half}",
        "6pm": f"{short}{half}",
        "6:00 pm": f"{on_the_dial}:{minutes} {half}",
        "6 PM": f"{short} {half.upper()}",
        "6:00 PM": f"{on_the_dial}:{minutes} {half.upper()}",
        "18:00": f"{hour}:{minutes}",
    }


def _day(value: str) -> date | None:
    try:
        return date.fromisoformat(found[1]) if (found := _ISO_DATE.fullmatch(value)) else None
    except ValueError:
        return None


def _dates(day: date) -> dict[str, str]:
    month, weekday = MONTHS[day.month - 1].title(), WEEKDAYS[day.weekday()].title()
    nth = {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < day.day < 14 else day.day % 10, "th")
    short = {
        SPOKEN: f"{month} {day.day}{nth}",
        "May 2": f"{month} {day.day}",
        "2 May": f"{day.day} {month}",
        "2nd May": f"{day.day}{nth} {month}",
        "2nd of May": f"{day.day}{nth} of {month}",
        "Aug 2": f"{month[:3]} {day.day}",
        "2 Aug": f"{day.day} {month[:3]}",
    }
    found = dict(short)
    for name, text in short.items():
        found[f"{name}, year"] = f"{text}{',' * text[0].isalpha()} {day.year}"
        found[f"weekday {name}"] = f"{weekday} {text}"
        found[f"weekday, {name}"] = f"{weekday}, {text}"
    patterns = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y")
    return found | {pattern: day.strftime(pattern) for pattern in patterns}


def _numbers(sign: str, whole: str, fraction: str) -> dict[str, str]:
    """None of them rounds, beyond the noise of a float such as 19.990000000000002."""
    if len(fraction) > _FLOAT_DIGITS:
        whole, _, fraction = f"{Decimal(f'{whole}.{fraction}'):.{_FLOAT_DIGITS}f}".partition(".")
    fraction, grouped = fraction.rstrip("0"), f"{int(whole):,}"
    short, cents = f".{fraction}".rstrip("."), f".{fraction:0<2}"
    found = {
        "1000": f"{sign}{whole}{short}",
        "1,000": f"{sign}{grouped}{short}",
        "1000.00": f"{sign}{whole}{cents}",
        "1,000.00": f"{sign}{grouped}{cents}",
        "1000,00": f"{sign}{whole}{cents.replace('.', ',')}",
    }
    return found | {f"{UNSIGNED} {name}": text[1:] for name, text in found.items() if sign}
