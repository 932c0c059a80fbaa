"""Carries work and requests to a pool's workers, and their messages back, without delaying a step.
`ray.train.report` would make every worker wait for Ray Train's next poll."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from data_prep.errors import PcvaeError
from pcvae.runs.run import Record
from pcvae.training.job import Job

# Both save a checkpoint. After "stop", the workers end.
Request = Literal["save", "stop"]


@dataclass(frozen=True, repr=False)
class TrainingSegment:
    """A job's steps from its latest checkpoint up to `until`, or to its end. One that `continues`
    the pool's last segment is trained on the model that the workers still hold."""

    job: Job
    until: int | None = None
    continues: bool = False


class ControllerStarted(NamedTuple):
    handle: bytes  # pickled, so that the queue need not import Ray Train


class WorkersStarted(NamedTuple):
    placement_group: Any


class WorkersRestarted(NamedTuple):
    reason: str


class SegmentEnded(NamedTuple):
    error: PcvaeError | None


Message = Record | ControllerStarted | WorkersStarted | WorkersRestarted | SegmentEnded


class WorkQueue:
    """A Ray actor. It holds a segment until that ends, so restarted workers take it again."""

    def __init__(self) -> None:
        self._segment: TrainingSegment | None = None
        self._number = self._failures = 0
        self._messages: list[Message] = []
        self._requests: frozenset[Request] = frozenset()
        self._changed = asyncio.Condition()

    async def put(self, segment: TrainingSegment) -> None:
        self._segment, self._number, self._failures = segment, self._number + 1, 0
        await self._notify()

    async def take(self, after: int) -> tuple[int, TrainingSegment | None]:
        """The next segment and its number; None once the workers must stop."""
        await self._until(lambda: self._newer(after) or "stop" in self._requests)
        return self._number, self._newer(after)

    async def end(self, number: int, error: PcvaeError | None) -> None:
        """Only the first worker to end a segment is heard."""
        if number == self._number and self._segment is not None:
            self._segment = None
            await self.send(SegmentEnded(error))

    async def count_failure(self) -> int:
        """How many there have been since the segment's last checkpoint."""
        self._failures += 1
        return self._failures

    async def send(self, message: Message) -> None:
        self._messages.append(message)
        if isinstance(message, dict) and message["kind"] == "checkpoint":
            self._requests, self._failures = self._requests - {"save"}, 0
        await self._notify()

    async def receive(self, timeout: float) -> list[Message]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda: self._messages), timeout)
        messages, self._messages = self._messages, []
        return messages

    async def request(self, name: Request) -> None:
        self._requests |= {name}
        await self._notify()

    async def requests(self, known: frozenset[Request]) -> frozenset[Request]:
        """The open requests, once they differ from `known`."""
        await self._until(lambda: self._requests != known)
        return self._requests

    async def checkpoint(self) -> None:
        """Returns when the workers have saved one."""
        await self.request("save")
        await self._until(lambda: "save" not in self._requests or self._segment is None)

    def _newer(self, number: int) -> TrainingSegment | None:
        return self._segment if self._number > number else None

    async def _until(self, condition: Callable[[], object]) -> None:
        async with self._changed:
            await self._changed.wait_for(condition)

    async def _notify(self) -> None:
        async with self._changed:
            self._changed.notify_all()
