"""The runs that a command compares and their data, checked before torch is imported."""

from collections.abc import Mapping, Sequence
from typing import Any

from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from data_prep.storage import Location
from pcvae.errors import RunError
from pcvae.recipes.resolve import checked
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.find import find_checkpoint
from pcvae.settings.fields import Decoding


def open_runs(
    runs: Sequence[str], data: str | None, last: bool, decoding: Mapping[str, Any]
) -> tuple[dict[str, Checkpoint], PreparedData]:
    """Each run's checkpoint by a short name, and `data` or else the data that they share."""
    checked(Decoding, decoding)
    places = [Location(run) for run in runs]
    if len(set(places)) < len(places):
        raise RunError("One run is named twice. Name each once.")
    names = [place.name for place in places]
    checkpoints = {
        name if names.count(name) == 1 else run: find_checkpoint(run, last)
        for run, name in zip(runs, names, strict=True)
    }
    if data is not None:
        return checkpoints, PreparedData(data)
    sources = [checkpoint.data for checkpoint in checkpoints.values()]
    if len({source["fingerprint"] for source in sources}) > 1:
        raise DataError("These runs were trained on different data. Choose one with --data.")
    if not Location(sources[0]["location"]).exists():
        raise DataError(
            f"This model's data is no longer at {sources[0]['location']}. Name it with --data."
        )
    prepared = PreparedData(sources[0]["location"])
    if prepared.fingerprint != sources[0]["fingerprint"]:
        raise DataError(
            f"{prepared.location} has changed since this model was trained. "
            "Name it with --data to score on it all the same."
        )
    return checkpoints, prepared
