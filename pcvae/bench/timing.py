"""Clocks that wait for the device."""

import time
from collections.abc import Callable, Mapping
from statistics import median

import torch


def seconds(work: Callable[[], object], device: torch.device) -> float:
    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    start = now()
    work()
    return now() - start


def alternate(
    contenders: Mapping[str, Callable[[], object]], rounds: int, device: torch.device
) -> dict[str, float]:
    """Median seconds of each after a warm-up. Taking turns spreads any drift over all alike."""
    times = [
        {name: seconds(work, device) for name, work in contenders.items()}
        for _ in range(rounds + 1)
    ]
    return {name: median(each[name] for each in times[1:]) for name in contenders}
