"""Ray Tune's `Tuner`, on the connected cluster."""

import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray import tune

from cluster.layout import Layout
from pcvae.runs.run import Record
from tune.trials.trainable import Config, Training, Work

Report = Callable[[Any, Record], None]

# The runs are the record, so Tune keeps none, and the caller handles signals.
_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}
_DIED = "Its process on the driver's node died. Check memory."


class Unsaved:
    """Tune pickles what it is given, for a restore that is never asked of it."""

    def __getstate__(self) -> None:
        return None


def run_trials(
    describe: Callable[[Config], Work],
    space: Mapping[str, Any],
    layout: Layout,
    report: Report,
    interrupted: Callable[[], bool],
    running: int | None = None,
    **method: Any,
) -> None:
    """Each configuration has the key `trial`. `report` hears its value with the loop's records,
    and with those of the kinds `begin` and `end`. Once `interrupted` is true the trials save and
    stop. `method` is for `TuneConfig`; `running` limits the trials of a scheduler that pauses."""
    os.environ.update(_TUNE_ENVIRONMENT)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    trainable = tune.with_parameters(Training, describe=describe, layout=layout)
    with tempfile.TemporaryDirectory(prefix="pcvae-tune-") as scratch:
        tune.Tuner(
            tune.with_resources(trainable, _beside_the_driver(running)),
            param_space=dict(space),
            tune_config=tune.TuneConfig(
                reuse_actors=True, trial_dirname_creator=lambda trial: trial.trial_id, **method
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                stop=_Interruption(interrupted),
                callbacks=[_Listener(report)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()


def _beside_the_driver(running: int | None) -> tune.PlacementGroupFactory:
    """A trial's actor only waits. If it held a CPU, the workers of the last trial would not fit."""
    here = ray.get_runtime_context().get_node_id()
    node = next(node for node in ray.nodes() if node["NodeID"] == here)
    share = round(1 / (running + 0.5), 4) if running else 0.0001
    return tune.PlacementGroupFactory([{f"node:{node['NodeManagerAddress']}": share}])


class _Interruption(Unsaved, tune.Stopper):
    def __init__(self, interrupted: Callable[[], bool]) -> None:
        self._interrupted = interrupted

    def __call__(self, trial_id: str, result: Record) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._interrupted()


class _Listener(Unsaved, tune.Callback):
    def __init__(self, report: Report) -> None:
        self._report = report

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Record, **info: Any
    ) -> None:
        name = trial.config["trial"]
        for record in result.get("records", []):
            self._report(name, record)
        if "step" in result:
            self._report(name, result | {"kind": "validation"})
        if result["done"]:  # with no status of its own, the scheduler has stopped it
            status = result.get("status", "stopped")
            self._report(name, {"kind": "end", "status": status, "error": result.get("error")})

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        # A placement group outlives the process that made it.
        if placement := trial.last_result.get("placement_group"):
            ray.util.remove_placement_group(placement)
        self._report(trial.config["trial"], {"kind": "end", "status": "failed", "error": _DIED})
