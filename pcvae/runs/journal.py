"""A run's metrics, as JSON lines and TensorBoard events."""

import io
import json
import math
import time
from collections.abc import Callable
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from data_prep.errors import StorageError
from pcvae.runs.run import METRICS, Record, Run


class Journal:
    """Whole files are rewritten at each flush, because an object store cannot append."""

    def __init__(self, run: Run, resumed_step: int, warn: Callable[[str], None]) -> None:
        self._warn = warn
        # Steps after the checkpoint are about to be taken again.
        kept = [_line(record) for record in run.records() if record["step"] <= resumed_step]
        self._lines, self._events = io.BytesIO(), io.BytesIO()
        self._lines.writelines(kept)
        events = f"events.out.tfevents.{time.time():.6f}"
        self._files = {
            run.location / METRICS: self._lines,
            run.location / "tensorboard" / events: self._events,
        }
        self._event(file_version="brain.Event:2")
        self._event(step=resumed_step + 1, session_log={"status": "START"})

    def add(self, record: Record) -> None:
        self._lines.write(_line(record))
        values = []
        for name, value in record.items():
            parts = dict(enumerate(value)) if isinstance(value, list) else {None: value}
            for index, number in parts.items():
                if name != "step" and isinstance(number, int | float):
                    tag = f"{record['kind']}/{name}" + ("" if index is None else f"/{index}")
                    values.append({"tag": tag, "simple_value": float(number)})
        self._event(step=record["step"], summary={"value": values})

    def flush(self) -> None:
        """A log that cannot be written must not cost a checkpoint. The next flush tries again."""
        for file, content in self._files.items():
            try:
                file.write_bytes(content.getvalue())
            except StorageError as error:
                self._warn(f"{error} Training goes on without this log.")

    def _event(self, **content: Any) -> None:
        RecordWriter(self._events).write(
            Event(wall_time=time.time(), **content).SerializeToString()
        )


def _line(record: Record) -> bytes:
    finite = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in record.items()
    }
    return json.dumps(finite).encode() + b"\n"
