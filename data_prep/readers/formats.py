"""Recognise each file's format, and the split that its name gives."""

import re
from collections.abc import Callable
from itertools import islice

from data_prep.dialogue import Records
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.csv_files import is_header, read_csv
from data_prep.readers.json_files import read_json
from data_prep.readers.parlai import is_parlai, read_parlai
from data_prep.readers.parquet_files import read_parquet
from data_prep.readers.plain_text import read_plain_text
from data_prep.readers.spreadsheets import read_spreadsheet

READERS: dict[str, Callable[[SourceFile, PrepareOptions], Records]] = {
    "json": read_json,
    "jsonl": read_json,
    "csv": read_csv,
    "tsv": read_csv,
    "parquet": read_parquet,
    "text": read_plain_text,
    "spreadsheet": read_spreadsheet,
    "parlai": read_parlai,
}

_SUFFIXES = {
    **{f".{name}": name for name in ("json", "jsonl", "csv", "tsv", "parquet", "text")},
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "spreadsheet"),
    ".ndjson": "jsonl",
    ".txt": "text",
}
# What is not read: its extensions, how it starts under any other name, and what to do.
_OTHER_KINDS = [
    (
        ".srt .vtt .ass .ssa .sbv .sub",
        r"WEBVTT|\[Script Info\]|(?:\d+\s*\n)?[\d:]+[,.]\d{3} ?(?:-->|,) ?\d+:",
        "subtitles, which do not say where a speaker or a dialogue ends. Make a transcript of it",
    ),
    (
        ".html .htm .xhtml .mht .mhtml",
        r"(?i:<!doctype html|<(?:html|head|body|div|table|meta|p|ul)[\s>])",
        "HTML. Export the chat as JSON, CSV or plain text",
    ),
    (
        ".xml",
        r"<\?xml|<!--|<(?!s>|think|bos>|start_of)[\w:-]+(?:\s[^<>=]*=[^<>]*)?>\s*<\w",
        "XML. Convert it to JSON or CSV",
    ),
    (
        ".yml .yaml",
        r"(?:(?:#.*|---|%YAML.*)\n+)*(?:- - |- [a-z_]+:.*\n +[a-z_-]"
        r"|(?:[a-z_]+: .*\n+){0,5}(?!user|assistant|customer|agent)"
        r"[a-z_]+: *\n+(?: *- | +[a-z_]+:))",
        "YAML. Convert it to JSON",
    ),
    (".eml .mbox .msg .pst", r"From \S+@\S+ |Received: |Return-Path: ", "e-mail. Export it as CSV"),
    (".docx .doc .odt .pdf .rtf .pages", r"%PDF-|\{\\rtf", "a document. Save it as text"),
    (".numbers", "", "a Numbers spreadsheet. Save it as CSV or Excel"),
    (".db .sqlite .sqlite3 .sql", "", "a database. Export its messages as CSV"),
    (".toml .ini", "", "a settings file. Convert it to JSON"),
    (".tar .tgz .xz .bz2 .7z .zst .rar", "", "an archive. Unpack it"),
]
_CORPUS_MARKS = {
    " __eou__": "DailyDialog's format. Name it dialogues_train.txt, or _validation or _test",
    " +++$+++ ": "Cornell's format. Give a folder with movie_lines.txt and movie_conversations.txt",
}
_ABOUT_THE_DATA = re.compile(r"(readme|licen[sc]e|notice|changelog|dataset_infos?)\b", re.I)
# What the exports of Slack, ChatGPT, Claude and Facebook hold beside their conversations.
_BESIDE_THE_DATA = re.compile(
    r"(users?|channels|groups|dms|mpims|canvases|lists|integration_logs|file_conversations"
    r"|huddle_transcripts|message_feedback|model_comparisons|shared_conversations|projects"
    r"|memories|autofill_information|secret_conversations)\.json"
)
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)*(\{\s*"|\[\s*")')
_TWO_CELLS = re.compile(r"(?![^\t]*:[ \t])(?![^\t]*\t[^\t]*:[ \t])[^\t]+\t")  # and no speaker
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def is_readable(file: SourceFile) -> bool:
    """Whether a file that was found in a folder is taken to hold conversations."""
    if _BESIDE_THE_DATA.fullmatch(file.name.name):
        return bool(re.search(r'"(messages|conversations?|turns|prompt)"\s*:', file.head()))
    return file.name.suffix in _SUFFIXES and not _ABOUT_THE_DATA.match(file.name.name)


def recognise(file: SourceFile, options: PrepareOptions) -> str:
    suffix = file.name.suffix
    for suffixes, _, cure in _OTHER_KINDS:
        if suffix in suffixes.split():
            raise DataError(f"{file.label} is {cure} first.")
    with file.open_bytes() as raw:
        magic = raw.read(4)
    if magic == b"PAR1" or suffix == ".parquet":
        return "parquet"
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return "spreadsheet"
    head = file.head()
    for _, start, cure in _OTHER_KINDS:
        if start and re.match(start, head.lstrip()):
            raise DataError(f"{file.label} is {cure} first, or give --format if it is not.")
    if _SUFFIXES.get(suffix, "text") not in ("text", "spreadsheet"):
        return _SUFFIXES[suffix]
    if _STARTS_AS_JSON.match(head):
        return "json"
    if is_parlai(head):
        return "parlai"
    for mark, cure in _CORPUS_MARKS.items():
        if mark in head.lstrip().partition("\n")[0]:
            raise DataError(f"{file.label} is in {cure}.")
    # Excel saves "Unicode text" as tab-separated .txt.
    lines = islice(filter(str.strip, head.split("\n")), 5)
    if any(is_header(line, options) for line in lines):
        return "csv"
    filled = [line.strip() for line in head.split("\n") if line.strip()]
    if len(filled) > 2 and sum(bool(_TWO_CELLS.match(line)) for line in filled) > 0.9 * len(filled):
        raise DataError(
            f"{file.label} is a table whose header is missing or not recognised. Head its columns, "
            "as with context and response; or give --format text if each line is one turn."
        )
    return _SUFFIXES.get(suffix, "text")


def named_split(file: SourceFile) -> str | None:
    """From dev.csv, chats_test.jsonl, train-00001-of-00004.parquet or test/1.txt."""
    for part in (file.name.stem, *reversed(file.name.parent.parts)):
        words = re.findall("[a-z]+", part.lower())
        for word in words[-1:] + words[:1]:
            if word in _SPLIT_WORDS:
                return _SPLIT_WORDS[word]
    return None
