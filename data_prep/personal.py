"""Find and replace personal details, which a model could learn to repeat."""

import re
from collections import Counter
from collections.abc import Iterable

_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]+@[\w-]+(?:\.[\w-]+)+")
# Groups of digits joined by one space, dot or dash, as in +44 (0)1223 336-265.
_DIGITS = re.compile(
    r"(?<![\d:])\+?(?:\(\d{1,5}\) ?|\d+)(?:[ .\-–\u00a0]?\(\d{1,5}\)|[ .\-–\u00a0]?\d+)*+"
)
_NOT_PERSONAL = re.compile(
    r"(?:\d{4}[-.]\d\d?[-.]\d\d?|\d\d?[-.]\d\d?[-.]\d{4})(?: \d\d?)?"  # a date, and the hour
    r"|\d{1,6}\.\d\d?(?:[ \-–]\d{1,6}\.\d\d?)?"  # a price or time, or a range of them
    r"|\d{1,2}\.\d+"
    r"|(?:19|20)\d\d[ \-–](?:19|20)\d\d"
    r"|\d(?:[ ,]\d)+"
)
_ANY_DIGIT = re.compile(r"\d")
_FEWEST_DIGITS = 7


def redact(text: str, found: Counter[str], patterns: Iterable[str] = ()) -> str:
    """The text with placeholders for personal details, which are counted in `found` by kind."""

    def replace(match: re.Match[str], kind: str | None) -> str:
        if kind is None or not match[0]:
            return match[0]
        found[kind] += 1
        return f"<{kind}>"

    for pattern in patterns:
        text = re.sub(pattern, lambda match: replace(match, "redacted"), text)
    if "@" in text:
        text = _EMAIL.sub(lambda match: replace(match, "email"), text)
    if _ANY_DIGIT.search(text):
        text = _DIGITS.sub(lambda match: replace(match, _kind_of_number(match[0])), text)
    return text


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
