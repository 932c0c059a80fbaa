"""The winner and the default, trained again on a new seed: the best of many noisy scores flatters.
This is a small search of its own, in a folder of the first."""

from typing import Any

from pcvae.recipes.resolve import changed
from tune.searches.state import Method, Search, Trial

FOLDER = "confirmation"


def challenger(search: Search) -> Trial | None:
    """The best trial, unless that is the default. Then it may be one that led the default when
    time ran out, and had only not come as far."""
    for trial in search.scored():
        if trial is not search.trials[0]:
            both = search.at_last_shared_step(trial)
            led = (
                trial.status == "unfinished"
                and both
                and search.merit(both[0]) > search.merit(both[1])
            )
            if trial is search.best() or led:
                return trial
    return None


def confirmation(search: Search) -> Search | None:
    """That of the present challenger, as far as it has come. None if there is none."""
    if not search.confirms or "seed" in search.space or (best := challenger(search)) is None:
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
    name = next(t.name for t in search.trials[1:] if t.values == again.trials[1].values)
    return {
        "trial": name,
        "seed": again.settings.seed,
        "best": best,
        "default": default,
        "held": held,
    }


def _what_it_trains(search: Search) -> tuple[Any, ...]:
    return search.settings.max_steps, [trial.values for trial in search.trials]
