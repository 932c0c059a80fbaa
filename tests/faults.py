"""Stop a writer at each of its file operations, and damage each stored file in turn.

Both are generators. At each step they leave the folder in one bad state and yield what happened,
and they put it right themselves before the next:

    for how in stopped(write, folder):
        assert opens(folder), how
"""

import errno
import json
import os
import random
import shutil
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from data_prep.errors import PcvaeError

_CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir"}
_watchers = {}  # by thread


def _audit(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in _CHANGES) and (watch := _watchers.pop(threading.get_ident(), None)):
        try:
            watch(event, Path(str(arguments[0])))
        finally:
            _watchers[threading.get_ident()] = watch


sys.addaudithook(_audit)


@contextmanager
def _watched(watch):
    """`watch` is called just before each of this thread's changes to the file system."""
    _watchers[threading.get_ident()] = watch
    try:
        yield
    finally:
        del _watchers[threading.get_ident()]


def contents(folder):
    """Each file's bytes, and None for each folder, by relative path."""
    found = {}
    for path in sorted(folder.rglob("*")):
        with suppress(FileNotFoundError):  # another thread's draft
            found[path.relative_to(folder)] = None if path.is_dir() else path.read_bytes()
    return found


def restore(folder, state):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in state.items():
        if content is None:
            (folder / name).mkdir(parents=True, exist_ok=True)
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def _some(items, most, seed=0):
    chosen = random.Random(seed).sample(range(len(items)), min(len(items), most or len(items)))
    return [items[index] for index in sorted(chosen)]


def stopped(write, folder, most=None):
    """`write()` is killed before each change under `folder`; then the disk fills at each file that
    it opens. `most` takes a seeded sample of each kind."""
    before, kills, opened = contents(folder), {}, []

    def note(event, path):
        states = [contents(folder)]
        if event == "open" and folder in path.parents:
            opened.append(path)
            states.append(states[0] | {path.relative_to(folder): b""})
        for state in states:
            if state not in kills.values():
                kills[f"killed at operation {len(kills)}, {event} of {path.name}"] = state

    with _watched(note):
        write()
    assert opened, f"nothing was written in {folder}"
    for how, state in _some(list(kills.items()), most):
        restore(folder, state)
        yield how
    for room in _some(range(len(opened)), most):
        restore(folder, before)
        with _watched(_disk_with_room_for(room, folder)), suppress(PcvaeError):
            write()
        yield f"the disk filled at {opened[room].name}"


def _disk_with_room_for(files, folder):
    room = iter(range(files))

    def watch(event, path):
        if event == "open" and folder in path.parents and next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return watch


class Damage(NamedTuple):
    file: Path
    how: str


def damaged(folder, pattern="*", fields=None):
    """Each file that matches is missing, empty and cut short. In JSON, each field down to the
    third level is removed, null and mistyped; `fields` takes a seeded sample for each file."""
    before = contents(folder)
    files = {name: data for name, data in before.items() if data and name.match(pattern)}
    assert files, f"{folder} has no {pattern}"
    for name, content in files.items():
        variants = {"missing": None, "empty": b"", "cut short": content[: len(content) // 2]}
        variants |= _some(list(_edited(name.suffix, content)), fields, seed=str(name))
        for how, variant in variants.items():
            others = {key: value for key, value in before.items() if key != name}
            restore(folder, others if variant is None else others | {name: variant})
            yield Damage(folder / name, how)
    restore(folder, before)


def _edited(suffix, content):
    if suffix == ".json":
        for how, value in _edits(json.loads(content)):
            yield how, json.dumps(value).encode()
    elif suffix == ".jsonl":
        *earlier, last = content.splitlines(keepends=True)
        for how, value in _edits(json.loads(last)):
            yield how, b"".join(earlier) + json.dumps(value).encode() + b"\n"


def _edits(value, depth=3):
    if not depth or not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(len(value))[:1]:
        part, without = value[key], value.copy()
        del without[key]
        yield f"{key} removed", without
        wrong = [("null", None), ("mistyped", [7] if isinstance(part, str) else "seven")]
        deeper = [(f"> {how}", edited) for how, edited in _edits(part, depth - 1)]
        for how, replacement in wrong + deeper:
            changed = value.copy()
            changed[key] = replacement
            yield f"{key} {how}", changed
