"""Find and replace personal details, which a model could learn to repeat."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from data_prep.options import PrepareOptions

_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]++@(?:[\w-]++\.)+[^\W\d]{2,}")
# Groups of digits joined by a space, dot or dash, as in +44 (0)1223 336-265; not a time's minutes.
_DIGITS = re.compile(
    r"(?<!\d)(?<!\d:)\+?(?:\(\+?\d{1,5}\)|\d)(?:[ .\-–\u00a0]?(?:\(\d{1,5}\)|\d))*+"
)
_NOT_PERSONAL = re.compile(
    r"(?:\d{4}[-.]\d\d?[-.]\d\d?|\d\d?[-.]\d\d?[-.]\d{4})(?: \d\d?)?"  # a date, and the hour
    r"|\d{1,6}\.\d\d?(?:[ \-–]\d{1,6}\.\d\d?)?"  # a price or a time, or a range of them
    r"|\d{1,2}\.\d+"
    r"|(?:19|20)\d\d[ \-–](?:19|20)\d\d"
)
_ANY_DIGIT = re.compile(r"\d")
_FEWEST_DIGITS = 7


def redact(text: str, found: Counter[str], patterns: Iterable[str] = ()) -> str:
    """The text with placeholders for personal details, which are counted in `found` by kind."""
    pieces, done = [], 0
    # All are sought in the original, so that where two overlap no part of either is left.
    for start, end, kind in sorted(_details(text, patterns), key=lambda d: (d[0], -d[1])):
        if start >= done:
            found[kind] += 1
            pieces += [text[done:start], f"<{kind}>"]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def redact_facts(value: Any, found: Counter[str], patterns: Iterable[str] = ()) -> Any:
    if isinstance(value, dict):
        return {
            redact(key, found, patterns): redact_facts(item, found, patterns)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_facts(item, found, patterns) for item in value]
    return redact(value, found, patterns) if isinstance(value, str) else value


def shown(text: str, options: PrepareOptions) -> str:
    """A name or a note as it may be stored and reported."""
    return redact(text, Counter(), options.redact_pattern) if options.redacts else text


def _details(text: str, patterns: Iterable[str]) -> Iterator[tuple[int, int, str]]:
    for pattern in patterns:
        yield from ((*match.span(), "redacted") for match in re.finditer(pattern, text) if match[0])
    if "@" in text:
        yield from ((*match.span(), "email") for match in _EMAIL.finditer(text))
    if _ANY_DIGIT.search(text):
        for match in _DIGITS.finditer(text):
            if kind := _kind_of_number(match[0]):
                yield *match.span(), kind


def _kind_of_number(number: str) -> str | None:
    if len(number) < _FEWEST_DIGITS or _NOT_PERSONAL.fullmatch(number):
        return None
    digits = [int(char) for char in number if char.isdecimal()]
    if len(digits) < _FEWEST_DIGITS:
        return None
    if 13 <= len(digits) <= 19 and number[0] != "+" and _passes_luhn(digits):
        return "card"
    if len(digits) <= 15 and (not number.isdecimal() or len(digits) in (10, 11)):
        return "phone"
    return "number"


def _passes_luhn(digits: list[int]) -> bool:
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return (sum(digits[::-2]) + sum(doubled)) % 10 == 0
