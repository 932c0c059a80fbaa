"""The data that a study names."""

from collections.abc import Sequence

from cluster.submission import lasting_data
from data_prep.cache import cache_path, locked
from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from data_prep.shards import holds_prepared_data
from data_prep.storage import Location
from pcvae import __version__
from pcvae.terminal import log
from tune.studies.definition import file_name


def open_datasets(entries: Sequence[str]) -> dict[str, PreparedData]:
    """Prepared folders or corpus names, by the name that their tables get."""
    datasets = {file_name(Location(e).name): _open(e) for e in entries or ["chitchat"]}
    if len(datasets) < len(entries):
        raise DataError("Two datasets have one name, so their tables would too. Rename a folder.")
    return datasets


def _open(entry: str) -> PreparedData:
    from data_prep.corpora import CORPORA
    from data_prep.prepare import builtin_data, prepare

    if entry not in CORPORA or holds_prepared_data(Location(entry)):
        return PreparedData(lasting_data(entry))
    if entry == "chitchat":
        return PreparedData(builtin_data())
    path = cache_path("prepared", f"{entry}-{__version__}")
    with locked(path):
        try:
            return PreparedData(path)
        except DataError:
            log.print(f"Preparing {entry}, once. To use your own prepared copy, give --data.")
            prepare(entry, path)
    return PreparedData(path)
