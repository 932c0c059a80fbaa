"""Tells the driver what Ray Train's controller does, and saves before it moves the workers."""

from typing import Any

import ray
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from ray.train.v2._internal.execution.callback import ControllerCallback
from ray.train.v2._internal.execution.controller import state

from cluster.relay import SAVE

_SAVE_SECONDS = 60


class Watcher(ControllerCallback):
    """Runs in the controller. Ray's public callback hears neither a failed start nor a resize."""

    def __init__(self, relay: Any) -> None:
        self.relay = relay

    def after_controller_start(self, train_run_context: Any) -> None:
        self._tell("controller", handle=ray.get_runtime_context().current_actor)

    def after_controller_state_update(self, previous_state: Any, current_state: Any) -> None:
        if type(current_state) is type(previous_state):
            return
        match current_state:
            case state.PreemptingState():
                self.relay.request.remote(SAVE)
            case state.ResizingState():
                ray.wait([self.relay.checkpoint.remote()], timeout=_SAVE_SECONDS)
                self._tell("resize")
            case state.RestartingState() | state.ReschedulingState():
                error = current_state.training_failed_error
                cause = getattr(error, "controller_failure", None)
                if not isinstance(cause, WorkerGroupStartupTimeoutError):  # only a long wait
                    self._tell("failure", message=str(error))

    def _tell(self, kind: str, **content: Any) -> None:
        self.relay.tell.remote({"kind": kind, **content})
