"""From what the user names to a stream of dialogues: which files are read, and by which reader."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import groupby, islice
from pathlib import Path

from data_prep.corpora import CORPORA, RECOGNISED, Corpus
from data_prep.dialogue import SPLITS, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile, list_files
from data_prep.options import PrepareOptions
from data_prep.readers.json_files import read_json
from data_prep.readers.plain_text import is_parlai, read_parlai, read_plain_text
from data_prep.readers.tables import is_header, read_csv, read_parquet, read_spreadsheet
from data_prep.shards import holds_prepared_data
from data_prep.storage import Location
from data_prep.turns import Rules

_READERS: dict[str, Callable[[SourceFile, PrepareOptions], Records]] = {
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


@dataclass
class Source:
    name: str
    files: list[SourceFile]
    records: Records
    given_splits: frozenset[str]  # those that the hash must leave alone
    rules: Rules = field(default_factory=Rules)
    warnings: list[str] = field(default_factory=list)


def open_source(
    source: str | os.PathLike[str] | Corpus, options: PrepareOptions, stack: ExitStack
) -> Source:
    """A corpus or its name, or a file, folder or zip; a path wins over a name."""
    if isinstance(source, Corpus):
        return _published(source.name, source, source.claim(list_files(source.fetch(), stack)))
    name = os.fspath(source)
    location = Location(name)
    if not name or not location.is_local:
        raise DataError(f"{name!r} is not a local path. Copy the files to this machine first.")
    is_prepared = holds_prepared_data(location)
    # After `prepare multiwoz --out multiwoz`, the name still means the corpus.
    if name.lower() in CORPORA and (
        is_prepared or not (location.children() or os.path.isfile(name))
    ):
        return open_source(CORPORA[name.lower()], options, stack)
    if is_prepared:
        raise DataError(f"{name} is prepared data already. Train on it with --data {name}.")
    if not location.exists():
        close = get_close_matches(name.lower(), CORPORA, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Corpora: {', '.join(CORPORA)}."
        raise DataError(f"There is no file, folder or corpus called {name}. {hint}")

    path = location.local_path if name.startswith(("~", "file://")) else Path(name)
    files = list_files(path, stack)
    for file in files:
        file.encoding = options.encoding
    for corpus in () if options.select or options.line_pattern else RECOGNISED.values():
        if options.format in (None, corpus.name) and (claimed := corpus.claim(files)):
            return _published(name, corpus, claimed)
    if options.format in RECOGNISED:
        raise DataError(f"{name} does not hold the files of {options.format}. Leave --format out.")
    return _own_files(name, files, path.is_file() and len(files) == 1, options)


def _published(name: str, corpus: Corpus, files: list[SourceFile]) -> Source:
    has_splits = any(file.split == "train" for file in files)
    for file in files:
        file.format, file.split = corpus.name, file.split if has_splits else None
    given = frozenset(SPLITS if has_splits else ())
    warnings: list[str] = []
    return Source(name, files, corpus.read(files, warnings), given, corpus.rules, warnings)


def _own_files(name: str, found: list[SourceFile], alone: bool, options: PrepareOptions) -> Source:
    # With --format, files of any name are read, unless some have a name that we know.
    files = [file for file in found if alone or _is_readable(file)]
    files = files or (found if options.format or options.line_pattern else [])
    if not files:
        for file in found[:20]:
            if file.name.suffix in (".html", ".htm", ".xml", ".srt", ".vtt", ".yml", ".yaml"):
                _recognise(file, options)  # refuses it by name
        raise DataError(
            f"{name} holds no .json, .jsonl, .csv, .tsv, .parquet, .xlsx or .txt file. "
            "Give a file of conversations, or name the files' format with --format."
        )
    for file in files:
        file.format = (
            options.format or (options.line_pattern and "text") or _recognise(file, options)
        )
        file.split = file.named_split()
        if options.select and file.format not in ("json", "jsonl", "parquet"):
            raise DataError(f"--select reads JSON and Parquet, and {file.label} is {file.format}.")
    records = _records(files, options)
    source = Source(name, files, records, _settle_splits(files))
    if ignored := [str(file.name) for file in found if file.format is None]:
        more = f" and {len(ignored) - 5:,} more" if len(ignored) > 5 else ""
        source.warnings.append(f"Not read as conversations: {', '.join(ignored[:5])}{more}.")
    return source


def _records(files: list[SourceFile], options: PrepareOptions) -> Records:
    def channel(file: SourceFile) -> object:
        is_day = file.format == "json" and re.fullmatch(r"\d{4}-\d\d-\d\d", file.name.stem)
        return file.name.parent if is_day and '"ts"' in file.head() else id(file)

    for _, (file, *later) in groupby(files, channel):
        reader = _READERS[str(file.format)]
        yield from read_json(file, options, *later) if later else reader(file, options)


def _settle_splits(files: list[SourceFile]) -> frozenset[str]:
    """The splits that file names give. With nothing left to train on, names mean nothing."""
    splits = {file.split for file in files}
    if splits <= {"validation", "test"}:
        for file in files:
            file.split = None
        return frozenset()
    return frozenset(split for split in splits if split)


def _is_readable(file: SourceFile) -> bool:
    """Whether a file that was found in a folder is taken to hold conversations."""
    if _BESIDE_THE_DATA.fullmatch(file.name.name):
        return bool(re.search(r'"(messages|conversations?|turns|prompt)"\s*:', file.head()))
    return file.name.suffix in _SUFFIXES and not _ABOUT_THE_DATA.match(file.name.name)


def _recognise(file: SourceFile, options: PrepareOptions) -> str:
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
            "as with context and response; or give --format text if each line is one turn, "
            "or --line-pattern if it is a log."
        )
    return _SUFFIXES.get(suffix, "text")
