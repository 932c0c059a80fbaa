"""Every use of Ray's private names, each because no public one does the job."""

import hashlib
import os
from typing import Any

import psutil
import ray
from ray import cloudpickle
from ray._private import ray_constants
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.utils import get_num_cpus
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from ray.train.v2._internal.execution.callback import ControllerCallback, WorkerGroupCallback
from ray.train.v2._internal.execution.controller.state import PreemptingState, ResizingState
from ray.train.v2._internal.execution.failure_handling import DefaultFailurePolicy, FailureDecision
from ray.train.v2.api.config import FailureConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer

from cluster.work_queue import ControllerStarted, SegmentEnded, WorkersRestarted, WorkersStarted
from data_prep.errors import PcvaeError

_SAVE_SECONDS = 60


def usable_cpus() -> float:
    """As a head would count them, within a container's limit."""
    return get_num_cpus()


def prepare_private_head() -> None:
    ensure_token_if_auth_enabled()
    ray_constants.ENABLE_RAY_CLUSTER = False  # read from the environment when Ray was imported


def logs_folder() -> str:
    node: Any = ray._private.worker._global_node
    return node.get_logs_dir_path()


def bind_replica(address: str) -> None:
    """Call it as a Serve replica starts, which would open a gRPC port on every interface."""
    from ray.serve._private import replica

    add_port = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, _: add_port(server, f"{address}:0")


class Supervisor(DefaultFailurePolicy, ControllerCallback, WorkerGroupCallback):
    """Reports to the queue, saves before the workers move, and decides when to give up. Ray
    Train's public callback hears neither a failed start nor a resize."""

    def __init__(self, queue: Any, attempts: int) -> None:
        super().__init__(FailureConfig(max_failures=-1))
        self.queue, self.attempts = queue, attempts

    def after_controller_start(self, train_run_context: Any) -> None:
        handle = cloudpickle.dumps(ray.get_runtime_context().current_actor)
        self.queue.send.remote(ControllerStarted(handle))

    def before_init_train_context(self, workers: list[Any]) -> dict[str, list[Any]]:
        ray.get([worker.execute_async(_choose_interface) for worker in workers])
        return {}

    def after_worker_group_start(self, worker_group: Any) -> None:
        handle = worker_group.get_worker_group_state().placement_group_handle
        self.queue.send.remote(WorkersStarted(handle.placement_group))

    def after_controller_state_update(self, previous_state: Any, current_state: Any) -> None:
        if type(current_state) is type(previous_state):
            return
        if isinstance(current_state, PreemptingState):
            self.queue.request.remote("save")
        elif isinstance(current_state, ResizingState):
            ray.wait([self.queue.checkpoint.remote()], timeout=_SAVE_SECONDS)
            reason = "The cluster has changed size, so the workers start again."
            self.queue.send.remote(WorkersRestarted(reason))

    def make_decision(self, training_failed_error: Any) -> FailureDecision:
        decision, error = super().make_decision(training_failed_error), training_failed_error
        cause = getattr(error, "controller_failure", None)
        if decision != FailureDecision.RETRY or isinstance(cause, WorkerGroupStartupTimeoutError):
            return decision  # a long wait for resources is no failure
        last_line = str(error).strip().splitlines()[-1][:400]
        if ray.get(self.queue.count_failure.remote()) < self.attempts:
            reason = f"A worker failed, so all go back to the last checkpoint: {last_line}"
            self.queue.send.remote(WorkersRestarted(reason))
            return decision
        message = (
            f"The workers failed {self.attempts} times with no new checkpoint: {last_line}\n"
            f"Cure this last failure, then repeat the command to resume.\n{error}"
        )
        ray.get(self.queue.send.remote(SegmentEnded(PcvaeError(message))))
        return FailureDecision.RAISE


class SupervisedTrainer(TorchTrainer):
    supervisor: Supervisor

    def identify(self, name: str) -> None:
        """Ray keeps a killed job's claim on the cluster for three minutes. With the same id, its
        successor replaces that claim and does not queue behind it."""
        run_id = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
        object.__setattr__(self.train_run_context, "run_id", run_id)

    def _initialize_and_run_controller(self, **options: Any) -> Any:
        # Each of these starts a process: to share out Ray Data, which is not used, and to remove
        # the placement group, which the pool does itself.
        idle = (DatasetsCallback, PlacementGroupCleanerCallback)
        callbacks = [found for found in options["callbacks"] if not isinstance(found, idle)]
        options.update(callbacks=[*callbacks, self.supervisor], failure_policy=self.supervisor)
        return super()._initialize_and_run_controller(**options)


def _choose_interface() -> None:
    """Gloo would bind the host name's address, which on Debian and Ubuntu is a loopback one."""
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(found.address == own for found in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
