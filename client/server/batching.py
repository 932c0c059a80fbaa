"""Jobs wait while the model is busy, and then go to it together. An idle model waits for none."""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import Protocol

from client.server.jobs import Answer, ApiError, Job, internal_error

Pending = asyncio.Future[Answer | ApiError]


class Model(Protocol):
    batch_size: int

    async def answer(self, jobs: list[Job]) -> list[Answer | ApiError]:
        """The jobs have equal options."""


class Batcher:
    def __init__(self, model: Model, max_queue: int, replicas: int = 1) -> None:
        self._model, self._max_queue, self._replicas = model, max_queue, replicas
        self._queue: dict[Pending, Job] = {}  # the oldest first
        self._workers: set[asyncio.Task[None] | None] = set()
        self.on_batch: Callable[[int], None] = lambda size: None

    def __len__(self) -> int:
        return len(self._queue)

    def submit(self, job: Job) -> Pending:
        """Cancelling the result takes the job out of the queue."""
        if len(self) >= self._max_queue:
            message = f"The queue is full, at {self._max_queue} requests. Try again shortly."
            raise ApiError(429, message, code="rate_limit_exceeded")
        pending: Pending = asyncio.get_running_loop().create_future()
        pending.add_done_callback(lambda done: self._queue.pop(done, None))
        self._queue[pending] = job
        if len(self._workers) < self._replicas:
            self._workers.add(asyncio.create_task(self._work()))
        return pending

    async def _work(self) -> None:
        try:
            while self._queue:
                await self._run(self._next_batch())
        finally:
            self._workers.discard(asyncio.current_task())

    def _next_batch(self) -> dict[Pending, Job]:
        """The oldest job, so that none waits for ever, and those that have its options."""
        options = next(iter(self._queue.values())).options
        alike = (pending for pending, job in self._queue.items() if job.options == options)
        return {each: self._queue.pop(each) for each in list(islice(alike, self._model.batch_size))}

    async def _run(self, batch: dict[Pending, Job]) -> None:
        self.on_batch(len(batch))
        try:
            answers = await self._model.answer(list(batch.values()))
        except Exception as error:
            answers = [internal_error(error)] * len(batch)
        for pending, answer in zip(batch, answers, strict=True):
            if not pending.cancelled():
                pending.set_result(answer)
