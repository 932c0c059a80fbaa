"""The macros that a checkpoint holds: those it has learnt, and in an export perhaps a file."""

import json
import os
from collections.abc import Callable

from pcvae.macros.file import MacroFile, parse
from pcvae.macros.macro import Learnt
from pcvae.macros.watch import WatchedFile
from pcvae.runs.checkpoint import MACRO_FILE, MACROS, Checkpoint

MacroPath = str | os.PathLike[str]
MacroSource = Callable[[], MacroFile]


def read_learnt(checkpoint: Checkpoint | None) -> Learnt:
    if checkpoint is None or MACROS not in checkpoint.files:
        return Learnt()
    return Learnt.from_bytes(checkpoint.read(MACROS))


def macro_source(checkpoint: Checkpoint, path: MacroPath | None) -> MacroSource:
    """Gives the file as it now stands. With no path, that is the checkpoint's own."""
    if path is not None:
        return WatchedFile(path, read_learnt(checkpoint)).current
    own = MacroFile()
    if MACRO_FILE in checkpoint.files:
        source = json.loads(checkpoint.read(MACRO_FILE))["yaml"]
        own = parse(source, read_learnt(checkpoint), MACRO_FILE)
    return lambda: own
