"""Two Ray nodes that share only a network and an S3 server."""

import json
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.network import HUB, Network, can_make_namespaces
from tests.cluster.processes import ROOT, node_options, sealed_environment, started
from tests.cluster.recipe import MID_EPOCH, RESUMED, assert_same_run, train

pytestmark = pytest.mark.cluster

DATA, RUN = "s3://pcvae/data", "s3://pcvae/run"

MAKE_BUCKET = f"""
import time
from pyarrow.fs import S3FileSystem

s3 = S3FileSystem(endpoint_override="http://{HUB}:8333", allow_bucket_creation=True)
while True:
    try:
        s3.create_dir("pcvae")
        with s3.open_output_stream("pcvae/probe") as file:
            file.write(bytes(100_000))
        break
    except OSError:
        time.sleep(0.5)
"""
DOWNLOAD = "import sys, pyarrow.fs; pyarrow.fs.copy_files(*sys.argv[1:])"


@pytest.fixture
def network(gate, tmp_path):
    weed = shutil.which("weed") or shutil.which(ROOT / ".tools/seaweedfs/bin/weed")
    if not can_make_namespaces():
        pytest.skip("needs root on Linux, to make network namespaces")
    if weed is None:
        pytest.skip(
            "needs SeaweedFS: micromamba create -p .tools/seaweedfs -c conda-forge seaweedfs"
        )
    with tempfile.TemporaryDirectory(dir="/tmp") as disk, ExitStack() as stack:
        sealed = sealed_environment(tmp_path / "home")
        environment = {k: v for k, v in sealed.items() if not k.startswith("AWS_")} | {
            **gate.variables,
            "HOME": disk,
            "TMPDIR": disk,
            "PCVAE_HOME": disk,
            "PCVAE_CACHE": f"{disk}/cache",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://{HUB}:8333",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
        }
        network = Network(stack, Path(disk), environment)
        server = ["server", "-s3", f"-ip={HUB}", f"-dir={disk}", "-master.telemetry=false"]
        server += ["-master.volumeSizeLimitMB=64", "-volume.max=32"]
        network.start_s3 = lambda: network.hub.start(weed, *server)
        yield network


def start_node(network, name, *options):
    machine = network.add(name)
    start = ["ray", "start", "--block", f"--node-ip-address={machine.address}", *node_options()]
    started(lambda: machine.start(*start, "--num-cpus=1", "--num-gpus=0", *options))
    return machine


def test_a_run_on_s3_outlives_a_node_and_a_minutes_outage(
    network, gate, toy_data, unbroken, tmp_path
):
    laptop, s3 = network.hub, network.start_s3()
    head = start_node(network, "head", "--head", "--include-dashboard=false")
    address = f"{head.address}:6379"
    doomed = start_node(network, "doomed", f"--address={address}")
    laptop.run("python", "-c", MAKE_BUCKET)
    laptop.run("pcvae", "prepare", toy_data.parent / "source", "--out", DATA)

    refusal = head.run(f"RAY_ADDRESS={address}", *train(DATA, head.disk / "run"), status=2)
    assert "on doomed, cannot use the data or the run" in refusal

    gate.set(MID_EPOCH)
    job = head.start(f"RAY_ADDRESS={address}", *train(DATA, RUN))
    job.wait_for(gate.held)
    doomed.pull_the_plug()
    gate.clear()
    gate.set("hold-7")
    job.wait_for("A worker failed")
    spare = start_node(network, "spare", f"--address={address}")
    job.wait_for("Validation at step 6")
    s3.kill()
    gate.clear()  # the last checkpoint and the heartbeat must wait for the store
    time.sleep(60)
    network.start_s3()
    output = job.finish()
    assert "A worker failed" not in output.partition("Validation at step 6")[2]
    assert "(spare, process" in output
    assert RESUMED in output
    assert len(spare.files("cache/shards/*/train-*.arrow")) == 1
    assert not spare.files("*.safetensors") + head.files("*.safetensors")

    (tmp_path / "copy").mkdir()
    laptop.run("python", "-c", DOWNLOAD, RUN, tmp_path / "copy")
    assert_same_run(tmp_path / "copy", unbroken)
    laptop.run("pcvae", "export", RUN, "--out", tmp_path / "export")
    assert (tmp_path / "export" / "model.safetensors").exists()
    scores = laptop.run("sh", "-c", f"pcvae evaluate {RUN} --json 2>/dev/null")
    assert json.loads(scores)["distinct_1"] > 0
