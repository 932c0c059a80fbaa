"""The confidence from which suggestions are sent as often as a team asks, by Learn then Test
(Angelopoulos et al., 2021)."""

import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from data_prep.dataset import Split
from data_prep.feedback import Feedback, is_same

if TYPE_CHECKING:
    from pcvae.replies.responder import Responder

# They are fixed before any reply is seen, and each one that is tried costs some certainty.
_THRESHOLDS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97)

# A context's candidates in their order: each one's confidence, and whether it is what was sent.
Trial = Sequence[tuple[float, bool]]


class Point(NamedTuple):
    min_confidence: float
    shown: int  # contexts
    sent: int  # of their first suggestions


def known_outcomes(split: Split) -> Iterator[Feedback]:
    """Its feedback. In plain logs, each reply is what was sent."""
    if feedback := list(split.feedback()):
        return iter(feedback)
    return (Feedback(split.context(n), (), split.references(n)[0]) for n in range(len(split)))


def trials(model: "Responder", feedback: Sequence[Feedback]) -> list[Trial]:
    contexts = [each.context for each in feedback]
    found = model.ranked(contexts, [0] * len(contexts), abstain=True, min_confidence=0)
    return [
        [(c.confidence or 0.0, is_same(c.text, each.sent)) for c in own if not c.abstained]
        for each, own in zip(feedback, found, strict=True)
    ]


def find_threshold(
    tried: Sequence[Trial], precision: float, certainty: float, least: float
) -> tuple[Point | None, list[Point]]:
    """The threshold from `least` up that shows most, if any has the guarantee; and all of them."""
    from mapie.risk_control import BinaryClassificationController

    # A candidate is shown first if it reaches the threshold, and none before it does.
    rows = [
        (max((sure for sure, _ in trial[:at]), default=-1), *trial[at])
        for trial in tried
        for at in range(len(trial))
    ]
    table = np.array(rows or [(0, -1, False)], float)

    def is_first(table: np.ndarray, threshold: float) -> np.ndarray:
        return ((table[:, 0] < threshold) & (threshold <= table[:, 1])).astype(int)

    thresholds = [least, *(each for each in _THRESHOLDS if each > least)]
    points = [
        Point(each, int((shown := is_first(table, each)).sum()), int(shown @ table[:, 2]))
        for each in thresholds
    ]
    # MAPIE finds nothing at all if one of its thresholds shows nothing.
    if not (thresholds := [each.min_confidence for each in points if each.shown]):
        return None, points
    controller = BinaryClassificationController(
        is_first,
        "precision",
        precision,
        certainty,
        list_predict_params=np.array(thresholds)[:, None],
    )
    with warnings.catch_warnings(action="ignore"):  # that none was found, or all
        controller.calibrate(table, table[:, 2].astype(int))
    valid = set(np.ravel(controller.valid_predict_params).tolist())
    return next((each for each in points if each.min_confidence in valid), None), points
