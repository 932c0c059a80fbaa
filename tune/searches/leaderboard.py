"""A search's results, as files and JSON. All are made from `search.json` alone."""

from typing import Any

import yaml

from pcvae.evaluation.tables import csv_bytes
from pcvae.recipes.resolve import changed, resolve
from tune.searches.confirmation import verdict
from tune.searches.space import DEFAULT_SPACE, value_of
from tune.searches.state import DIRECTIONS, Search

LEADERBOARD = "leaderboard.csv"
BEST_SETTINGS = "best.yaml"
EFFECTS = "effects.png"
FRONT = "front.png"


def write_results(search: Search) -> None:
    from tune.searches.pictures import effects, front

    folder, lines = search.location, rows(search)
    header = [name for name in lines[0] if name != "values"]
    place = header.index("best_step")
    cells = [[*header[:place], *search.space, *header[place:]]]
    for line in lines:
        own = [line[name] for name in header]
        cells.append([*own[:place], *line["values"].values(), *own[place:]])
    (folder / LEADERBOARD).write_bytes(csv_bytes(cells))
    (folder / BEST_SETTINGS).write_bytes(best_settings(search).encode())
    (folder / EFFECTS).write_bytes(effects(search))
    (folder / FRONT).write_bytes(front(search))


def rows(search: Search) -> list[dict[str, Any]]:
    """Best first. A trial's figures are those of its best validation."""
    return [
        {
            "rank": rank,
            "trial": trial.name,
            "default": trial is search.trials[0],
            "status": trial.status,
            "steps": trial.step,
            "values": {name: trial.values[name] for name in search.space},
            "best_step": search.peak(trial).get("step"),
            **{name: search.peak(trial).get(name) for name in DIRECTIONS},
            "error": trial.error,
        }
        for rank, trial in enumerate(search.ranking(), 1)
    ]


def summary(search: Search) -> dict[str, Any]:
    best = search.scored()[0]
    settings = changed(search.settings, best.values)
    return {
        "run": str(search.location),
        "metric": search.method.metric,
        "best": {name: value_of(settings, name) for name in (*DEFAULT_SPACE, *search.space)},
        "best_trial": best.name,
        "against_default": against_default(search),
        "confirmation": verdict(search),
        "trials": len(search.trials),
        "seconds": round(search.seconds, 1),
        "leaderboard": rows(search),
    }


def against_default(search: Search) -> dict[str, Any] | None:
    """The winner's and the default's metric at the last step at which both were validated."""
    if (both := search.at_last_shared_step(search.scored()[0])) is None:
        return None
    best, default = (validation[search.method.metric] for validation in both)
    return {"step": both[0]["step"], "best": best, "default": default}


def best_settings(search: Search) -> str:
    """For `train --config`: the winner's values, and whatever else differs from its preset."""
    best = search.scored()[0]
    settings = search.job(best).settings
    basis = {"model": settings.model, "preset": settings.preset}
    # What auto chooses depends on the data, so all of it is written out.
    usual = basis if settings.preset == "auto" else resolve(basis).model_dump()
    others = {
        name: value
        for name, value in settings.model_dump().items()
        if value != usual.get(name) and name not in (*best.values, "device")
    }
    return yaml.safe_dump(basis | best.values | others, sort_keys=False, allow_unicode=True)
