"""The files that a path stands for: itself, a folder's, or an archive's."""

import gzip
import io
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from data_prep import limits
from data_prep.dialogue import Place
from data_prep.errors import DataError, StorageError
from data_prep.text import open_text

_CLUTTER = re.compile(r"[.]|~\$|__MACOSX$|shards-[0-9a-f]{16}$")
_GZIP_MAGIC = b"\x1f\x8b"
_DEEPEST_ARCHIVE = 3
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}

Lines = Iterator[tuple[Place, str]]
Opener = Callable[[], IO[Any]]  # in binary mode


class _Member(io.RawIOBase):
    """An unpacked file: a range of a temporary file."""

    def __init__(self, store: IO[bytes], start: int, size: int) -> None:
        self._store, self._start, self._size, self._at = store, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._store.seek(self._start + self._at)
        data = self._store.read(max(0, min(len(buffer), self._size - self._at)))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


@dataclass
class SourceFile:
    """A plain local file, and what has been learnt about it for the report."""

    opener: Opener
    name: PurePosixPath  # within the source, without ".gz", its extension in lower case
    label: str  # as the user knows it
    encoding: str | None = None
    format: str | None = None
    split: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    facts_columns: set[str] = field(default_factory=set)  # those of the named ones that it has
    reading: list[str] = field(default_factory=list)  # how it was understood, in words

    def note(self, reading: str) -> None:
        if reading not in self.reading:
            self.reading.append(reading)

    def note_gap(self, seconds: float) -> None:
        if seconds:
            self.note(f"a pause of over {timedelta(seconds=seconds)} ends a dialogue (see --gap)")

    def named_split(self) -> str | None:
        """From dev.csv, chats_test.jsonl, train-00001-of-00004.parquet or test/1.txt."""
        for part in (self.name.stem, *reversed(self.name.parent.parts)):
            words = re.findall("[a-z]+", part.lower())
            for word in words[-1:] + words[:1]:
                if word in _SPLIT_WORDS:
                    return _SPLIT_WORDS[word]
        return None

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as file:
                yield file
        except OSError as error:
            raise StorageError(f"Cannot read {self.label}: {error.strerror or error}.") from error

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """Undecodable bytes become lone surrogates, so that only their record is refused."""
        with (
            self.open_bytes() as raw,
            open_text(raw, self.label, self.encoding, "surrogateescape") as file,
        ):
            self.encoding = file.encoding
            try:
                yield file
            except UnicodeError as error:
                raise DataError(
                    f"{self.label} is cut short or is not {file.encoding} ({error}). "
                    "Save it as UTF-8, or name its encoding with --encoding."
                ) from error

    def head(self) -> str:
        with self.open() as file:
            return file.read(2**16).removeprefix("\ufeff")

    def lines(self) -> Lines:
        with self.open() as file:
            read = iter(lambda: file.readline(limits.MAX_RECORD_BYTES + 1), "")
            for number, line in enumerate(read, 1):
                place = Place(self.label, number)
                limits.check_record_size(len(line), place)
                yield place, line.removeprefix("\ufeff")

    def filled_lines(self) -> Lines:
        return ((place, line) for place, line in self.lines() if line.strip())


def list_files(source: Path, stack: ExitStack) -> list[SourceFile]:
    """Every file in the source, in a fixed order. Those of archives last until `stack` closes.

    They are unpacked into a file without a name, which not even a killed process leaves behind.
    """
    if not (source.is_dir() or source.is_file()):
        raise DataError(f"{source} is a pipe or a device. Save its content to a file first.")
    files: list[SourceFile] = []
    store = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    for path in _walk(source) if source.is_dir() else [source]:
        name = PurePosixPath(path.relative_to(source).as_posix() if path != source else path.name)
        file = SourceFile(partial(path.open, "rb"), name, str(path))
        files += _Unpacker(file, store).unpack(file)
    return sorted(files, key=lambda file: file.name.parts)


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise StorageError(f"Cannot list {error.filename}: {error.strerror}.") from error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        is_prepared_data = any(name.startswith("shards-") for name in folders)
        if (real := os.path.realpath(parent)) in seen:  # a link back into the folder
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _CLUTTER.match(name))
        for name in names:
            path = Path(parent, name)
            is_ours = is_prepared_data and name == "manifest.json"
            if not (is_ours or _CLUTTER.match(name)) and (path.is_file() or not path.exists()):
                yield path


class _Unpacker:
    """Opens one archive and those inside it, all within one allowance."""

    def __init__(self, archive: SourceFile, store: IO[bytes]) -> None:
        self._archive, self._store = archive, store
        with archive.open_bytes() as file:
            packed = file.seek(0, os.SEEK_END)
        self._allowance = limits.unpacking_allowance(packed)
        self._bytes = self._files = 0

    def unpack(self, file: SourceFile, depth: int = 0) -> Iterator[SourceFile]:
        with file.open_bytes() as raw:
            is_gzip = raw.read(2) == _GZIP_MAGIC
        if file.name.suffix.lower() == ".gz":  # browsers may unpack it and keep the name
            file.name = file.name.with_suffix("")
        file.name = file.name.with_suffix(file.name.suffix.lower())
        if not is_gzip and file.name.suffix != ".zip":
            yield file
            return
        if depth == _DEEPEST_ARCHIVE:
            raise DataError(f"{file.label} lies inside {depth} archives. Unpack it first.")
        try:
            members = self._gunzip(file) if is_gzip else self._unzip(file)
        except (zipfile.BadZipFile, zlib.error, EOFError, StorageError, RuntimeError) as error:
            raise DataError(
                f"{file.label} cannot be unpacked: {error}. Copy it again, or unpack it yourself."
            ) from error
        for member in members:
            yield from self.unpack(member, depth + 1)

    def _gunzip(self, file: SourceFile) -> list[SourceFile]:
        with file.open_bytes() as raw, gzip.open(raw) as content:
            return [SourceFile(self._copy(content, charge=True), file.name, file.label)]

    def _unzip(self, file: SourceFile) -> list[SourceFile]:
        folder = file.name.with_suffix("")
        members = []
        with file.open_bytes() as raw, zipfile.ZipFile(raw) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            # Declared sizes can be trusted: zipfile never reads past them.
            self._charge(sum(entry.file_size for entry in entries), len(entries))
            for entry in entries:
                inner = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/"))
                if not any(_CLUTTER.match(part) for part in inner.parts):
                    with archive.open(entry) as content:
                        opener = self._copy(content, charge=False)
                    members.append(SourceFile(opener, folder / inner, f"{file.label}/{inner}"))
        return members

    def _copy(self, content: IO[bytes] | gzip.GzipFile, charge: bool) -> Opener:
        start, size = self._store.seek(0, os.SEEK_END), 0
        while block := content.read(2**20):
            self._charge(len(block) if charge else 0)
            self._store.seek(start + size)  # the archive may itself be read from the store
            size += self._store.write(block)
        return lambda: io.BufferedReader(_Member(self._store, start, size), 2**16)

    def _charge(self, size: int, files: int = 0) -> None:
        self._bytes += size
        self._files += files
        if self._bytes > self._allowance or self._files > limits.MAX_ARCHIVE_FILES:
            raise DataError(
                f"{self._archive.label} unpacks to more than the limit for its size: "
                f"{self._allowance >> 20:,} MiB or {limits.MAX_ARCHIVE_FILES:,} files. "
                "If you trust it, unpack it yourself and give the result."
            )
