"""What `ray job submit` means for a command's paths. Imports no Ray."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from data_prep.dataset import PreparedData
from data_prep.errors import StorageError
from data_prep.shards import MANIFEST
from data_prep.storage import Location
from pcvae.runs.find import user_folder


def job_environment() -> dict[str, Any]:
    """The runtime environment that this process was submitted with; empty if it was not."""
    config = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    return config.get("runtime_env") or {}


def lasting(place: str) -> Location:
    """Ray deletes its copy of `--working-dir`, so a relative path means what it would without
    that option: it starts from the folder in which this node's Ray was started."""
    if not _is_in_upload(place):
        return Location(place)
    return Location(_ray_folder() / os.path.relpath(place))


def uploaded_or_lasting(place: str) -> Location:
    """For something to read: the uploaded copy if there is one."""
    return Location(place) if _is_in_upload(place) and os.path.exists(place) else lasting(place)


def lasting_data(place: str) -> Location:
    """Uploaded data is copied out, because `evaluate` and a resumed run look for it again."""
    source = uploaded_or_lasting(place)
    if not _is_in_upload(str(source)):
        return source
    kept = user_folder() / "data" / PreparedData(source).fingerprint
    if not (kept / MANIFEST).exists():
        without_manifest = shutil.ignore_patterns(MANIFEST)
        try:
            shutil.copytree(str(source), str(kept), ignore=without_manifest, dirs_exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot keep {place} in {kept}: {error}. Make room.") from error
        (kept / MANIFEST).write_bytes((source / MANIFEST).read_bytes())
    return kept


def _is_in_upload(place: str) -> bool:
    location = Location(place)
    uploaded = "working_dir" in job_environment()
    return uploaded and location.is_local and location.local_path.is_relative_to(Path.cwd())


def _ray_folder() -> Path:
    import psutil

    raylets = [process for process in psutil.Process().parents() if process.name() == "raylet"]
    return Path(raylets[0].cwd()) if raylets else user_folder().local_path
