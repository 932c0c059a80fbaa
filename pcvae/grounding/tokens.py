"""Reads a text as words and values, each with keys that are the same however it is written."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from data_prep.text import remembered
from pcvae.grounding import english

Keys = tuple[str, ...]

PRIVATE = "<private>"  # stands for a word that an export has left out


class Token(NamedTuple):
    """One token supports another if it gives any key that the other needs."""

    start: int
    end: int
    kind: str  # a key of `_READERS`
    needs: Keys
    gives: Keys

    @property
    def is_word(self) -> bool:
        return self.kind == "word"


# The letters of the scripts that have capitals. Others, such as Chinese, may touch a number.
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏ\u0300-\u036fΆ-Ֆա-ևḀ-ῼ"
# Those with spaces and no capitals: Hebrew, Arabic, the Indic ones, Georgian, Ethiopic and Korean.
_UNCASED = (
    "\u0591-\u05bd\u05bf-\u05f2\u0620-\u065f\u066e-\u06d3\u0900-\u0963\u0970-\u0dff"
    "\u10a0-\u135f\uac00-\ud7af\u200c\u200d"
)
_END = rf"(?![{_LETTER}\d])"
_CURRENCY = "$€£¥₹₩₽₺₪"
_MONTH = "(?:{}|sept)".format("|".join(f"{m[:3]}(?:{m[3:]})?" for m in english.MONTHS))
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_ORDINAL = "(?:st|nd|rd|th)"
_YEAR = rf"(?:,?\ (?:19|20)\d\d{_END})?"
_SPELT = "(?:{})".format("|".join(sorted(english.NUMBERS, key=len, reverse=True)))
_SCALE = "(?:{})".format("|".join(english.SCALES))
_HOUR = rf"(?:2[0-4]|[01]?\d|{_SPELT})"
_HALF_DAY = rf"(?:\ ?[ap](?:\.m\.|\.?m)|\ in\ the\ (?:morning|afternoon|evening|night)){_END}"
_AMOUNT = r"""(?> \d{1,3} (?:,\d\d){0,4} (?:[,\u00a0\u202f]\d{3})+ (?!\d) (?:\.\d+)?
                | \d{1,3} (?:\.\d{3})+ (?:,\d\d?)? (?![.]?\d)
                | \d+ (?: \.\d+ | ,\d\d?(?![.,]?\d) )? )"""

_TOKEN = re.compile(
    rf"""
      (?P<link> (?: https?:// | www\. | (?:[a-z\d-]{{1,63}}+\.){{1,5}}
                    (?-i: (?:com|org|net|edu|gov|io|co\.uk){_END} | [a-z]{{2,}}(?=/\w) ) )
                (?: [^\s<>"\u3000-\uffef]* [\w/=] (?<![\u3000-\uffef]) )? )
    | (?P<email> [{_LETTER}\d] [{_LETTER}\d_.+'-]{{0,63}}+ @ [a-z\d-]+ (?:\.[a-z\d-]+)+ )
    | (?P<numeric_date> (?: (?:19|20)\d\d [-/.] (?:1[0-2]|0?[1-9]) [-/.] {_DAY}
                          | {_DAY} [-/.] {_DAY} [-/.] (?:19|20)\d\d
                          | {_DAY} / {_DAY} (?:/\d\d)? )
                        (?: T(?=\d\d:) | {_END} (?![-/.]\d) ) )
    | (?P<date> (?: {_MONTH} \.?\ (?:the\ )? {_DAY} {_ORDINAL}? (?![:.]\d)
                  | {_DAY} (?: {_ORDINAL}\ (?:of\ )? | \ (?-i:(?!may)) ) {_MONTH} ) {_END} {_YEAR} )
    | (?P<time> (?: (?:half|quarter)\ (?:past|after|to)\ {_HOUR} {_END}
                  | (?:2[0-4]|[01]?\d) : [0-5]\d (?::[0-5]\d (?:\.\d+)?)? Z? (?!\d)
                  | {_HOUR} \ o\W?clock
                  | {_HOUR} (?:\.[0-5]\d)? (?={_HALF_DAY}) ) (?:{_HALF_DAY})? )
    | (?P<phone> (?: \+\d{{1,3}} (?:\ ?\(\d{{1,4}}\))? | \(\d{{2,5}}\) | 0\d{{1,4}} (?=\ \d{{3}})
                   | \d{{3,4}} (?=\ \d{{3,4}}\ \d{{3}}) )
                 (?: [ .-]?\d{{2,}}+ | [ .-]\d(?=[ .-]\d\d) ){{1,6}} (?<=\d\d) {_END} )
    | (?P<price> [{_CURRENCY}]\ ?{_AMOUNT} | {_AMOUNT}\ ?[{_CURRENCY}](?!\ ?\d) )
    | (?P<ordinal> \d+ {_ORDINAL} {_END} )
    | (?P<number> \d{{1,3}} (?=-\d{{1,3}} {_END} (?!-\d))
                | {_AMOUNT} (?:%|{"|".join(english.UNITS)})? {_END}
                  (?! \.\d | [-_] (?!(?-i:[A-Za-z][a-z]{{2,}}){_END}) [{_LETTER}\d] ) )
    | (?P<code> (?=[{_LETTER}_-]{{0,40}}+\d)
                [{_LETTER}\d]+ (?: (?:[-_]|(?<=\d)\.(?=\d)) [{_LETTER}\d]+ )* )
    | (?P<spelt> (?: {_SPELT} | a(?=\ (?:hundred|thousand)) ) {_END}
                 (?: (?: \ {_SCALE} | (?<=ty)[ -]{_SPELT}
                       | (?:(?<=dred)|(?<=sand)|(?<=lion)) \ (?:and\ )? {_SPELT} ) {_END} ){{0,9}} )
    | (?P<word> [{_LETTER}]+ (?: ['’] (?!(?:s|d|m|ll|re|ve){_END}) [{_LETTER}]+ )*
              | (?: (?!\d) [{_UNCASED}] )+ | [^\W_] | [{_CURRENCY}] )
      (?: ['’] (?:s|d|m|ll|re|ve) {_END} )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HOURS = frozenset(map(str, range(1, 25)))
_PARTS = re.compile(r"\d+|[^\W\d_]+")


@remembered
def tokens(text: str) -> tuple[Token, ...]:
    return tuple(_read(text))


def _read(text: str) -> Iterator[Token]:
    previous = ""
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        spelling = _fold(match[kind])
        needs, gives = _READERS[kind](spelling)
        if (
            previous in english.BEFORE_AN_HOUR
            and kind in ("number", "spelt")
            and needs[0] in _HOURS
        ):
            hours = _clock(int(needs[0]), 0)
            needs, gives = needs + hours, gives + hours
        # "One" is more often a pronoun than a number.
        yield Token(*match.span(kind), "word" if spelling == "one" else kind, needs, gives)
        previous = spelling


def count_key(rows: int | str) -> str:
    """The number of rows in the facts supports "3 hotels", but not "$3"."""
    return f"{rows} rows"


def _fold(text: str) -> str:
    """Without capitals or accents, and with the digits of any script as 0 to 9."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold().replace("’", "'"))
    return "".join(str(unicodedata.decimal(c, c)) for c in letters if not unicodedata.combining(c))


def _word(text: str) -> tuple[Keys, Keys]:
    word = text.replace("'", "")
    if word.endswith("days") and word[:-1] in english.WEEKDAYS:
        word = word[:-1]
    return (word,), (word, english.IMPLIED.get(word, word))


def _address(text: str) -> tuple[Keys, Keys]:
    """A link or an e-mail address also gives its site, and the names and codes in it."""
    address = re.sub(r"^(https?://)?(www\.)?", "", text).rstrip("/")
    site = address.partition("/")[0].rpartition("@")[2]
    parts = (_code(part)[0][0] for part in re.findall(r"[\w-]+", address))
    return (address,), (address, site, *parts, *re.findall(r"[^\W\d_]+", address))


def _code(text: str) -> tuple[Keys, Keys]:
    keys = (re.sub("[-_]", "", text),)
    return keys, keys


def _phone(text: str) -> tuple[Keys, Keys]:
    """With or without the country's prefix."""
    groups = _PARTS.findall(text)
    local = "".join(groups[1:]) if text.startswith("+") else ""
    keys = ("".join(groups), *([local, "0" + local] if len(local) > 6 else []))
    return keys, keys


def _amounts(text: str) -> Keys:
    """Both readings of "1.200", which is 1200 in much of the world."""
    digits = re.sub(r"[^\d.,]", "", text)
    if re.fullmatch(r"0\d\d+", digits):  # an order number, whose zeros count
        return (digits,)
    readings = []
    if not re.search(r",\d\d?$|\..*\.", digits):
        readings.append(digits.replace(",", ""))
    if re.search(r",\d\d?$|^[1-9]\d{0,2}(\.\d{3})+$", digits):
        readings.append(digits.replace(".", "").replace(",", "."))
    if not readings:  # "079.123.456" is no amount
        return (re.sub(r"\D", "", digits),)
    parts = (reading.partition(".") for reading in readings)
    return tuple(
        f"{whole.lstrip('0') or 0}.{rest}".rstrip("0").rstrip(".") for whole, _, rest in parts
    )


def _price(text: str) -> tuple[Keys, Keys]:
    amounts = _amounts(text)
    return amounts, amounts


def _number(text: str) -> tuple[Keys, Keys]:
    amounts = _amounts(text)
    return (*amounts, count_key(amounts[0])), amounts


def _spelt(text: str) -> tuple[Keys, Keys]:
    total = group = 0
    for word in _PARTS.findall(text):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in english.SCALES:
            total, group = total + (group or 1) * english.SCALES[word], 0
        else:
            group += english.NUMBERS.get(word, 0)
    return _number(str(total + group))


def _ordinal(text: str) -> tuple[Keys, Keys]:
    """The 3rd may be a day of any month."""
    number = text[:-2].lstrip("0")
    return (f"day {number}", number), (f"day {number}", f"?-?-{number}")


def _clock(hour: int, minutes: int, half_days: tuple[int, ...] = (0, 12)) -> Keys:
    hours = [hour % 12 + half for half in half_days] if 1 <= hour <= 12 else [hour]
    times = (divmod((60 * hour + minutes) % (24 * 60), 60) for hour in hours)
    return tuple(f"{hour:02}:{minute:02}" for hour, minute in times)


def _time(text: str) -> tuple[Keys, Keys]:
    parts = _PARTS.findall(text)
    numbers = [english.NUMBERS.get(part, part) for part in parts]
    hour, minutes, *_ = [*(int(n) for n in numbers if str(n).isdigit()), 0, 0]
    if parts[0] in ("half", "quarter"):
        minutes = (30 if parts[0] == "half" else 15) * (-1 if parts[1] == "to" else 1)
    if parts[1:2] == ["to"]:  # "quarter to 12 in the morning" is before noon
        keys = _clock(hour, minutes)
    elif {"pm", "p", "afternoon", "evening", "night"}.intersection(parts):
        keys = _clock(hour, minutes, (12,))
    elif {"am", "a", "morning"}.intersection(parts) or text.startswith("0"):
        keys = _clock(hour, minutes, (0,))
    else:
        keys = _clock(hour, minutes)
    return keys, keys


def _day(year: int | None, month: int, day: int) -> tuple[Keys, Keys]:
    """Two dates agree if the parts that both state agree."""
    dated, undated = f"{year or '?'}-{month}-{day}", f"?-{month}-{day}"
    needs = [dated, undated, f"?-?-{day}"] + ([] if year else [f"{month}-{day}"])
    gives = [dated, f"{month}-{day}", f"day {day}", english.MONTHS[month - 1]]
    if year:
        with suppress(ValueError):  # no such day
            gives += [str(year), english.WEEKDAYS[date(year, month, day).weekday()]]
    return tuple(needs), tuple(gives)


def _date(text: str) -> tuple[Keys, Keys]:
    day, *year = map(int, re.findall(r"\d+", text))
    month = next((n for n, name in enumerate(english.MONTHS, 1) if name[:3] in text), 1)
    return _day(year[0] if year else None, month, day)


def _numeric_date(text: str) -> tuple[Keys, Keys]:
    """3/4 is a day in March, a day in April, or two numbers."""
    first, second, *rest = map(int, re.findall(r"\d+", text))
    if first > 31:
        return _day(first, second, rest[0])
    year = (rest[0] if rest[0] > 99 else 2000 + rest[0]) if rest else None
    needs: Keys = (text,)
    gives: Keys = (text,) if year else (text, str(first), str(second))
    for month, day in ((first, second), (second, first)):
        if month <= 12:
            more_needs, more_gives = _day(year, month, day)
            needs, gives = needs + more_needs, gives + more_gives
    return needs, gives


_READERS: dict[str, Callable[[str], tuple[Keys, Keys]]] = {
    "link": _address,
    "email": _address,
    "numeric_date": _numeric_date,
    "date": _date,
    "time": _time,
    "phone": _phone,
    "price": _price,
    "ordinal": _ordinal,
    "number": _number,
    "code": _code,
    "spelt": _spelt,
    "word": _word,
}
