"""Recognise each file's format, and the split that its name gives."""

import re
from collections.abc import Callable
from itertools import islice

from data_prep.dialogue import Records
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.csv_files import find_header, read_csv
from data_prep.readers.json_files import read_json
from data_prep.readers.parquet_files import read_parquet
from data_prep.readers.plain_text import read_plain_text

READERS: dict[str, Callable[[SourceFile, PrepareOptions], Records]] = {
    "json": read_json,
    "jsonl": read_json,
    "csv": read_csv,
    "tsv": read_csv,
    "parquet": read_parquet,
    "text": read_plain_text,
}

_SUFFIXES = {f".{name}": name for name in READERS} | {".ndjson": "jsonl", ".txt": "text"}
_OTHER_KINDS = {
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".numbers"], "a spreadsheet. Save it as CSV"),
    **dict.fromkeys([".docx", ".doc", ".pdf", ".rtf", ".html"], "a document. Save it as text"),
    **dict.fromkeys([".tar", ".tgz", ".xz", ".bz2", ".7z", ".zst"], "an archive. Unpack it"),
}
_CORPUS_MARKS = {
    " __eou__": "DailyDialog's format. Name it dialogues_train.txt, or _validation or _test",
    " +++$+++ ": "Cornell's format. Give a folder with movie_lines.txt and movie_conversations.txt",
}
_ABOUT_THE_DATA = re.compile(r"(readme|licen[sc]e|notice|changelog|dataset_infos?)\b", re.I)
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)*(\{\s*"|\[\s*")')
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def is_readable(file: SourceFile) -> bool:
    """Whether a file that was found in a folder is taken to hold conversations."""
    return file.name.suffix in _SUFFIXES and not _ABOUT_THE_DATA.match(file.name.name)


def recognise(file: SourceFile, options: PrepareOptions) -> str:
    suffix = file.name.suffix
    if suffix in _OTHER_KINDS:
        raise DataError(f"{file.label} is {_OTHER_KINDS[suffix]} first.")
    if _SUFFIXES.get(suffix, "text") != "text":
        return _SUFFIXES[suffix]
    with file.open_bytes() as raw:
        if raw.read(4) == b"PAR1":
            return "parquet"
    head = file.head()
    if _STARTS_AS_JSON.match(head):
        return "json"
    for mark, cure in _CORPUS_MARKS.items():
        if mark in head.lstrip().partition("\n")[0]:
            raise DataError(f"{file.label} is in {cure}.")
    # Excel saves "Unicode text" as tab-separated .txt.
    lines = islice(filter(str.strip, head.split("\n")), 5)
    return "csv" if any(find_header(line, options) for line in lines) else "text"


def named_split(file: SourceFile) -> str | None:
    """From dev.csv, chats_test.jsonl, train-00001-of-00004.parquet or test/1.txt."""
    for part in (file.name.stem, *reversed(file.name.parent.parts)):
        words = re.findall("[a-z]+", part.lower())
        for word in words[-1:] + words[:1]:
            if word in _SPLIT_WORDS:
                return _SPLIT_WORDS[word]
    return None
