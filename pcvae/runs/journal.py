"""A run's metrics, as JSON lines and TensorBoard events."""

import json
import math
import tempfile
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from pcvae.runs.run import METRICS, Record, Run


class Journal:
    """Whole files are rewritten at each flush, because an object store cannot append."""

    def __init__(self, run: Run, resumed_step: int) -> None:
        self.run = run
        # Steps after the checkpoint are about to be taken again.
        self._lines = [_line(r) for r in run.records() if r["step"] <= resumed_step]
        self._scratch = tempfile.TemporaryDirectory(prefix="pcvae-events-")
        self._events = SummaryWriter(self._scratch.name, purge_step=resumed_step + 1)

    def add(self, record: Record) -> None:
        self._lines.append(_line(record))
        for name, value in record.items():
            parts = dict(enumerate(value)) if isinstance(value, list) else {None: value}
            for index, number in parts.items():
                if name != "step" and isinstance(number, int | float):
                    tag = f"{record['kind']}/{name}" + ("" if index is None else f"/{index}")
                    self._events.add_scalar(tag, number, record["step"])

    def flush(self) -> None:
        (self.run.location / METRICS).write_bytes("".join(self._lines).encode())
        self._events.flush()
        for file in Path(self._scratch.name).iterdir():
            (self.run.location / "tensorboard" / file.name).write_bytes(file.read_bytes())

    def close(self) -> None:
        self._events.close()
        self._scratch.cleanup()


def _line(record: Record) -> str:
    finite = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in record.items()
    }
    return json.dumps(finite) + "\n"
