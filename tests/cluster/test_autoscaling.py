"""Ray's own autoscaler, with its provider that starts each node on this machine."""

import json
import signal

import pytest

from tests.cluster.processes import ROOT, Command, free_port, ray_head, run
from tests.cluster.recipe import ENDLESS, train

pytestmark = pytest.mark.cluster

HEAD_ID = "f" * 51 + "00000"
AUTOSCALER = {
    "PYTHONPATH": str(ROOT),
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
}
# A start that counted on a node which has just gone ends only by this timeout of the job's.
SHORT_START = {"RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "10"}
QUICK_RESIZE = """
import cluster.pool, client.cli
cluster.pool.RESIZE_SECONDS = 2
client.cli.main()
"""


def allow_nodes(file, count, port):
    """The autoscaler reads this again every second."""
    node = {"CPU": 1, "object_store_memory": 100_000_000}
    config = {
        "cluster_name": "test",
        "max_workers": count,
        "provider": {
            "type": "external",
            "module": "tests.cluster.local_nodes.LocalNodes",
            "gcs_address": f"127.0.0.1:{port}",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": node, "node_config": {}, "max_workers": count},
        },
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{kind}setup_commands": [] for kind in ("", "head_", "worker_")},
    }
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(config))
    draft.replace(file)


def sizes(output):
    """How many workers each start had."""
    return [part.count("can read the data") for part in output.split("steps an epoch")[:-1]]


def test_a_range_of_workers_waits_for_nodes_shrinks_and_grows(gate, toy_data, tmp_path):
    config, port = tmp_path / "cluster.yaml", free_port()
    allow_nodes(config, 2, port)
    start = ["--num-cpus=0", "--include-dashboard=false", f"--autoscaling-config={config}"]
    with ray_head(*start, port=port, variables=AUTOSCALER) as head:
        environment = head.environment | gate.variables | SHORT_START
        refusal = run(train(toy_data, tmp_path / "run", 3), environment, status=2)
        assert "can never hold 3 workers with 1 CPU each: it has room for 2." in refusal

        gate.set("slow")
        never = {"max_steps": ENDLESS, "checkpoint_every": 0, "validate_every": ENDLESS}
        _, *words = train(toy_data, tmp_path / "run", "1:3", **never)
        with Command(["python", "-c", QUICK_RESIZE, *words], environment) as job:
            job.wait_for("Using 1 to 2 workers.*Waiting for the cluster to grow")
            job.wait_for(lambda: sizes(job.output)[-1:] == [2])
            allow_nodes(config, 1, port)
            job.wait_for(lambda: sizes(job.output)[-2:] == [2, 1])
            allow_nodes(config, 2, port)
            job.wait_for(lambda: sizes(job.output)[-3:] == [2, 1, 2])
            job.process.send_signal(signal.SIGINT)
            output = job.finish(130)
    # It grew from a checkpoint that only the resize had asked for.
    assert "Resuming at step" in output.split("The cluster has changed size")[-1]
