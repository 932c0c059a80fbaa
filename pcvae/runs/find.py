"""From what a user calls RUN to a checkpoint, and where runs go when they are not told."""

import os
import time
import uuid
import zlib
from contextlib import suppress

import platformdirs
from typing_extensions import TypedDict

from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.errors import DamagedError, RunError
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint, FileName
from pcvae.runs.manifest import read_manifest
from pcvae.runs.run import MANIFEST as RUN_MANIFEST
from pcvae.runs.run import Run

SEARCH_MANIFEST = "search.json"

Place = str | os.PathLike[str] | Location


class _Search(TypedDict):
    best_trial: FileName | None


def find_checkpoint(place: Place, last: bool = False) -> Checkpoint:
    """An export or checkpoint itself; a run's best or last; the same of a search's best trial."""
    location = Location(place)
    if not location.exists():
        raise RunError(f"There is nothing at {location}. Give the folder of a run or an export.")
    if location.is_dir():
        if (location / SEARCH_MANIFEST).exists():
            location = _best_trial(location)
        if (run := Run(location)).exists():
            return run.latest() if last else run.best()
        if (location / checkpoint.MANIFEST).exists():
            return Checkpoint(location)
    raise RunError(
        f"{location} is not a run, a search or an exported model: it has no {RUN_MANIFEST}, "
        f"{SEARCH_MANIFEST} or {checkpoint.MANIFEST}. Make one with `pcvae train`."
    )


def _best_trial(search: Location) -> Location:
    name = read_manifest(search / SEARCH_MANIFEST, "search", _Search)["best_trial"]
    if name is None:
        raise RunError(f"No trial of {search} has a score yet. Let the search go on.")
    if (trial := search / "trials" / name).is_link() or trial.parent.is_link():
        raise DamagedError(f"{trial} is behind a link. Put the folder itself in its place.")
    return trial


def user_folder() -> Location:
    """Holds unnamed runs and saved chats. It is not the working folder, which a job may lose."""
    return Location(os.environ.get("PCVAE_HOME") or platformdirs.user_data_dir("pcvae"))


def new_run_location(label: str) -> Location:
    name = f"{label}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return user_folder() / "runs" / name


def remember(location: Location) -> None:
    """Note a run or search for `newest_run`. A home that cannot be written must not stop it."""
    note = user_folder() / "recent" / f"{zlib.crc32(str(location).encode()):08x}.json"
    with suppress(PcvaeError):
        note.write_json({"format_version": 1, "location": str(location), "time": time.time()})


def newest_run() -> Location:
    """The run or search most recently started here that has a checkpoint."""
    notes = []
    for file in (user_folder() / "recent").children():
        with suppress(PcvaeError, KeyError, TypeError, ValueError):
            note = file.read_json()
            notes.append((float(note["time"]), Location(note["location"])))
    for _, location in sorted(notes, key=lambda note: -note[0]):
        with suppress(PcvaeError):
            find_checkpoint(location, last=True)
            return location
    raise RunError("There is no trained model yet. Make one with `pcvae train`, or name a run.")
