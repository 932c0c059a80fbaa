"""From what the user names to a stream of dialogues."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from data_prep.corpora.chitchat import CHITCHAT
from data_prep.corpora.cornell import CORNELL
from data_prep.corpora.dailydialog import DAILYDIALOG
from data_prep.corpora.multiwoz import MULTIWOZ
from data_prep.corpora.sgd import SGD
from data_prep.dialogue import SPLITS, Records
from data_prep.errors import DataError
from data_prep.files import SourceFile, list_files
from data_prep.options import PrepareOptions
from data_prep.readers.formats import READERS, is_readable, named_split, recognise
from data_prep.shards import holds_prepared_data
from data_prep.storage import Location
from data_prep.turns import Rules

# SGD comes first, since MultiWOZ 2.2 borrowed its layout.
RECOGNISED = {"sgd": SGD, "multiwoz": MULTIWOZ, "cornell": CORNELL, "dailydialog": DAILYDIALOG}
CORPORA = {**RECOGNISED, "chitchat": CHITCHAT}


@dataclass
class Source:
    name: str
    files: list[SourceFile]
    records: Records
    given_splits: frozenset[str]  # those that the hash must leave alone
    rules: Rules = field(default_factory=Rules)
    warnings: list[str] = field(default_factory=list)


def open_source(
    source: str | os.PathLike[str], options: PrepareOptions, stack: ExitStack
) -> Source:
    """A corpus name, or a file, folder or zip; a path wins over a name."""
    name = os.fspath(source)
    location = Location(name)
    if not name or not location.is_local:
        raise DataError(f"{name!r} is not a local path. Copy the files to this machine first.")
    is_prepared = holds_prepared_data(location)
    # After `prepare multiwoz --out multiwoz`, the name still means the corpus.
    if name.lower() in CORPORA and (
        is_prepared or not (location.children() or os.path.isfile(name))
    ):
        return open_corpus(name.lower(), stack)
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
    for corpus in RECOGNISED:
        if options.format in (None, corpus) and (claimed := CORPORA[corpus].claim(files)):
            return _published(name, corpus, claimed)
    if options.format in RECOGNISED:
        raise DataError(f"{name} does not hold the files of {options.format}. Leave --format out.")
    return _own_files(name, files, path.is_file() and len(files) == 1, options)


def open_corpus(name: str, stack: ExitStack) -> Source:
    corpus = CORPORA[name]
    return _published(name, name, corpus.claim(list_files(corpus.fetch(), stack)))


def _published(name: str, corpus: str, files: list[SourceFile]) -> Source:
    has_splits = any(file.split == "train" for file in files)
    for file in files:
        file.format, file.split = corpus, file.split if has_splits else None
    given = frozenset(SPLITS if has_splits else ())
    warnings: list[str] = []
    records = CORPORA[corpus].read(files, warnings)
    return Source(name, files, records, given, CORPORA[corpus].rules, warnings)


def _own_files(name: str, found: list[SourceFile], alone: bool, options: PrepareOptions) -> Source:
    # With --format, files of any name are read, unless some have a name that we know.
    files = [file for file in found if alone or is_readable(file)]
    files = files or (found if options.format else [])
    if not files:
        for file in found[:20]:
            if file.name.suffix in (".html", ".htm", ".xml", ".srt", ".vtt", ".yml", ".yaml"):
                recognise(file, options)  # refuses it by name
        raise DataError(
            f"{name} holds no .json, .jsonl, .csv, .tsv, .parquet, .xlsx or .txt file. "
            "Give a file of conversations, or name the files' format with --format."
        )
    for file in files:
        file.format = options.format or recognise(file, options)
        file.split = named_split(file)
    records = (record for file in files for record in READERS[str(file.format)](file, options))
    source = Source(name, files, records, _settle_splits(files))
    if ignored := [str(file.name) for file in found if file.format is None]:
        more = f" and {len(ignored) - 5:,} more" if len(ignored) > 5 else ""
        source.warnings.append(f"Not read as conversations: {', '.join(ignored[:5])}{more}.")
    return source


def _settle_splits(files: list[SourceFile]) -> frozenset[str]:
    """The splits that file names give. With nothing left to train on, names mean nothing."""
    splits = {file.split for file in files}
    if splits <= {"validation", "test"}:
        for file in files:
            file.split = None
        return frozenset()
    return frozenset(split for split in splits if split)
