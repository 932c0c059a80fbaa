"""Pretrained word vectors in GloVe's text format."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from data_prep.cache import Release, download
from data_prep.errors import DataError, StorageError
from data_prep.limits import MAX_RECORD_BYTES, check_record_size
from data_prep.storage import Location
from data_prep.text import open_text

GLOVE_URL = "https://nlp.stanford.edu/data/glove.6B.zip"
GLOVE_NAMES = tuple(f"glove.6B.{size}d" for size in (50, 100, 200, 300))


def read_word_vectors(
    source: str | os.PathLike[str] | Location, words: Iterable[str], dimensions: int | None = None
) -> dict[str, np.ndarray]:
    """The float32 vector of each of `words` that the source has.

    `source` is a text file, a zip, a path into a zip (glove.6B.zip/glove.6B.50d.txt), or a name
    such as glove.6B.200d, which is downloaded once. `dimensions` chooses among a zip's files.
    """
    wanted = set(words)
    vectors: dict[str, np.ndarray] = {}
    size = 0
    with (
        _open(str(source), dimensions) as raw,
        open_text(raw, str(source), None, "replace") as file,
    ):
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES + 1), ""), 1):
            where = f"{source}, line {number}"
            check_record_size(len(line), where)
            word, *rest = line.lstrip("\ufeff").split(None, 1) or [""]
            if not word or (not size and re.fullmatch(r"\W*\d+\s+\d+\s*", line)):
                continue  # an empty line, or word2vec's heading
            if size and word not in wanted:
                continue
            values = "".join(rest).split()
            if size and len(values) > size and not _is_number(values[0]):
                continue  # an entry with a space in it, such as ". . ."
            vector = _vector(values, size or len(values), where)
            size = len(vector)
            if word in wanted:
                vectors.setdefault(word, vector)
    if not size:
        raise DataError(f"{source} is empty. Give a file with a word and its numbers on each line.")
    return vectors


def _vector(values: list[str], size: int, where: str) -> np.ndarray:
    if not values or len(values) != size or not all(map(_is_number, values)):
        raise DataError(
            f"{where}: expected a word and then {size or 'its'} finite numbers, between spaces. "
            "Give a file in GloVe's text format."
        )
    return np.array(values, np.float32)


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) < 1e38
    except ValueError:
        return False


@contextmanager
def _open(source: str, dimensions: int | None) -> Iterator[IO[bytes]]:
    path, member = Location(source).local_path, ""
    if source in GLOVE_NAMES and not path.exists():
        release = Release("glove", {"glove.6B.zip": GLOVE_URL}, check=_check_download)
        path, member = download(release) / "glove.6B.zip", f"{source}.txt"
    elif path.parent.is_file():
        path, member = path.parent, path.name
    if not path.is_file():
        raise DataError(
            f"There are no word vectors at {source}. "
            f"Give a file, or one of {', '.join(GLOVE_NAMES)}."
        )
    try:
        if member or path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                yield archive.open(_choose(archive, member, dimensions))
        else:
            with path.open("rb") as file:
                yield file
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError) as error:
        raise DataError(f"{path} is damaged: {error}. Delete it and fetch it again.") from error
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror or error}.") from error


def _choose(archive: zipfile.ZipFile, member: str, dimensions: int | None) -> str:
    names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
    chosen = [name for name in names if not member or Path(name).name == member]
    if len(chosen) > 1:
        chosen = [name for name in chosen if f".{dimensions}d." in name]
    if len(chosen) != 1:
        raise DataError(
            f"{archive.filename} holds {', '.join(names[:10]) or 'nothing'}. "
            f"Choose one, as in {archive.filename}/NAME."
        )
    return chosen[0]


def _check_download(folder: Path) -> None:
    if not zipfile.is_zipfile(folder / "glove.6B.zip"):
        raise DataError("it is not a zip file.")
