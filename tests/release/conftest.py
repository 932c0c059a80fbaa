import os
import shutil
import sys

import pytest

from pcvae.variants import VARIANTS
from tests.release.program import MADE_IN, PLUGINS, STORED


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of what the release stored, as the working folder, with its plug-ins named."""
    folder = shutil.copytree(STORED, tmp_path / "stored")
    for file in [*folder.rglob("run.json"), *folder.rglob("search.json")]:
        file.write_text(file.read_text().replace(f"{MADE_IN}/data", str(folder / "data")))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PCVAE_HOME", str(folder / "home"))
    monkeypatch.setenv("PCVAE_PLUGINS", os.pathsep.join(map(str, PLUGINS)))
    yield folder
    for plugin in PLUGINS:
        VARIANTS.pop(plugin.stem, None)
    for name in [name for name in sys.modules if name.startswith("pcvae_plugin_")]:
        del sys.modules[name]
