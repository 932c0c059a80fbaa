"""The slow imports, made once by the server that tests' workers are forked from."""

import importlib
import os

os.environ["DS_ACCELERATOR"] = "cpu"
for name in ("cluster.engine", "pcvae.training.loop", "geomloss", "torch._dynamo"):
    importlib.import_module(name)
