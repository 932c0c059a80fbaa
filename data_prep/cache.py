"""The user's cache: releases that are fetched once, the built-in corpus, and remote shards."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import platformdirs

from data_prep.errors import DataError, PcvaeError
from data_prep.storage import Location


def cache_path(*parts: str) -> Path:
    """A path under $PCVAE_CACHE, or else under the system's cache folder for this user."""
    root = os.environ.get("PCVAE_CACHE") or platformdirs.user_cache_dir("pcvae")
    return Path(root).expanduser().absolute().joinpath(*parts)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one process at a time fill this entry of the cache."""
    from filelock import FileLock

    Location(path.parent).mkdir()
    with FileLock(f"{path}.lock"):
        yield


class Release(NamedTuple):
    name: str
    urls: Mapping[str, str]  # by path within the release
    digests: Mapping[str, str] = {}  # SHA-256, where the publisher's file is known to be fixed
    check: Callable[[Path], None] | None = None  # raises DataError if the content is wrong


def download(release: Release) -> Path:
    """The release's folder. An interrupted download goes on from the first missing file."""
    folder = cache_path("downloads", release.name)
    complete = Location(folder / ".complete")
    with locked(folder):
        missing = [name for name in release.urls if not (folder / name).exists()]
        if complete.exists() and not missing:
            return folder
        complete.remove()
        for name in missing:
            _fetch(release, name, folder / name)
        try:
            if release.check:
                release.check(folder)
        except PcvaeError as error:
            Location(folder).remove()
            raise DataError(
                f"The download of {release.name} is not the official release, and was deleted. "
                f"Try again, or fetch it yourself and give its path. The fault: {error}"
            ) from error
        complete.write_bytes(b"")
    return folder


def _fetch(release: Release, name: str, path: Path) -> None:
    import pooch

    url = release.urls[name]
    pooch.get_logger().setLevel("WARNING")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        pooch.retrieve(url, release.digests.get(name), path.name, path.parent, progressbar=True)
    except (OSError, ValueError) as error:  # requests raises OSErrors; a wrong digest, ValueError
        raise DataError(
            f"Cannot download {url}: {error}\nTry again, or fetch {release.name} yourself and "
            "give the path of its zip or folder in place of its name."
        ) from error
