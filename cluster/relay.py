"""Carries records from the workers to the driver, and requests back, without delaying a step.
`ray.train.report` would make every worker wait for Ray Train's next poll."""

import asyncio
from contextlib import suppress
from typing import Any

import ray

Record = dict[str, Any]  # as in pcvae.runs.run, which would take this process seconds to import

STOP = "stop"  # save a checkpoint, then end
SAVE = "save"  # save a checkpoint, and go on


class Relay:
    def __init__(self) -> None:
        self._records: list[Record] = []
        self._requests: frozenset[str] = frozenset()
        self._changed = asyncio.Condition()

    async def tell(self, record: Record) -> None:
        self._records.append(record)
        if record["kind"] == "checkpoint":
            self._requests -= {SAVE}
        await self._notify()

    async def hear(self, patience: float) -> list[Record]:
        """The records that are new, or those that arrive within `patience` seconds."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._until(lambda: self._records), patience)
        records, self._records = self._records, []
        return records

    async def request(self, name: str) -> None:
        self._requests |= {name}
        await self._notify()

    async def requests(self, known: frozenset[str]) -> frozenset[str]:
        """The open requests, once they differ from `known`."""
        await self._until(lambda: self._requests != known)
        return self._requests

    async def checkpoint(self) -> None:
        """Returns when the workers have saved one."""
        await self.request(SAVE)
        await self._until(lambda: SAVE not in self._requests)

    async def _until(self, condition: Any) -> None:
        async with self._changed:
            await self._changed.wait_for(condition)

    async def _notify(self) -> None:
        async with self._changed:
            self._changed.notify_all()


def start_relay() -> Any:
    """On the driver's own node, so that it lasts as long as the driver."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return ray.remote(Relay).options(num_cpus=0, label_selector=here).remote()


class Requests:
    """A worker's view of the open requests. Looking sends no message."""

    def __init__(self, relay: Any) -> None:
        self._relay = relay
        self._known: frozenset[str] = frozenset()
        self._next = relay.requests.remote(self._known)

    def __contains__(self, name: str) -> bool:
        if ray.wait([self._next], timeout=0)[0]:
            self._known = ray.get(self._next)
            self._next = self._relay.requests.remote(self._known)
        return name in self._known
