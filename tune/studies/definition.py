"""A study as its YAML file gives it, and the data that it names."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cluster.submission import lasting_data
from data_prep.cache import cache_path, locked
from data_prep.dataset import PreparedData
from data_prep.errors import DataError
from data_prep.shards import holds_prepared_data
from data_prep.storage import Location
from pcvae import __version__
from pcvae.errors import SettingsError, unknown
from pcvae.evaluation.score_table import COLUMNS
from pcvae.recipes.resolve import read_yaml
from pcvae.settings.fields import Settings
from pcvae.terminal import log

BUILT_IN = {file.stem: file for file in sorted((Path(__file__).parent / "builtin").glob("*.yaml"))}

_STRICT = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Picture(BaseModel):
    """Against a score, each row is a point; against a setting, the rows make a line."""

    model_config = _STRICT
    x: str
    y: list[str] = Field(min_length=1)


class Published(BaseModel):
    """Someone else's figures, which are shown apart from the measured ones."""

    model_config = _STRICT
    source: str
    data: str = ""
    note: str = ""
    header: list[str] = []
    rows: list[list[str]] = []


class Study(BaseModel):
    model_config = _STRICT
    name: str
    title: str = ""
    data: list[str] = []
    seeds: int = Field(5, ge=1, le=100)
    settings: dict[str, Any] = {}
    evaluation: dict[str, Any] = {}
    rows: dict[str, dict[str, Any] | None] = {}
    grid: dict[str, list[Any]] = {}
    tables: dict[str, list[str]] = {
        "Scores": ["bleu", "meteor", "distinct_1", "distinct_2", "dull_rate", "nll_bound"]
    }
    decodings: bool = False
    replies: bool = False
    pictures: dict[str, Picture] = {"relevance-diversity": Picture(x="distinct_2", y=["bleu"])}
    published: list[Published] = []


def load_study(name_or_file: str) -> Study:
    file = BUILT_IN.get(name_or_file, Path(name_or_file).expanduser())
    if not file.is_file():
        raise SettingsError(unknown("study or file", name_or_file, BUILT_IN))
    values = {"name": file.stem, **read_yaml(file)}
    _check_names(file, "key", values, Study.model_fields)
    if isinstance(values.get("data"), str):
        values["data"] = [values["data"]]
    try:
        study = Study.model_validate(values)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors()]
        raise SettingsError(f"{file}: {' '.join(problems)}") from None
    _check(file, study)
    beside = [str(file.parent / d) if (file.parent / d).is_dir() else d for d in study.data]
    return study.model_copy(update={"data": beside})


def file_name(*parts: str) -> str:
    return "-".join(re.sub(r"[^\w-]+", "-", part).strip("-")[:60] for part in parts)


def _check(file: Path, study: Study) -> None:
    if not (study.rows or study.grid) or not all(study.grid.values()):
        raise SettingsError(f"{file} has nothing to run. Give it `rows`, or a `grid` with values.")
    for keys in (*study.tables.values(), *(picture.y for picture in study.pictures.values())):
        _check_names(file, "score", keys, COLUMNS)
    numeric = [
        name for name, field in Settings.model_fields.items() if field.annotation in (int, float)
    ]
    axes = [picture.x for picture in study.pictures.values()]
    _check_names(file, "score or numeric setting", axes, [*COLUMNS, *numeric])
    for table in study.published:
        if any(len(row) != len(table.header) for row in table.rows):
            raise SettingsError(f"{file}: give each published row as many entries as its header.")


def _check_names(file: Path, kind: str, names: Iterable[Any], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"{file}: {unknown(kind, str(name), known)}")


def open_datasets(entries: Sequence[str]) -> dict[str, PreparedData]:
    """Prepared folders or corpus names, by the name that their tables get."""
    datasets = {file_name(Location(e).name): _open_dataset(e) for e in entries or ["chitchat"]}
    if len(datasets) < len(entries):
        raise DataError("Two datasets have one name, so their tables would too. Rename a folder.")
    return datasets


def _open_dataset(entry: str) -> PreparedData:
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
