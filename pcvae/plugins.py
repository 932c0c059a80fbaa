"""Import the models that the user installed or named. Nothing stored in a run is ever imported."""

import hashlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from data_prep.errors import PcvaeError

VARIABLE = "PCVAE_PLUGINS"
ENTRY_POINTS = "pcvae.models"

_importing = threading.RLock()


class PluginError(PcvaeError):
    """A plug-in cannot be imported, or registers something that it may not."""


def named_plugins() -> list[str]:
    """Modules and files. Paths are made absolute, since a worker runs in another folder."""
    names = [name.strip() for name in os.environ.get(VARIABLE, "").split(os.pathsep)]
    return [str(Path(n).expanduser().resolve()) if n.endswith(".py") else n for n in names if n]


def load_plugins(models: dict[str, Any]) -> None:
    """Importing a plug-in adds to `models`. Each is imported once."""
    with _importing:
        for entry in entry_points(group=ENTRY_POINTS):
            _load(entry.load, models, entry.value, "Repair or uninstall its package.")
        cure = f"Repair it, or correct {VARIABLE}: .py files or modules, {os.pathsep!r} between."
        for name in named_plugins():
            importer = _import_file if name.endswith(".py") else importlib.import_module
            _load(partial(importer, name), models, name, cure)


def _load(importer: Callable[[], object], models: dict[str, Any], name: str, cure: str) -> None:
    before = set(models)
    try:
        importer()
    except Exception as error:
        for model in models.keys() - before:  # so that the repaired file can register it
            del models[model]
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise PluginError(f"The plug-in {name} cannot be imported ({cause}). {cure}") from error


def _import_file(path: str) -> None:
    name = f"pcvae_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
