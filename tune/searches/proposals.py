"""The next trial's values. They depend only on the trials so far, so a search resumes anywhere."""

import math
import random
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tune.searches.space import Dimension, Range, Space, Values, value_of
from tune.searches.state import Search

_OPTUNA_ATTEMPTS = 3
_RANDOM_ATTEMPTS = 10_000


def propose(search: Search) -> Values | None:
    """First the defaults. Never the same values twice; None once there are no others."""
    if not search.trials:
        return {name: value_of(search.settings, name) for name in search.space}
    tried = [trial.values for trial in search.trials]
    return next((values for values in _candidates(search) if values not in tried), None)


def grid_size(space: Space) -> int:
    return math.prod(len(_points(dimension)) for dimension in space.values())


def draw(dimension: Dimension, chance: random.Random) -> Any:
    if isinstance(dimension, Range):
        return dimension.at(chance.random())
    return chance.choice(dimension)


def _candidates(search: Search) -> Iterator[Values]:
    space, seed = search.space, search.settings.seed
    if search.method.sampler == "grid":
        yield from _shuffled_grid(space, random.Random(seed))
        return
    chance = random.Random(f"{seed} {len(search.trials)}")
    if search.method.sampler == "optuna" and search.method.scheduler != "pbt":
        yield from islice(_from_optuna(search, chance.getrandbits(32)), _OPTUNA_ATTEMPTS)
    for _ in range(_RANDOM_ATTEMPTS):
        yield {name: draw(dimension, chance) for name, dimension in space.items()}


def _points(dimension: Dimension) -> list[Any]:
    return dimension.grid() if isinstance(dimension, Range) else dimension


def _shuffled_grid(space: Space, chance: random.Random) -> Iterator[Values]:
    """Shuffled, so that a budget that ends early has still seen every part of the grid."""
    axes = {name: _points(dimension) for name, dimension in space.items()}
    size, seen = grid_size(space), set[int]()
    while len(seen) < size:
        if (index := chance.randrange(size)) not in seen:
            seen.add(index)
            values = {}
            for name, points in axes.items():
                index, place = divmod(index, len(points))
                values[name] = points[place]
            yield values


def _from_optuna(search: Search, seed: int) -> Iterator[Values]:
    import optuna
    from optuna.trial import TrialState

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = search.space
    distributions = {name: _distribution(dimension) for name, dimension in space.items()}
    with warnings.catch_warnings(action="ignore"):  # these options are marked as experimental
        sampler = optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=len(space) + 2,  # its own 10 would be most of a small search
            multivariate=True,
            constant_liar=True,  # keeps away from the trials that are running
        )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in search.trials:
        if not all(trial.values[name] in dimension for name, dimension in space.items()):
            continue  # the default may lie outside the space
        # A failed trial counts as the earliest stopped, since TPE would ignore a failure.
        state = {"finished": TrialState.COMPLETE, "unfinished": TrialState.RUNNING}
        curve = {v["step"]: search.merit(v) for v in trial.validations if trial.status != "failed"}
        study.add_trial(
            optuna.create_trial(
                state=state.get(trial.status, TrialState.PRUNED),
                value=max(curve.values()) if trial.status == "finished" else None,
                intermediate_values=curve,
                distributions=distributions,
                params={
                    name: value
                    if isinstance(space[name], Range)
                    else _points(space[name]).index(value)
                    for name, value in trial.values.items()
                },
            )
        )
    while True:
        asked = study.ask(distributions).params
        yield {
            name: d.tidy(asked[name]) if isinstance(d, Range) else d[asked[name]]
            for name, d in space.items()
        }


def _distribution(dimension: Dimension) -> Any:
    """A list is searched by its places, since Optuna takes only the simplest values."""
    from optuna import distributions

    if not isinstance(dimension, Range):
        return distributions.CategoricalDistribution(range(len(dimension)))
    kind: Any = (
        distributions.IntDistribution if dimension.whole else distributions.FloatDistribution
    )
    return kind(dimension.min, dimension.max, log=dimension.log)
