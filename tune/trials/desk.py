"""Where a crew's workers ask what to train next. Imports no torch, so that it starts quickly."""

from typing import Any, NamedTuple

import ray

from cluster.relay import STOP, Relay
from pcvae.training.job import Job


class Leg(NamedTuple):
    """A job's steps from its latest checkpoint up to `until`."""

    job: Job
    until: int


class Desk(Relay):
    def __init__(self) -> None:
        super().__init__()
        self._leg: Leg | None = None
        self._assigned = 0

    async def assign(self, leg: Leg) -> None:
        self._leg, self._assigned = leg, self._assigned + 1
        await self._notify()

    async def next_leg(self, done: int) -> Leg | None:
        """For a worker that has `done` that many. None sends it home."""
        await self._until(lambda: self._assigned > done or STOP in self._requests)
        return self._leg if self._assigned > done else None


def start_desk() -> Any:
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return ray.remote(Desk).options(num_cpus=0, label_selector=here).remote()
