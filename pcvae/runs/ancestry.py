"""What a fine-tune takes over from its parent, beside the weights."""

import json
from collections.abc import Iterable
from contextlib import suppress

from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from pcvae.grounding.checks import Checks
from pcvae.runs.checkpoint import CHECKS, EARLIER_DATA, Checkpoint, DataReference
from pcvae.runs.run import Run

_latest: dict[tuple[str, bool, int | None], Checks] = {}


def learnt_checks(data: PreparedData, with_facts: bool, parent: Checkpoint | None = None) -> Checks:
    """A new run needs them for its vocabulary, and again for its checkpoints."""
    inherited = parent.files.get(CHECKS) if parent else None
    if (key := (data.fingerprint, with_facts, inherited)) not in _latest:
        _latest.clear()
        before = Checks.from_bytes(parent.read(CHECKS)) if parent and inherited else None
        _latest[key] = Checks.learn(data.split("train"), with_facts, before)
    return _latest[key]


def all_data(checkpoint: Checkpoint) -> list[DataReference]:
    """That a model has learnt from, the oldest first."""
    run = Run.holding(checkpoint)  # which knows if the data has moved
    own = run.description()["data"] if run else checkpoint.data
    earlier = json.loads(checkpoint.read(EARLIER_DATA)) if EARLIER_DATA in checkpoint.files else []
    return [*(each for each in earlier if each["fingerprint"] != own["fingerprint"]), own]


def reachable(references: Iterable[DataReference]) -> list[PreparedData]:
    """Those that are still where they were, and unchanged."""
    found = []
    for each in references:
        with suppress(DataError):
            if (data := PreparedData(each["location"])).fingerprint == each["fingerprint"]:
                data.split("train")
                found.append(data)
    return found
