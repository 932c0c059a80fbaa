"""A file of macros that may change while a model runs."""

import os
import threading
import warnings
from contextlib import suppress
from pathlib import Path

from data_prep.errors import PcvaeError
from data_prep.text import read_text
from pcvae.errors import MacroError, MacroWarning
from pcvae.macros.file import MOST_BYTES, MacroFile, parse
from pcvae.macros.macro import Learnt


class WatchedFile:
    def __init__(self, path: str | os.PathLike[str], learnt: Learnt) -> None:
        self.path, self.learnt = Path(path).expanduser().absolute(), learnt
        self.problem = ""  # why the file as it now stands is not in use
        self._lock, self._seen = threading.Lock(), self._state()
        self._file = self._read()

    def current(self) -> MacroFile:
        """The same object until the file changes. A broken file leaves the last good one."""
        with self._lock:
            if (state := self._state()) != self._seen:
                self._seen = state
                try:
                    self._file, self.problem = self._read(), ""
                except PcvaeError as error:
                    self.problem = f"{error} The earlier macros stay in use."
                    warnings.warn(self.problem, MacroWarning, stacklevel=1)
            return self._file

    def _state(self) -> tuple[int, ...]:
        with suppress(OSError):
            found = self.path.stat()
            return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino
        return ()

    def _read(self) -> MacroFile:
        if not (self._seen and self.path.is_file()):
            raise MacroError(f"There is no file {self.path}. `pcvae macros RUN --out` writes one.")
        if self._seen[0] > MOST_BYTES:
            raise MacroError(f"{self.path} is over the limit of {MOST_BYTES // 2**20} MiB.")
        lines = read_text(self.path).replace("\xa0", " ").splitlines()  # as pasted from a web page
        return parse("\n".join([*lines, ""]), self.learnt, self.path.name)
