"""The one place where users' bytes become text."""

import os

import charset_normalizer

from data_prep.errors import DataError
from data_prep.storage import Location


def read_text(path: str | os.PathLike[str] | Location, encoding: str | None = None) -> str:
    """A small file's text, without a byte-order mark and with "\\n" ending its lines."""
    data = Location(path).read_bytes()
    if encoding is None:
        match = charset_normalizer.from_bytes(
            data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
        ).best()
        if match is None:
            raise DataError(f"{path} is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
        encoding = match.encoding
    return data.decode(encoding).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
