"""One type for every place that may be a local path or a URI."""

import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from data_prep.errors import StorageError

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# How Arrow words the errors that may pass.
_TRANSIENT = re.compile(
    r"AWS Error (NETWORK_CONNECTION|REQUEST_TIMEOUT|INTERNAL_FAILURE|SERVICE_UNAVAILABLE|SLOW_DOWN"
    r"|THROTTLING|UNKNOWN \(HTTP status (429|5))"
)
OUTAGE_SECONDS = 300
_answered: set[str] = set()  # the stores that this process has reached


class OutageError(StorageError):
    """A remote store does not answer, which may pass."""


@dataclass(frozen=True, init=False, repr=False)
class Location:
    """An absolute local path, or a URI that pyarrow.fs understands."""

    _address: str

    def __init__(self, where: "str | os.PathLike[str] | Location") -> None:
        address = str(where) if isinstance(where, Location) else os.fspath(where)
        if _URI.match(address):
            address = address.replace("#", "%23")  # it is part of a name, and begins no fragment
        if address.startswith("file://"):
            address = unquote(urlsplit(address).path)
        if _URI.match(address):
            base, mark, query = address.partition("?")
            scheme, _, path = base.partition("://")
            address = f"{scheme}://{path.rstrip('/')}{mark}{query}"
        else:
            address = os.path.abspath(os.path.expanduser(address))
        object.__setattr__(self, "_address", address)

    def __str__(self) -> str:
        return self._address

    def __repr__(self) -> str:
        return f"Location({self._address!r})"

    def __truediv__(self, child: str) -> "Location":
        if self.is_local:
            return Location(self.local_path / child)
        base, mark, query = self._address.partition("?")
        return Location(f"{base}/{quote(child)}{mark}{query}")

    @property
    def is_local(self) -> bool:
        return not _URI.match(self._address)

    @property
    def local_path(self) -> Path:
        if not self.is_local:
            raise StorageError(f"{self} is not on this machine. Give a local path.")
        return Path(self._address)

    @property
    def name(self) -> str:
        if self.is_local:
            return self.local_path.name
        return unquote(self._address.partition("?")[0].rpartition("/")[2])

    @property
    def parent(self) -> "Location":
        if self.is_local:
            return Location(self.local_path.parent)
        base, mark, query = self._address.partition("?")
        above = base.rpartition("/")[0]
        return Location(above + mark + query) if "://" in above else self

    def exists(self) -> bool:
        with self._trying("look at"):
            return self.local_path.exists() if self.is_local else self._kind() != "NotFound"

    def is_dir(self) -> bool:
        with self._trying("look at"):
            return self.local_path.is_dir() if self.is_local else self._kind() == "Directory"

    def is_link(self) -> bool:
        return self.is_local and os.path.islink(self._address)

    def children(self) -> "list[Location]":
        """What a folder holds, by name; nothing if there is no such folder."""
        if not self.is_dir():
            return []
        with self._trying("list"):
            if self.is_local:
                names = os.listdir(self._address)
            else:
                from pyarrow.fs import FileSelector

                found = self._remote(lambda store, path: store.get_file_info(FileSelector(path)))
                names = [info.base_name for info in found]
        return [self / name for name in sorted(names)]

    def mkdir(self) -> None:
        with self._trying("create"):
            if self.is_local:
                self.local_path.mkdir(parents=True, exist_ok=True)
            else:
                self._remote(lambda store, path: store.create_dir(path))

    def read_bytes(self) -> bytes:
        with self._trying("read"):
            return self.local_path.read_bytes() if self.is_local else self._remote(_download)

    def write_bytes(self, data: bytes) -> None:
        """Write a whole file: a reader sees the old content or the new, never a part."""
        with self._trying("write"):
            if self.is_local:
                _replace(self.local_path, data)
            else:
                self._remote(lambda store, path: _upload(store, path, data))

    def read_json(self) -> Any:
        content = self.read_bytes()
        while True:
            try:
                return json.loads(content)
            except (ValueError, RecursionError) as error:
                # A remote file arrives cut short if it grows between the requests of one read.
                if self.is_local or content == (content := self.read_bytes()):
                    raise StorageError(
                        f"{self} is damaged: it is not valid JSON ({error}). "
                        "Restore it or make it again."
                    ) from error

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=1).encode() + b"\n")

    def remove(self) -> None:
        """Delete a file or a whole folder, if it is there."""
        with self._trying("remove"), suppress(FileNotFoundError):
            if not self.is_local:
                method = "delete_dir" if self.is_dir() else "delete_file"
                self._remote(lambda store, path: getattr(store, method)(path))
            elif self.is_dir() and not self.is_link():
                shutil.rmtree(self._address)
            else:
                self.local_path.unlink()

    def move(self, target: "Location") -> None:
        """Rename a file or a folder. An object store must copy it, and then delete it."""
        if self.is_local:
            target.parent.mkdir()
            with self._trying("move"):
                self.local_path.replace(target.local_path)
            return
        if self.is_dir():
            for child in self.children():
                child.move(target / child.name)
        else:
            target.write_bytes(self.read_bytes())
        self.remove()

    def _kind(self) -> str:
        return self._remote(lambda store, path: store.get_file_info(path)).type.name

    def _remote(self, action: Callable[[Any, str], Any]) -> Any:
        """Wait out an outage. A store that never answered fails at once, as it may be mistyped."""
        parts = urlsplit(self._address)
        root = f"{parts.scheme}://{parts.netloc}" + (f"?{parts.query}" if parts.query else "")
        deadline, pause = time.monotonic() + OUTAGE_SECONDS, 0.25
        while True:
            try:
                store, bucket = _filesystem(root, os.getpid())
                result = action(store, bucket.rstrip("/") + unquote(parts.path))
                _answered.add(root)
                return result
            except OSError as error:
                if not _TRANSIENT.search(str(error)):
                    raise
                if root not in _answered or time.monotonic() > deadline:
                    raise OutageError(
                        f"The store of {self} does not answer: {error}. Check its address and "
                        "the network, then repeat the command."
                    ) from error
            time.sleep(pause := min(2 * pause, 8))

    @contextmanager
    def _trying(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, NotImplementedError) as error:
            cause = (self.is_local and getattr(error, "strerror", None)) or error
            raise StorageError(
                f"Cannot {action} {self}: {cause}. Check the location and your access to it."
            ) from error


@lru_cache(maxsize=16)
def _filesystem(root: str, process: int) -> tuple[Any, str]:
    """Connecting is slow, so it is done once; a forked process needs its own connection."""
    from pyarrow.fs import FileSystem

    if root.startswith("s3://"):  # a small file is then one request, not a multipart upload
        root += f"{'&' if '?' in root else '?'}allow_delayed_open=true"
    return FileSystem.from_uri(root)


def _download(store: Any, path: str) -> bytes:
    with store.open_input_file(path) as file:  # a stream would ask for 256 KiB at a time
        return file.read()


def _upload(store: Any, path: str, data: bytes) -> None:
    if store.type_name not in ("s3", "gcs"):  # object stores need no folders
        store.create_dir(path.rpartition("/")[0])
    with store.open_output_stream(path, compression=None) as stream:
        stream.write(data)


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # not every file system can flush a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
