"""Phrases that no reply may hold."""

import unicodedata
from collections.abc import Iterable

import regex

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_PARTS = regex.compile(r"(?V1)[\w--_]+|[^\s\p{Pd}]")
_GAP = r"[\s\p{Pd}*_]*"


class Bans:
    """A phrase counts wherever a word starts with it, so "PIN" bans "PINs" and not "shipping"."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._parts = [_parts(phrase) for phrase in phrases]
        self._longest = [max(parts, key=len) for parts in self._parts]

    def hold(self, text: str) -> bool:
        plain = _plain(text) if self._parts else ""
        pairs = zip(self._longest, self._parts, strict=True)
        return any(regex.search(_pattern(parts), plain) for part, parts in pairs if part in plain)


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).upper().casefold().replace("’", "'")
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", folded))


def _parts(phrase: str) -> list[str]:
    plain = _plain(phrase)
    return _PARTS.findall(plain.strip(' .,!?"“”')) or [plain.strip()]


def _pattern(parts: list[str]) -> str:
    first, last = parts[0][:1], parts[-1][-1:]
    before = r"(?<!\p{Ll})" if first.islower() else r"(?<!\d)" * first.isdigit()
    return before + _GAP.join(map(regex.escape, parts)) + r"(?!\d|[.,]\d*[1-9])" * last.isdigit()
