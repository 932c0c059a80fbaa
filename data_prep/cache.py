"""The user's cache: downloads, the built-in corpus, and copies of remote shards."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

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
