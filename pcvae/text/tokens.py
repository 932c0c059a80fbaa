"""Text to tokens and back, so that a copied value comes out as it was typed."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import groupby
from typing import Protocol

import numpy as np
import regex

from data_prep.text import remembered

JOIN = "<join>"  # stands where a text has no space, and ordinary spacing would put one
SENTENCE_ENDS = frozenset(".?!")
LONGEST_VALUE = 8  # tokens; a longer field is prose

_LONGEST_TOKEN = 1000  # characters; the checks stop a copy of what was cut
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_RUN = rf"(?:{_LETTER}\p{{M}}*+)++"
_POSSESSIVE = rf"['’][sS](?!{_LETTER})"
_TOKEN = regex.compile(
    rf"""(?V1x)
    <(?:email|phone|card|number|redacted)[-_]?\d*>
    | (?:https?://|www\.)[^\s<>"、-〿！-／：-＠]*[^\s<>"[\p{{P}}--[/_]]]
    | {_RUN}(?:
        (?: [-_/@&]++ | (?!{_POSSESSIVE})['’] | \.(?=[\p{{Ll}}\d]) | (?<=\d)[,:](?=\d)
          | [.+](?=[\w.+-]{{1,64}}@) | (?<=@[\w.-]{{1,64}})\. )
        {_RUN}
      )*+
    | (?<={_LETTER}\p{{M}}*){_POSSESSIVE}
    | \.{{2,}}
    | \p{{Regional_Indicator}}{{1,2}}
    | (?!\s)\X
    """
)
_CLOSES = regex.compile(rf"(?V1)[.,;:?!%…،؛؟।\p{{Pe}}]+|[”»]|{_POSSESSIVE}")
_OPENS = regex.compile(r"[¿¡“«\p{Ps}]")
_PREFIX = regex.compile(r"[#\p{Sc}]")
_NO_SPACES = regex.compile(rf"[{_UNSPACED}、-〿！-／：-＠]")
_DIVIDER = regex.compile(r"(\n+ *|(?<=\d ?[AaPp][Mm]|\d:\d\d)-(?=\d))")
_THOUSANDS = regex.compile(r"(?<=\d),(?=\d{3}\b)")


class ModelVocabulary(Protocol):
    """Ids below `len()` are those that a model can write. The specials come first."""

    words: list[str]

    def __len__(self) -> int: ...

    def read(self, text: str) -> np.ndarray: ...

    def text(self, ids: Iterable[int]) -> str: ...

    def unknown(self, text: str) -> list[str]: ...


@remembered
def split(text: str) -> tuple[str, ...]:
    """Words, numbers, codes, links and addresses are whole. Any other character stands alone."""
    return tuple(token for word in text.split() for token in _split_word(word))


@remembered
def split_lines(text: str) -> tuple[str, ...]:
    """The same, with a token for each line break and its indent. A range of times is divided."""
    tokens: list[str] = []
    for number, part in enumerate(_DIVIDER.split(tidy_lines(text))):
        tokens += split(part) if number % 2 == 0 else [part] if part != "-" else [JOIN, part, JOIN]
    return tuple(tokens)


def splitter(keeps_lines: bool) -> Callable[[str], tuple[str, ...]]:
    return split_lines if keeps_lines else split


def tidy_lines(text: str) -> str:
    """Single spaces within a line, and at most one blank line."""
    lines: list[str] = []
    for line in text.strip().splitlines():
        if words := line.split():
            lines.append(" " * min(8, len(line) - len(line.lstrip())) + " ".join(words))
        elif lines[-1]:
            lines.append("")
    return "\n".join(lines)


@remembered
def _split_word(word: str) -> tuple[str, ...]:
    tokens: list[str] = []
    for whole in _TOKEN.findall(unicodedata.normalize("NFC", word)):
        token = whole[:_LONGEST_TOKEN]
        tokens += [JOIN, token] if tokens and _is_spaced(tokens[-1], token) else [token]
    return tuple(tokens)


def join(tokens: Iterable[str]) -> str:
    text, previous = "", JOIN
    for token in tokens:
        if token != JOIN:
            text += f" {token}" if previous != JOIN and _is_spaced(previous, token) else token
        previous = token
    return text


@lru_cache(maxsize=2**14)
def _is_spaced(left: str, right: str) -> bool:
    return not (
        left.isspace()
        or right.isspace()
        or _CLOSES.fullmatch(right)
        or _OPENS.fullmatch(left)
        or (_PREFIX.fullmatch(left) and right[0].isdigit())
        or _NO_SPACES.match(left)
        or _NO_SPACES.match(right)
    )


@lru_cache(maxsize=2**16)
def folded(token: str) -> str:
    """What two spellings of a word share: "Paris" and "paris", or "1,200" and "1200"."""
    return _THOUSANDS.sub("", token.lower().replace("’", "'"))


def shape(token: str) -> str:
    """All that is known of an unseen word: "K48213" is "A9", and "18:30" is "9:9"."""
    marks = (
        "9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in token
    )
    return "".join(mark for mark, _ in groupby(marks))[:6]


def spaced(text: str) -> str:
    """With spaces around the characters of scripts that have none, for scores that count words."""
    return text if text.isascii() else _NO_SPACES.sub(r" \g<0> ", text)


def is_word(token: str) -> bool:
    return token != JOIN and any(map(str.isalnum, token))
