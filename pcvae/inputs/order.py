"""Which examples a step trains on, and the fixed samples that scores use."""

import numpy as np

from pcvae.inputs.noise import mix
from pcvae.inputs.packing import Ids

_SAMPLE_KEY = 2**63  # no seed is this large


class BatchOrder:
    """Global batches as a function of the seed and the step. Every batch is full: each epoch
    leaves out the few examples that its shuffle puts last."""

    def __init__(self, examples: int, batch_size: int, seed: int) -> None:
        self.examples = examples
        self.batch_size = min(batch_size, examples)
        self.steps_per_epoch = examples // self.batch_size
        self.seed = seed
        self._epoch = -1

    def __getitem__(self, step: int) -> Ids:
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._shuffled = np.argsort(mix(self.seed, epoch, np.arange(self.examples)))
        return self._shuffled[position * self.batch_size : (position + 1) * self.batch_size]


def fixed_sample(examples: int, size: int | None) -> list[int]:
    """The same examples for every model and seed; a larger sample contains a smaller one."""
    return sorted(np.argsort(mix(_SAMPLE_KEY, np.arange(examples)))[:size].tolist())
