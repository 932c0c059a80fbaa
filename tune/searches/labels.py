"""How trials, settings and figures are written in tables and pictures."""

from typing import Any

from tune.searches.state import Search, Trial

_HEADINGS = {"lambda1": "λ1", "lambda2": "λ2", "beta": "β", "codebook_size": "N_E"}


def label(search: Search, trial: Trial) -> str:
    return "default" if trial.name == search.trials[0].name else trial.name


def heading(name: str) -> str:
    return _HEADINGS.get(name, name)


def show(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}" if abs(value) >= 1 else f"{value:.3f}"
