"""The chat's file of macros, and the changes that are made to it from there."""

from collections.abc import Callable
from pathlib import Path

from client.errors import ChatError
from data_prep.storage import Location
from pcvae.macros.edit import BLANK_FILE, with_ban, with_macro
from pcvae.macros.file import MacroFile, parse
from pcvae.macros.macro import Macro
from pcvae.macros.names import new_name
from pcvae.macros.template import Template
from pcvae.macros.watch import WatchedFile
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.macros import macro_source, read_learnt

NEW_FILE = "macros.yaml"


class Macros:
    """With no file given, the first change starts one in the working folder."""

    def __init__(self, checkpoint: Checkpoint, path: str | Path | None) -> None:
        self._learnt, self._own = read_learnt(checkpoint), macro_source(checkpoint, None)
        self._watched = None if path is None else WatchedFile(path, self._learnt)

    @property
    def path(self) -> Path | None:
        return self._watched.path if self._watched else None

    def current(self) -> MacroFile:
        return self._watched.current() if self._watched else self._own()

    def problem(self) -> str:
        self.current()
        return self._watched.problem if self._watched else ""

    def every(self) -> dict[str, Macro]:
        return {each.name: each for each in self.current().with_learnt(self._learnt)}

    def ban(self, phrase: str) -> None:
        self._edit(lambda source: with_ban(source, phrase))

    def reword(self, macro: Macro, text: str) -> None:
        is_learnt = any(each.template.key == macro.template.key for each in self._learnt.macros)
        replaces = macro.replaces or [macro.text] * is_learnt
        self._edit(lambda old: with_macro(old, Macro(macro.name, text, {}, replaces=replaces)))

    def add(self, text: str, message: str) -> None:
        taken = {
            *self.every(),
            *(each.name for each in (*self._learnt.macros, *self.current().macros)),
        }
        name = new_name(Template((text,), ()), taken)
        self._edit(lambda source: with_macro(source, Macro(name, text, {}, examples=[message])))

    def _edit(self, change: Callable[[str], str]) -> None:
        if problem := self.problem():
            raise ChatError(f"Mend the file first. {problem}")
        path = self.path or Path(NEW_FILE)
        if self.path is None and path.exists():
            raise ChatError(f"{path} exists. To change it, start the chat with --macros {path}")
        source = change(self.current().source or BLANK_FILE)
        parse(source, self._learnt, path.name)
        Location(path.resolve()).write_bytes(source.encode(errors="replace"))
        self._watched = self._watched or WatchedFile(path, self._learnt)
