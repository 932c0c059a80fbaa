"""The one place where users' bytes become text."""

import codecs
import io
import os
from typing import IO

import charset_normalizer

from data_prep.errors import DataError
from data_prep.storage import Location

# In order of preference: bytes that are valid UTF-8 are almost never anything else.
_ENCODINGS = {"utf_8": "utf-8", "utf_16": "utf-16", "cp1252": "cp1252"}
_SAMPLE_BYTES = 2**18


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
    encoding = encoding or _detect(_sample(file), name)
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


def _sample(file: IO[bytes]) -> bytes:
    """The first part that can tell encodings apart, ending between two characters."""
    block = file.read(_SAMPLE_BYTES)
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return block[:2]
    if b"\0" in block[:16]:
        return b"\0"
    while block.isascii() and (following := file.read(_SAMPLE_BYTES)):
        block = following
    tail = file.read(3)
    return block + tail[: len(tail) - len(tail.lstrip(bytes(range(0x80, 0xC0))))]


def _detect(sample: bytes, name: str) -> str:
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=list(_ENCODINGS), threshold=100.0, preemptive_behaviour=False
    )
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    for encoding, usual_name in _ENCODINGS.items():
        if encoding in possible and sample != b"\0":
            return usual_name
    raise DataError(
        f"{name} is not text in UTF-8, UTF-16 (with a byte-order mark) or Windows-1252. "
        "Save it as UTF-8; `pcvae prepare` also takes its encoding as --encoding."
    )
