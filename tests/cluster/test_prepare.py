import json
import subprocess
import sys

import pytest

from data_prep.prepare import prepare
from tests.cluster.processes import private_cluster


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.cluster
def test_a_cluster_writes_what_one_process_writes(tmp_path):
    import ray

    source = tmp_path / "chats.jsonl"
    chats = ([f"Any trains to town {n}?", f"Train TR{n} leaves soon."] * 9 for n in range(1500))
    source.write_text("\n".join(map(json.dumps, chats)))
    prepare(source, tmp_path / "here")

    with private_cluster():
        address = ray.get_runtime_context().gcs_address
        command = [sys.executable, "-c", "from client.cli import main; main()", "prepare", source]
        command += ["--out", (tmp_path / "there").as_uri(), "--ray-address", address, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        jobs = ray._private.state.jobs()

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["dialogues"] == 1500
    assert len(jobs) == 2  # this test's, and the command's
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
