"""The nodes that the connected cluster may grow to. Ray has no call that says."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml


class Nodes(NamedTuple):
    """`count` machines alike."""

    resources: Mapping[str, float]
    count: int  # type: ignore[assignment]


def possible_nodes() -> list[Nodes] | None:
    """Empty if the cluster does not autoscale. None if that cannot be seen from here: KubeRay
    keeps its autoscaler in another container, and a driver need not be on the head."""
    options = _monitor_options()
    if options is None:
        return None
    if "--autoscaling-config" not in options:
        return []
    try:
        text = Path(options["--autoscaling-config"]).expanduser().read_bytes()
    except OSError:
        return None
    return configured_nodes(yaml.safe_load(text))


def configured_nodes(config: Mapping[str, Any]) -> list[Nodes] | None:
    """Those of a cluster-launcher file; None if it does not give their sizes."""
    nodes, most = [], config.get("max_workers", 0)
    for name, kind in config["available_node_types"].items():
        if "CPU" not in kind.get("resources", {}):
            return None
        count = min(most, kind.get("max_workers", most)) + (name == config["head_node_type"])
        nodes.append(Nodes(kind["resources"], count))
    return nodes


def _monitor_options() -> dict[str, str] | None:
    """Every head runs a monitor process, which autoscales if it was given a file."""
    import psutil
    import ray

    node: Any = ray._private.worker._global_node
    ours = f"--logs-dir={node.get_logs_dir_path()}"
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if ours in words and any(Path(word).name == "monitor.py" for word in words):
            return dict(word.split("=", 1) for word in words if "=" in word)
    return None
