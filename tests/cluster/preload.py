"""The slow imports, made once by the server that tests' workers are forked from."""

import importlib
import os
import warnings

os.environ["DS_ACCELERATOR"] = "cpu"
warnings.filterwarnings("ignore", "`torch.distributed.*deprecated")  # DeepSpeed's calls
for name in ("cluster.engine", "pcvae.training.loop", "geomloss", "torch._dynamo"):
    importlib.import_module(name)
