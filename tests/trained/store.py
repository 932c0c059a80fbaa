"""Default models that the quick tests load. The slow tests train them afresh.

After a change to training, renew one with: python -m tests.trained.store RUN tests/trained/NAME
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from safetensors.torch import save

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.exports.model import export
from pcvae.runs.checkpoint import MANIFEST, WEIGHTS
from pcvae.runs.find import find_checkpoint


def store(run, name):
    """The weights are rounded, so that they pack to half the size."""
    with tempfile.TemporaryDirectory() as folder:
        model = export(find_checkpoint(run), Location(folder), with_examples=True)
        rounded = {
            key: values.bfloat16().float() if values.is_floating_point() else values
            for key, values in model.tensors().items()
        }
        model.data["location"] = "data"
        model.copy(model.location, model.read_all() | {WEIGHTS: save(rounded)})
        shutil.make_archive(name, "xztar", folder)


def unpack(name, data, folder):
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.tar.xz"), folder, filter="data")
    manifest = json.loads((folder / MANIFEST).read_text())
    assert manifest["data"]["fingerprint"] == PreparedData(data).fingerprint, f"renew {name}"
    manifest["data"]["location"] = str(data)
    (folder / MANIFEST).write_text(json.dumps(manifest))


if __name__ == "__main__":
    store(*sys.argv[1:])
