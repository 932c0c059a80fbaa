"""What a fine-tune takes over from its parent, beside the weights."""

import json
from collections.abc import Iterable
from contextlib import suppress

from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from pcvae.cache import cached
from pcvae.grounding.checks import Checks
from pcvae.runs.checkpoint import CHECKS, EARLIER_DATA, Checkpoint, DataReference
from pcvae.runs.run import Run


def learnt_checks(data: PreparedData, with_facts: bool, parent: Checkpoint | None = None) -> Checks:
    """A new run needs them for its vocabulary, and again for its checkpoints."""
    inherited = parent.files.get(CHECKS) if parent else None

    def learn() -> bytes:
        before = Checks.from_bytes(parent.read(CHECKS)) if parent and inherited else None
        return Checks.learn(data.split("train"), with_facts, before).to_bytes()

    return Checks.from_bytes(bytes(cached("checks", [data.key, with_facts, inherited], learn)))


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
