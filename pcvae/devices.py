"""Where one process computes."""

import torch

from pcvae.errors import SettingsError


def choose_device(name: str) -> torch.device:
    kind, _, index = name.partition(":")
    if kind not in ("auto", "cpu", "cuda") or (index and not index.isdigit()):
        raise SettingsError(f"There is no device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise SettingsError(f"torch finds no CUDA device for {name!r} here. Choose cpu.")
    return torch.device("cuda", int(index or 0))
