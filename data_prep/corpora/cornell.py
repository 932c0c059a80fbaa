"""The Cornell Movie-Dialogs Corpus (Danescu-Niculescu-Mizil and Lee 2011)."""

import html
import re
from pathlib import Path

from data_prep.corpora.corpus import Corpus
from data_prep.dialogue import BadRecord, Broken, Message, Records, checked, gather
from data_prep.downloads import Release, download
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.turns import Rules

URL = "https://www.cs.cornell.edu/~cristian/data/cornell_movie_dialogs_corpus.zip"
SHA256 = "3bde8a571f615201bc2d2453e22878090719638592f774720eddec739de8c900"
_NAMES = ("movie_lines.txt", "movie_conversations.txt")
_SEPARATOR = "+++$+++"

# The scripts were scraped from pages in several encodings. Read as Windows-1252, these remain:
_REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("[¹«Õ]|(?<![A-Z])[ÔŒ](?=[a-z])", "'"),
        (r"(?<=[A-Za-z])í(?=(?:s|t|d|m|ll|re|ve)\b)", "'"),
        (r"(?<=\s)í(?=n\b)", "i"),
        ("[²³]", '"'),
        ("(?<=[a-z])[‚È]", "é"),
        (r"(?<=\band)ó|(?<=\bpre)ó", "-"),
        (r"(?<!\w)ß", "fl"),
        ("¥(?=[a-z])", "y"),
        ("\xad", ""),
    ]
]
_TAG = re.compile(r"</?(?:[ubi]|pre|html)[<>]", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")


def fetch() -> Path:
    return download(Release("cornell", {"cornell.zip": URL}, {"cornell.zip": SHA256}))


def claim(files: list[SourceFile]) -> list[SourceFile]:
    found = {file.name.name: file for file in files if file.name.name in _NAMES}
    if len(found) == 1:
        raise DataError(f"Cornell needs both {' and '.join(_NAMES)}. Give their folder or zip.")
    return [found[name] for name in _NAMES] if found else []


def read(files: list[SourceFile], warnings: list[str]) -> Records:
    lines_file, conversations_file = files
    lines = {}
    for place, line in lines_file.lines():
        try:
            if line.strip():
                id, _, _, speaker, text = _fields(line, 5)
                lines[id] = Message(speaker or None, clean(text))
        except Broken as cause:
            yield BadRecord(place, str(cause))
    for place, line in conversations_file.lines():
        try:
            if line.strip():
                ids = re.findall(r"L\d+", _fields(line, 4)[3])
                if missing := [id for id in ids if id not in lines]:
                    raise Broken(f"{_NAMES[0]} has no line {missing[0]}")
                yield gather((lines[id] for id in ids), place, None)
        except Broken as cause:
            yield BadRecord(place, str(cause))


def clean(text: str) -> str:
    """A line without its markup and mis-encoded characters."""
    if not text.isascii():
        for pattern, replacement in _REPAIRS:
            text = pattern.sub(replacement, text)
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0].replace("emdash", "mdash")), text)
    # Other angle brackets stress a word, as in <my>: the word stays.
    return " ".join(_TAG.sub("", text).replace("<", "").replace(">", "").split())


def _fields(line: str, count: int) -> list[str]:
    fields = checked(line).split(_SEPARATOR)
    if len(fields) != count:
        raise Broken(f"it has {len(fields)} fields between {_SEPARATOR} marks, not {count}")
    return [field.strip() for field in fields]


CORNELL = Corpus(fetch, claim, read, Rules(ready_turns=True))
