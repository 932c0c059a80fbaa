"""Ray's provider of nodes on this machine, for a busy one: a raylet that must wait to learn its
agents' ports gives up, and the autoscaler would then start nodes without end."""

from unittest.mock import patch

from ray._private import parameter
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider

from tests.cluster.processes import free_port

_AGENTS = ("metrics_agent", "metrics_export", "dashboard_agent_listen", "runtime_env_agent")


class LocalNodes(FakeMultiNodeProvider):
    def _create_node_with_resources_and_labels(self, *arguments):
        usual, ports = parameter.RayParams, {f"{name}_port": free_port() for name in _AGENTS}
        with self.lock, patch.object(parameter, "RayParams", lambda **o: usual(**o | ports)):
            super()._create_node_with_resources_and_labels(*arguments)
