"""Where one process computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pcvae.errors import SettingsError
from pcvae.settings.fields import Settings
from pcvae.workers import Workers


def choose_device(name: str) -> torch.device:
    kind, _, index = name.partition(":")
    if kind not in ("auto", "cpu", "cuda") or (index and not index.isdigit()):
        raise SettingsError(f"There is no device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise SettingsError(f"torch finds no CUDA device for {name!r} here. Choose cpu.")
    return torch.device("cuda", int(index or 0))


def is_mixed(settings: Settings) -> bool:
    """Whether to train in bf16. Emulated, it is several times slower than fp32."""
    if settings.precision != "auto":
        return settings.precision == "bf16"
    if settings.device != "cpu" and torch.cuda.is_available():
        return has_bf16("cuda")
    # A GRU's products are small and of many shapes, and oneDNN compiles a kernel for each.
    return has_bf16("cpu") and bool(settings.backbone)


def has_bf16(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def with_one_precision(settings: Settings, workers: Workers) -> Settings:
    """Workers send each other raw bytes, so they use bf16 only if all of them have it."""
    if settings.precision != "auto" or all(workers.share(is_mixed(settings))):
        return settings
    return settings.model_copy(update={"precision": "fp32"})


@contextmanager
def one_thread() -> Iterator[None]:
    """For work so small that waking a second thread costs more than it saves."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
