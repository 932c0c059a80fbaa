"""Which workers a job gets, and the cluster-launcher file. No Ray process starts."""

import json
from importlib.resources import files

import pytest
import yaml

from cluster.connection import ClusterError
from cluster.layout import (
    Capacity,
    Layout,
    Nodes,
    WorkerRange,
    choose_layout,
    configured_nodes,
    needless_workers,
)
from pcvae.errors import SettingsError
from pcvae.settings.fields import Settings
from tests.cluster.processes import ROOT

LAUNCHER = yaml.safe_load((ROOT / "ray_config.yaml").read_text())
LAPTOP = Capacity([Nodes({"CPU": 8}, 1)], [])
ONE_GPU = Capacity([Nodes({"CPU": 8, "GPU": 1}, 1)], [])
IDLE_CLOUD = Capacity([Nodes({"memory": 1}, 1)], configured_nodes(LAUNCHER))
KUBERAY = Capacity([Nodes({"CPU": 2}, 1)], None)


@pytest.fixture(autouse=True)
def _no_thread_limit(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def choose(cluster, workers, device="auto"):
    return choose_layout(cluster, workers and WorkerRange.parse(workers), device)


@pytest.mark.parametrize(
    ("cluster", "workers", "device", "expected"),
    [
        (LAPTOP, None, "auto", ((2, 2), 4, 0)),
        (LAPTOP, "3", "auto", ((3, 3), 2, 0)),
        (LAPTOP, "2:99", "auto", ((2, 99), 1, 0)),
        (ONE_GPU, None, "auto", ((1, 1), 1, 1)),
        (ONE_GPU, "2", "auto", ((2, 2), 4, 0)),
        (ONE_GPU, "1", "cpu", ((1, 1), 4, 0)),
        (IDLE_CLOUD, "2:8", "auto", ((2, 8), 1, 1)),
        (IDLE_CLOUD, "2:99", "auto", ((2, 8), 1, 1)),
        (KUBERAY, "16", "cuda", ((16, 16), 1, 1)),
    ],
)
def test_cuda_is_chosen_when_each_worker_can_have_a_card(cluster, workers, device, expected):
    assert choose(cluster, workers, device) == Layout(*expected)


@pytest.mark.parametrize(
    ("cluster", "workers", "device", "message"),
    [
        (LAPTOP, "9", "auto", "room for 8. Ask for fewer --workers"),
        (LAPTOP, "1", "cuda", "room for 0. Ask for device=cpu"),
        (IDLE_CLOUD, "9:12", "cuda", "room for 8. Ask for fewer --workers"),
    ],
)
def test_what_can_never_fit_is_refused(cluster, workers, device, message):
    with pytest.raises(ClusterError, match=message):
        choose(cluster, workers, device)


@pytest.mark.parametrize("text", ["", "two", "-1", "1.5", "3:2", "0:2", "1:", "1:2:3", "9" * 5000])
def test_a_bad_worker_count_names_the_forms(text):
    with pytest.raises(SettingsError, match="MIN:MAX"):
        WorkerRange.parse(text)


def test_nodes_of_unstated_size_make_the_limit_unknown():
    assert configured_nodes(LAUNCHER | {"available_node_types": {"any": {}}}) is None


def test_the_launcher_file_fits_rays_schema():
    import jsonschema
    from ray.autoscaler._private.util import prepare_config, validate_config

    schema = json.loads((files("ray.autoscaler") / "ray-schema.json").read_text())
    jsonschema.validate(LAUNCHER, schema)
    validate_config(prepare_config(LAUNCHER))


def test_the_launcher_file_installs_the_project_and_opens_no_ray_port():
    assert LAUNCHER["file_mounts"] == {"~/pcvae": "."}
    assert "'.[cluster,transformers]'" in LAUNCHER["setup_commands"][-1]
    assert LAUNCHER["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in LAUNCHER["head_start_ray_commands"][-1]
    for opening in ("0.0.0.0", "security_group", "SecurityGroupIds", "RAY_AUTH_MODE"):
        assert opening not in json.dumps(LAUNCHER)


@pytest.mark.parametrize(
    ("workers", "gpus", "choices", "advice"),
    [
        (2, 0, {"batch_size": 64, "max_steps": 4700, "hidden_size": 128}, None),
        (8, 0, {"batch_size": 64, "max_steps": 4700}, "more than 4 of these workers"),
        (2, 0, {"batch_size": 32, "max_steps": 300, "hidden_size": 128}, "--workers 0"),
        (8, 1, {"batch_size": 64, "max_steps": 4700}, None),
        (1, 0, {"batch_size": 8, "max_steps": 300, "hidden_size": 128}, None),
    ],
)
def test_workers_that_would_not_help_are_pointed_out(workers, gpus, choices, advice):
    layout = Layout(WorkerRange(workers, workers), gpus=gpus)
    said = needless_workers(layout, Settings(**choices))
    assert said is None if advice is None else advice in said
