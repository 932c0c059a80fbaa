"""The JSON file that says what a folder is. It is written last."""

from typing import Any

from data_prep.errors import StorageError
from data_prep.storage import Location
from pcvae.errors import DamagedError, RunError

FORMAT_VERSION = 1


def write_manifest(file: Location, kind: str, content: dict[str, Any]) -> None:
    file.write_json({"format": f"pcvae-{kind}", "format_version": FORMAT_VERSION, **content})


def read_manifest(file: Location, kind: str, *required: str) -> dict[str, Any]:
    try:
        manifest = file.read_json()
    except StorageError as error:
        # A failed read may pass; only bytes that arrived and make no sense are damage.
        if not isinstance(error.__cause__, ValueError | RecursionError):
            raise
        raise DamagedError(str(error)) from error
    if not isinstance(manifest, dict) or manifest.get("format") != f"pcvae-{kind}":
        raise DamagedError(f"{file} does not describe a {kind}. Check the path.")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RunError(f"{file.parent} was written by a newer pcvae. Upgrade pcvae.")
    if missing := [key for key in ("format_version", *required) if key not in manifest]:
        raise DamagedError(f"{file} is damaged: it has no {missing[0]!r}. Restore it.")
    return manifest
