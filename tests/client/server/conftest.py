import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import uvicorn
from openai import OpenAI
from prometheus_client.parser import text_string_to_metric_families

from client.server import listener
from client.server.app import build_app
from client.server.batching import Batcher
from client.server.jobs import MAX_QUEUE
from client.server.model import ServedModel
from pcvae.runs.find import find_checkpoint
from pcvae.runs.macros import macro_source
from tests.cluster.processes import wait_until

KEY = "open-sesame"


class GatedModel(ServedModel):
    """Stays busy while its gate is shut, so that a test can fill the queue."""

    def __init__(self, checkpoint, macros):
        super().__init__(
            checkpoint, checkpoint.settings.decoding(), "cpu", macro_source(checkpoint, macros)
        )
        self.gate, self.batches = threading.Event(), []
        self.gate.set()

    async def answer(self, jobs):
        self.batches.append([job.context.turns[-1] for job in jobs])
        await asyncio.wrap_future(self._thread.submit(self.gate.wait))
        return await super().answer(jobs)


class Server:
    """The application under uvicorn, on a thread of this process."""

    def __init__(self, run, max_queue=MAX_QUEUE, macros=None, **options):
        checkpoint = find_checkpoint(run)
        self.model = GatedModel(checkpoint, macros)
        uses_facts = checkpoint.settings.fact_tokens > 0
        app = build_app(Batcher(self.model, max_queue), "toy", uses_facts, KEY, **options)
        socket = listener.listen("127.0.0.1", 0, has_key=True)
        self.port = socket.getsockname()[1]
        self._server = uvicorn.Server(
            uvicorn.Config(app, http=listener.Connection, log_config=None, lifespan="off")
        )
        self._thread = threading.Thread(target=self._server.run, args=([socket],))
        self._thread.start()
        self.root = f"http://127.0.0.1:{self.port}"
        self.client = OpenAI(base_url=f"{self.root}/v1", api_key=KEY, max_retries=0)

    def close(self):
        self.model.gate.set()
        self.client.close()
        self._server.should_exit = True
        self._thread.join()

    def ask(self, messages="Any trains to Ely?", **options):
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        return self.client.chat.completions.create(model="toy", messages=messages, **options)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(
            self.client.get(f"{self.root}/metrics", cast_to=str)
        )
        samples = (sample for family in families for sample in family.samples)
        return sum(each.value for each in samples if (each.name, each.labels) == (name, labels))

    def occupy(self, pool):
        """Shuts the gate on one request, and gives its future."""
        self.model.gate.clear()
        self.model.batches.clear()
        first = pool.submit(self.ask, "First")
        wait_until(lambda: self.model.batches)
        return first

    def wait_for_queue(self, length):
        wait_until(lambda: self.metric("pcvae_queue_length") == length)


@pytest.fixture
def start_server():
    with ExitStack() as stack:

        def start(*arguments, **options):
            stack.callback((server := Server(*arguments, **options)).close)
            return server

        yield start


@pytest.fixture(scope="module")
def server(toy_plans_run):
    server = Server(toy_plans_run)
    yield server
    server.close()


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor(16)
    yield pool
    pool.shutdown(wait=False)  # after a failure, its requests end only with their server
