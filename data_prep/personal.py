"""Find and replace personal details, which a model could learn to repeat."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from data_prep.context import field_words
from data_prep.options import PrepareOptions

_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]++@(?:[\w-]++\.)+[^\W\d]{2,}")
_DOT = r"(?:\.| \. | ?[\[({]dot[\])}] ?| dot )"
_ENDINGS = "com|org|net|edu|gov|io|co|uk|de|fr|es|it|nl|ca|au|nz|in|info|eu|example"
# As people write an address to get it past a filter, or as a transcriber hears it.
_SPELT_EMAIL = re.compile(
    rf"(?<![\w.+%-])[\w+%-]++(?:{_DOT}[\w+%-]++){{0,3}}"
    rf"(?: ?[\[({{]at[\])}}] ?| ?[@＠] ?| at (?=[\w-]++(?: dot | ?[\[({{]dot)|(?:g|hot)mail\.))"
    rf"(?:[\w-]++{_DOT}){{1,3}}(?:{_ENDINGS})\b",
    re.IGNORECASE,
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
_GROUP = r"(?:\(\+?\d{1,5}\)|\d)"
# Groups of digits, as in +44 (0)1223 336-265; not a time's minutes.
_DIGITS = re.compile(rf"(?<!\d)(?<!\d:)\+?{_GROUP}(?:[ .\-–\u00a0]?{_GROUP})*+")
_LOOSE_DIGITS = re.compile(
    rf"(?<!\d)(?<!\d:)\+?{_GROUP}(?:(?:[ \u00a0\u202f]{{0,3}}(?:[-‐-―−/] ?)?|\.){_GROUP})*+"
)
_NOT_PERSONAL = re.compile(
    r"(?:\d{4}[-.]\d\d?[-.]\d\d?|\d\d?[-.]\d\d?[-.]\d{4})(?: \d\d?)?"  # a date, and the hour
    r"|\d{1,6}\.\d\d?(?:[ \-–]\d{1,6}\.\d\d?)?"  # a price or a time, or a range of them
    r"|\d{1,2}\.\d+"
    r"|(?:19|20)\d\d[ \-–](?:19|20)\d\d"
)
_DATE = r"(?:\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./](?:\d{4}|\d\d))"
_DATES_OR_RANGE = re.compile(
    rf"{_DATE}(?: ?[-–] ?{_DATE}| \d\d?)?|[1-9][\d.]{{0,6}} [-–/] [\d.]{{1,7}}|\d{{4}}/\d{{4}}"
)
_PHONE_SHAPE = re.compile(r"\+.*|.*\(\d+\).*|(?:1\D+)?(?:\d{3}\D+)?\d{3}\D+\d{4}|0\d+\D.*")
# These are hidden whatever the words before them say.
_PLAIN_PHONE = re.compile(
    r"(?:1[ .-])?(?:\(\d{3}\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}|\(0\d{1,4}\)[\d .-]{6,12}"
    r"|0[1-9](?:[ .-]?\d){8,9}|0[1-9]\d{1,3}[ /-]\d{7,8}|00[1-9]\d{0,2} [\d ]{6,14}"
)
_PLAIN_CARD = re.compile(r"\d{4}\D|(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}$|3[47]\d{13}$")
# The same, among other digits, such as an expiry date or the hour.
_AMONG_DIGITS = re.compile(
    r"(?<![\w#-])(?=((?P<card>\d{4}([ -]?)(?:\d{4}\3\d{4}\3\d{4}|\d{6}\3\d{5}))"
    r"|[2-9]\d\d[ .-]\d{3}[ .-]\d{4})(?![\w-]))"
)
_REFERENCES = (
    r"order|invoice|ticket|case|ref|reference|tracking|booking|reservation|confirmation|receipt"
    r"|shipment|parcel|package|transaction|serial|sku|isbn|item|product|claim|rma|po"
    r"|delivery(?=\W{1,2}(?:n[uor]|id|code|ref))"
)
# "order 123", "order no. 123" and "Your order number? It is 123", but not "my order. 123 is ...".
_LINK = (
    r"(?:\W{1,2}(?:number|num|no|nr|id|code|ref|reference)\b"
    r"(?:\W{1,3}(?:is|was|it|its|s|please|sure|yes)\b){0,5}\W{0,4}|(?: is| was)?[ :#=\"'(-]{0,3})$"
)
_NAMED_REFERENCE = re.compile(rf"\b(?:{_REFERENCES})s?{_LINK}", re.IGNORECASE)
_CODE_PREFIX = re.compile(r"(?:# ?|[A-Z]{2}-?)$")
_NEAR_REFERENCE = re.compile(rf"\b(?:{_REFERENCES})s?\b", re.IGNORECASE)
_NAMED_PHONE = re.compile(
    r"\b(?:(?:tele)?phone|tel|mobile|cell|fax|call|ring|text|dial|whatsapp|reach)\b[^\d.?!]{0,25}$",
    re.IGNORECASE,
)
_NAMED_SECRET = re.compile(r"\b(?:account|acct|card|ssn|passport|licen[cs]e)\b\D{0,20}$", re.I)
# Where local numbers start with a zero. Others are tried as North American.
_REGIONS = ("GB", "FR", "DE", "AU", "IN")
_SEVEN_DIGITS = re.compile(r"\d(?:\D{0,4}\d){6}")
_FEWEST_DIGITS = 7
_SHORTEST = len("a@b.co")
_CUE = 60  # characters before a number that may say what it is

# How sure a finding is. A value takes the surest of its findings everywhere in its dialogue.
_GUESSED, _LIKELY, _NAMED, _PROVEN = range(4)


class Detail(NamedTuple):
    start: int
    end: int
    kind: str  # empty for a number that is to be left alone
    certainty: int = _PROVEN
    value: str = ""  # the same however a number is spaced


class Redactor:
    """One dialogue's details, so that a value gets the same stand-in in its turns and its facts."""

    def __init__(self, turns: Sequence[str], facts: Any = (), patterns: Iterable[str] = ()) -> None:
        self._patterns = tuple(patterns)
        # A question may say what the number in the next turn is.
        self._turns = list(zip(turns, ["", *turns], strict=False))
        texts = [*self._turns, *_strings(facts, "")]
        details = [self._details(*each) for each in texts]
        by_certainty = sorted((d for each in details for d in each), key=lambda d: d.certainty)
        self._kinds = {detail.value: detail.kind for detail in by_certainty if detail.value}
        self.found = Counter(kind for each in details if each for _, _, kind in self._spans(each))

    def turns(self) -> list[str]:
        return [self._redact(*each) for each in self._turns]

    def facts(self, value: Any) -> Any:
        return _replaced(value, "", self._redact)

    def _details(self, text: str, before: str) -> Sequence[Detail]:
        found: Sequence[Detail] = ()
        if len(text) >= _SHORTEST:
            if _SEVEN_DIGITS.search(text):
                found = (_numbers if len(text) > 100 else _cached_numbers)(text, before[-_CUE:])
            if _may_hold_address(text):
                matches = (*_EMAIL.finditer(text), *_SPELT_EMAIL.finditer(text))
                found = [*found, *(Detail(*match.span(), "email") for match in matches)]
        for pattern in self._patterns:
            own = (match for match in re.finditer(pattern, text) if match[0])
            found = [*found, *(Detail(*match.span(), "redacted") for match in own)]
        return found

    def _spans(self, details: Sequence[Detail]) -> list[tuple[int, int, str]]:
        """Where two details overlap, no part of either is left."""
        spans: list[tuple[int, int, str]] = []
        for start, end, kind, _, value in sorted(details, key=lambda d: (d.start, -d.end)):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]), spans[-1][2])
            elif kind := self._kinds.get(value, kind):
                spans.append((start, end, kind))
        return spans

    def _redact(self, text: str, before: str) -> str:
        pieces, done = [], 0
        for start, end, kind in self._spans(self._details(text, before)):
            pieces += [text[done:start], f"<{kind}>"]
            done = end
        return "".join(pieces) + text[done:]


def shown(value: Any, options: PrepareOptions) -> Any:
    """A name, a note or a collection of them, as it may be stored and reported."""

    def redact(text: str, field: str) -> str:
        return Redactor([text], (), options.redact_pattern).turns()[0]

    return _replaced(value, "", redact, keys=False) if options.redacts else value


def may_be_personal(text: str) -> bool:
    """A quick test that spares most dialogues the search."""
    return bool(_SEVEN_DIGITS.search(text)) or _may_hold_address(text)


def has_address_or_long_number(text: str) -> bool:
    if "@" in text and _EMAIL.search(text):
        return True
    numbers = _DIGITS.findall(text) if _SEVEN_DIGITS.search(text) else ()
    return any(
        len(_digits(n)) >= _FEWEST_DIGITS and not _NOT_PERSONAL.fullmatch(n) for n in numbers
    )


def _strings(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Each text in some facts, with the name of its field."""
    if isinstance(value, str):
        yield value, name
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(item, field_words(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item, name)


def _replaced(value: Any, name: str, change: Callable[[str, str], str], keys: bool = True) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_replaced(item, name, change, keys) for item in value)
    if not isinstance(value, dict):
        return change(value, name) if isinstance(value, str) else value
    replaced: dict[str, Any] = {}
    for number, (key, item) in enumerate(value.items(), 1):
        new = change(key, "") if keys else key
        replaced[f"{new} {number}" if new in replaced else new] = _replaced(
            item, field_words(key), change, keys
        )
    return replaced


def _may_hold_address(text: str) -> bool:
    lower = text.lower()
    if "@" in lower or "＠" in lower or "dot" in lower or "mail." in lower:
        return True
    return "at]" in lower or "at)" in lower or "at}" in lower


def _numbers(text: str, before: str) -> list[Detail]:
    found = [Detail(*m.span(), "number") for m in _IBAN.finditer(text) if _is_iban(m[0])]
    for inner in _AMONG_DIGITS.finditer(text):
        digits, is_card = _digits(inner[1]), inner["card"]
        if _PLAIN_CARD.match(digits) and _is_card(digits) if is_card else _is_phone(digits):
            found.append(Detail(*inner.span(1), "card" if is_card else "phone"))
    for loose in _LOOSE_DIGITS.finditer(text):
        if len(_digits(loose[0])) < _FEWEST_DIGITS or _DATES_OR_RANGE.fullmatch(loose[0]):
            continue
        whole = _number(loose, before)
        # If wide spaces and slashes do not join one known number, they part several.
        parts = _DIGITS.finditer(text, *loose.span())
        is_one = whole and (whole.kind in ("phone", "card") or "‑" in loose[0])
        found += filter(None, [whole] if is_one else [_number(part, before) for part in parts])
    return found


_cached_numbers = lru_cache(maxsize=2**14)(_numbers)


def _number(match: re.Match[str], before: str) -> Detail | None:
    number, digits = match[0], _digits(match[0])
    if len(digits) < _FEWEST_DIGITS or _NOT_PERSONAL.fullmatch(number):
        return None
    start = match.start()
    lead = f"{before} {match.string[max(0, start - _CUE) : start]}"[-_CUE:]
    is_named = bool(_NAMED_REFERENCE.search(lead))
    is_coded = bool(_CODE_PREFIX.search(lead))
    is_reference = is_named or is_coded
    may_be_phone = len(digits) <= 15
    if number[0] != "+" and _is_card(digits) and (not is_reference or _PLAIN_CARD.match(number)):
        kind, certainty = "card", _PROVEN
    elif (
        (number[0] == "+" and may_be_phone)
        or (_NAMED_PHONE.search(lead) and may_be_phone and not is_named)
        or (
            _PLAIN_PHONE.fullmatch(number)
            and not (is_coded and (is_named or "#" not in lead[-2:]))
            and (digits[0] != "0" or _is_phone(digits))
        )
    ):
        kind, certainty = "phone", _PROVEN
    elif _NAMED_SECRET.search(lead) and not is_named:
        kind, certainty = "number", _NAMED
    elif is_reference:
        kind, certainty = "", _NAMED
    elif may_be_phone and (_PHONE_SHAPE.fullmatch(number) or _is_phone(digits)):
        kind, certainty = "phone", _LIKELY
    else:
        is_near = _NEAR_REFERENCE.search(lead + match.string[match.end() : match.end() + _CUE])
        kind, certainty = ("", _LIKELY) if is_near and len(digits) < 15 else ("number", _GUESSED)
    return Detail(*match.span(), kind, certainty, digits[-9:])


def _digits(number: str) -> str:
    return "".join(str(int(char)) for char in number if char.isdecimal())


def _is_card(digits: str) -> bool:
    """Luhn's checksum."""
    if not (13 <= len(digits) <= 19 and digits[0] in "23456"):
        return False
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _is_iban(text: str) -> bool:
    bare = text.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in bare[4:] + bare[:4])) % 97 == 1


@lru_cache(maxsize=2**12)
def _is_phone(digits: str) -> bool:
    import phonenumbers

    for region in _REGIONS if digits[0] == "0" else ("US",):
        try:
            parsed = phonenumbers.parse(digits, region)
        except phonenumbers.NumberParseException:
            continue
        is_local = digits[0] == "0" and len(digits) > 8 and phonenumbers.is_possible_number(parsed)
        if is_local or phonenumbers.is_valid_number(parsed):
            return True
    return False
