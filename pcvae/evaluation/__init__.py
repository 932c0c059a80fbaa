"""Models and baselines, scored on the same contexts and laid out as tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from data_prep.dataset import PreparedData
    from pcvae.replies.responder import Responder


def evaluate(
    responder: "Responder",
    data: "PreparedData",
    split: str = "test",
    limit: int | None = None,
    seed: int = 0,
    changes: Mapping[str, Any] | None = None,
    by: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `pcvae evaluate --json` prints. `changes` are decoding settings, and `options` are
    the other fields of `Protocol`."""
    from pcvae.evaluation.protocol import Protocol
    from pcvae.evaluation.scorer import Comparison
    from pcvae.recipes.resolve import checked

    protocol = checked(Protocol, {"split": split, "limit": limit, "seed": seed, **options})
    return Comparison([responder], data, protocol, changes or {}).scores(by)[0]
