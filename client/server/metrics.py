"""What `/metrics` reports."""

import prometheus_client as prometheus

from client.server.batching import Batcher

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self, batcher: Batcher) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Counter(
            "pcvae_requests", "Completions and errors, by status.", ["status"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "pcvae_request_seconds", "Time to a completion.", buckets=_SECONDS, registry=registry
        )
        sizes = prometheus.Histogram(
            "pcvae_batch_size", "Requests decoded together.", buckets=_SIZES, registry=registry
        )
        queue = prometheus.Gauge("pcvae_queue_length", "Requests waiting.", registry=registry)
        queue.set_function(lambda: len(batcher))
        batcher.on_batch = sizes.observe

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)
