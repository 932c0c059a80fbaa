"""The colours, which are remembered from one start to the next."""

from collections.abc import Collection
from contextlib import suppress

from client.errors import ChatError
from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.errors import unknown
from pcvae.runs.find import user_folder

_SHORT_NAMES = {"light": "textual-light", "dark": "textual-dark"}


def find_theme(name: str, available: Collection[str]) -> str:
    theme = _SHORT_NAMES.get(name.lower(), name.lower())
    if theme not in available:
        raise ChatError(unknown("theme", name, [*_SHORT_NAMES, *available]))
    return theme


def remembered_theme(available: Collection[str]) -> str | None:
    with suppress(PcvaeError, KeyError, TypeError):
        return find_theme(str(_file().read_json()["theme"]), available)
    return None


def remember_theme(name: str) -> None:
    with suppress(PcvaeError):
        _file().write_json({"format_version": 1, "theme": name})


def _file() -> Location:
    return user_folder() / "theme.json"
