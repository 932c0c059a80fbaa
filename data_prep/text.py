"""The one place where users' bytes become text."""

import io
import os
import re
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import IO, Any, TypeVar, cast

import charset_normalizer
import regex

from data_prep.errors import DataError
from data_prep.storage import Location

F = TypeVar("F", bound=Callable)

_SHORT = 1000  # characters
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 2**18
# Whole pairs of bytes, ending neither in a UTF-16 high surrogate nor before a UTF-8 continuation.
_TO_A_BOUNDARY = re.compile(rb"(?:..)*?[^\xd8-\xdb]{2}(?![\x80-\xbf])", re.DOTALL)
_MANY_MARKS = regex.compile(r"([\p{M}\p{Grapheme_Extend}]{30})[\p{M}\p{Grapheme_Extend}]+")


def remembered(function: F) -> F:
    """A cache for a function of a text. It keeps few long ones, or a server would hoard them."""
    short, long = lru_cache(2**13)(function), lru_cache(8)(function)

    @wraps(function)
    def recall(text: str, *others: Any) -> Any:
        return (short if len(text) <= _SHORT else long)(text, *others)

    return cast(F, recall)


def stream_safe(text: str) -> str:
    """With at most 30 combining marks in a row (UAX #15). Normalising more takes their square."""
    return text if text.isascii() else _MANY_MARKS.sub(r"\1", text)


def read_text(path: str | os.PathLike[str] | Location, encoding: str | None = None) -> str:
    """A small file's text, without a byte-order mark and with "\\n" ending its lines."""
    data = Location(path).read_bytes()
    try:
        with open_text(io.BytesIO(data), str(path), encoding) as file:
            return file.read().removeprefix("\ufeff")
    except UnicodeError as error:
        raise DataError(f"{path} cannot be decoded: {error}. Save it as UTF-8.") from error


def open_text(
    file: IO[bytes], name: str, encoding: str | None = None, errors: str = "strict"
) -> io.TextIOWrapper:
    """Decode a seekable stream of any size as it is read."""
    encoding = encoding or _detect(file, name)
    check_encoding(encoding)
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors)


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise DataError(
            f"There is no text encoding called {encoding!r}. Try utf-8, utf-16 or cp1252."
        ) from error


def _detect(file: IO[bytes], name: str) -> str:
    # With no chunk to judge for oddness, valid UTF-8 wins even if it is all emoji or symbols.
    best = charset_normalizer.from_bytes(
        _sample(file), steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    file.seek(0)
    if best is None or "\0" in file.read(16).decode(best.encoding, "ignore"):
        raise DataError(
            f"{name} is cut short, or is not text in UTF-8, UTF-16 (with a byte-order mark) or "
            "Windows-1252. Save it as UTF-8; `pcvae prepare` also takes its encoding as --encoding."
        )
    return best.encoding.replace("_", "-")


def _sample(file: IO[bytes]) -> bytes:
    """The first block that is not plain ASCII, which reads alike in UTF-8 and Windows-1252."""
    block = file.read(_SAMPLE_BYTES)
    while block.isascii() and (following := file.read(_SAMPLE_BYTES)):
        block = following
    following = file.read(_SAMPLE_BYTES)
    boundary = _TO_A_BOUNDARY.match(following)  # half a character would rule its encoding out
    return block + (boundary[0] if boundary else following)
