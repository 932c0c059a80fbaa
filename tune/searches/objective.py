"""The validation figures that mean the same in every trial."""

import math
from collections.abc import Mapping
from typing import Any

from pcvae.errors import SettingsError, unknown

# 1 where more is better.
DIRECTIONS = {
    "score": 1,
    "relevance": 1,
    "diversity": 1,
    "bleu": 1,
    "distinct_2": 1,
    "nll_bound": -1,
}

_MISLEADING = {
    "loss": "it falls when the loss weights do",
    "reconstruction": "it sees the true reply's codes, so the biggest codebook wins",
}


def check_metric(name: str) -> None:
    if name in _MISLEADING:
        raise SettingsError(
            f"{name} cannot compare trials: {_MISLEADING[name]}. "
            f"Choose from: {', '.join(DIRECTIONS)}."
        )
    if name not in DIRECTIONS:
        raise SettingsError(unknown("metric", name, DIRECTIONS))


def merit(metric: str, validation: Mapping[str, Any]) -> float:
    """More is better, whatever the metric. A figure that was not finite is stored as None."""
    figure = validation[metric]
    return -math.inf if figure is None else DIRECTIONS[metric] * figure
