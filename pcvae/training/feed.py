"""This worker's share of each global batch, from a given step on."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.order import BatchOrder
from pcvae.inputs.packing import Ids
from pcvae.models.latent import Step
from pcvae.workers import Workers

Parts = list[tuple[Batch, Step]]  # one update's micro-batches


def batch_order(examples: Examples) -> BatchOrder:
    settings = examples.settings
    starts = examples.split.dialogue_starts() if settings.batch_by_dialogue else None
    return BatchOrder(
        len(examples), settings.batch_size, settings.seed, starts, settings.decoder_only
    )


def feed(examples: Examples, order: BatchOrder, workers: Workers, start: int) -> Generator[Parts]:
    pieces = max(1, min(examples.settings.accumulation_steps, order.batch_size // workers.size))

    def fetch(number: int) -> Parts:
        own = order[number][workers.rank :: workers.size]
        return [part(number, own[first::pieces]) for first in range(pieces)]

    def part(number: int, own: Ids) -> tuple[Batch, Step]:
        noise = Noise(mix(order.seed, number, own), int(mix(order.seed, number)[0]))
        return examples.batch(own), Step(number, noise, order.batch_size, workers, pieces == 1)

    if workers.device.type == "cpu":
        yield from map(fetch, count(start))  # a second thread would only take a busy core
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(fetch, start)
        for number in count(start + 1):
            parts = coming.result()
            coming = pool.submit(fetch, number)
            yield [(batch.to(workers.device), step) for batch, step in parts]
