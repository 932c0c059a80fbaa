"""The steps since the last record, summed on the device until a record is due."""

import time
from typing import Any

import torch
from torch import Tensor

from pcvae.models.dialogue import Outcome
from pcvae.models.likelihood import code_usage
from pcvae.workers import Workers


class Meter:
    def __init__(self, workers: Workers, batch_size: int) -> None:
        self.workers, self.batch_size = workers, batch_size
        self.restart()

    def restart(self) -> None:
        self._names: list[str] = []
        self._sums: list[Tensor] = []
        self._codes: list[Tensor] = []
        self._started = time.perf_counter()

    def add(self, outcome: Outcome) -> None:
        self._names = ["loss", *outcome.losses]
        with torch.no_grad():
            terms = torch.stack(list(outcome.losses.values())).sum(1) / self.batch_size
            self._sums.append(torch.cat([outcome.total[None], terms]))
        if outcome.codes is not None:
            self._codes.append(outcome.codes)

    def read(self) -> dict[str, Any]:
        """Means over all workers; empty if no step was added."""
        if not self._sums:
            return {}
        means = self.workers.sum(torch.stack(self._sums).mean(0))
        figures = dict(zip(self._names, means.tolist(), strict=True))
        if self._codes:
            figures |= code_usage(torch.cat(self.workers.share(torch.cat(self._codes).cpu())))
        seconds = time.perf_counter() - self._started
        figures["examples_per_second"] = len(self._sums) * self.batch_size / seconds
        self.restart()
        return figures
