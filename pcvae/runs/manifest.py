"""The JSON file that says what a folder is. It is written last."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from data_prep.errors import StorageError
from data_prep.storage import Location
from pcvae.errors import DamagedError, NewerError
from pcvae.runs.migration import upgraded_manifest

T = TypeVar("T")

# Raise a format's version when the release before would misread it. Older versions stay readable.
VERSIONS = {
    "checkpoint": 3,
    "run": 1,
    "plan names": 1,
    "heartbeat": 1,
    "search": 3,
    "cell": 1,
    "study plan": 1,
    "ranking": 1,
    "rating": 1,
}

_adapter: Any = cache(TypeAdapter)


def write_manifest(file: Location, kind: str, content: Mapping[str, Any]) -> None:
    file.write_json({"format": f"pcvae-{kind}", "format_version": VERSIONS[kind], **content})


def read_manifest(file: Location, kind: str, shape: type[T] = dict) -> T:  # type: ignore[assignment]
    """The content, checked against `shape`: the type that it was written from."""
    try:
        manifest = file.read_json()
    except StorageError as error:
        # A failed read may pass; only bytes that arrived and make no sense are damage.
        if not isinstance(error.__cause__, ValueError | RecursionError):
            raise
        raise DamagedError(str(error)) from error
    if not isinstance(manifest, dict) or manifest.get("format") != f"pcvae-{kind}":
        raise DamagedError(f"{file} does not describe a {kind}. Check the path.")
    if not isinstance(version := manifest.get("format_version"), int):
        raise damaged(file, "it has no format_version")
    if version > VERSIONS[kind]:
        raise newer(file, f"its {kind} format is {version}, and this one reads {VERSIONS[kind]}")
    return as_shape(shape, upgraded_manifest(kind, manifest), file)


def as_shape(shape: type[T], value: Any, file: Location) -> T:
    try:
        return _adapter(shape).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(file, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def damaged(file: Location, cause: object) -> DamagedError:
    return DamagedError(f"{file} is damaged ({str(cause).rstrip('.')}). Restore it.")


def newer(file: Location, sign: object) -> NewerError:
    return NewerError(
        f"{file} was written by a newer pcvae ({str(sign).rstrip('.')}). Upgrade pcvae."
    )
