"""The winner and the default, trained again on a new seed: the best of many noisy scores flatters.
This is a small search of its own, in a folder of the first."""

from typing import Any

from pcvae.recipes.resolve import changed
from tune.searches.state import Method, Search

FOLDER = "confirmation"


def confirmation(search: Search) -> Search | None:
    """That of the present winner, as far as it has come. None if there is nothing to confirm."""
    best = search.best()
    if not search.confirms or best is None or best is search.trials[0] or "seed" in search.space:
        return None
    steps = best.step if best.status == "unfinished" else search.settings.max_steps
    seed = (search.settings.seed + 1) % 2**63
    wanted = Search(
        location=search.location / FOLDER,
        settings=changed(search.settings, {"seed": seed, "max_steps": steps}),
        data=search.data,
        space=search.space,
        method=Method(sampler="random", scheduler="none", metric=search.method.metric, trials=2),
    )
    for trial in (search.trials[0], best):
        wanted.add(trial.values)
    stored = Search.open(wanted.location)
    if stored is not None and _what_it_trains(stored) == _what_it_trains(wanted):
        wanted.trials, wanted.seconds = stored.trials, stored.seconds
    return wanted


def verdict(search: Search) -> dict[str, Any] | None:
    """None until both runs have ended."""
    if (again := confirmation(search)) is None or again.has_unfinished():
        return None
    default, best = (
        None if trial.status == "failed" else again.peak(trial).get(again.method.metric)
        for trial in again.trials
    )
    held = again.best() is again.trials[1] and best != default
    return {"seed": again.settings.seed, "best": best, "default": default, "held": held}


def _what_it_trains(search: Search) -> tuple[Any, ...]:
    return search.settings.max_steps, [trial.values for trial in search.trials]
