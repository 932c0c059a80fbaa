"""Which examples a step trains on, and the fixed samples that scores use."""

import numpy as np

from pcvae.inputs.noise import mix
from pcvae.inputs.packing import Ids

_SAMPLE_KEY = 2**63  # no seed is this large
_LONGEST_GROUP = 16
_LOOK_AHEAD = 32
_BIT_REVERSED = np.array([0, 4, 2, 6, 1, 5, 3, 7])


class BatchOrder:
    """Global batches as a function of the seed and the step. Every batch is full: each epoch
    leaves out the few examples that its shuffle puts last. Given the first example of each
    dialogue as `starts`, it keeps a dialogue's examples together. With `snug`, it also looks
    ahead for one that fits a batch's last places, since a divided dialogue is read twice."""

    def __init__(
        self,
        examples: int,
        batch_size: int,
        seed: int,
        starts: Ids | None = None,
        snug: bool = False,
    ) -> None:
        self.batch_size = min(batch_size, examples)
        self.steps_per_epoch = examples // self.batch_size
        self.seed, self.snug = seed, snug and starts is not None
        self._epoch = -1
        self._groups, self._seats = np.arange(examples), np.arange(self.batch_size)
        if starts is not None:
            within = self._groups - np.repeat(starts, np.diff(starts, append=examples))
            self._groups -= within % _LONGEST_GROUP
            # Worker r takes rows r::size. With 2, 4 or 8 workers, those are now neighbours.
            self._seats = _BIT_REVERSED[self._seats % 8].argsort(kind="stable").argsort()

    def __getitem__(self, step: int) -> Ids:
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            shuffled = np.argsort(mix(self.seed, epoch, self._groups), kind="stable")
            self._shuffled = self._fitted(shuffled) if self.snug else shuffled
        return self._shuffled[position * self.batch_size + self._seats]

    def _fitted(self, shuffled: Ids) -> Ids:
        groups = np.split(shuffled, np.flatnonzero(np.diff(self._groups[shuffled])) + 1)
        room = self.batch_size
        for here in range(len(groups)):
            if len(groups[here]) > room:
                ahead = range(here, min(here + _LOOK_AHEAD, len(groups)))
                best = max(ahead, key=lambda n: len(groups[n]) * (len(groups[n]) <= room))
                groups[here], groups[best] = groups[best], groups[here]
            room = (room - len(groups[here])) % self.batch_size or self.batch_size
        return np.concatenate(groups)


def fixed_sample(examples: int, size: int | None) -> list[int]:
    """The same examples for every model and seed; a larger sample contains a smaller one."""
    return sorted(np.argsort(mix(_SAMPLE_KEY, np.arange(examples)))[:size].tolist())
