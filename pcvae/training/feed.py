"""This worker's part of each global batch, from a given step on."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.order import BatchOrder
from pcvae.models.latent import Step
from pcvae.workers import Workers


def feed(
    examples: Examples, order: BatchOrder, workers: Workers, start: int
) -> Generator[tuple[Batch, Step]]:
    def fetch(number: int) -> tuple[Batch, Step]:
        own = order[number][workers.rank :: workers.size]
        noise = Noise(mix(order.seed, number, own), int(mix(order.seed, number)[0]))
        step = Step(number, noise, order.batch_size, workers)
        return examples.batch(own), step

    if workers.device.type == "cpu":
        yield from map(fetch, count(start))  # a second thread would only take a busy core
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(fetch, start)
        for number in count(start + 1):
            batch, step = coming.result()
            coming = pool.submit(fetch, number)
            yield batch.to(workers.device), step
