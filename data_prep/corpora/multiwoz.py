"""MultiWOZ 2.2 (Zang et al. 2020)."""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

from data_prep.corpora.corpus import Corpus
from data_prep.dialogue import BadRecord, Broken, Message, Records, checked, gather
from data_prep.downloads import Release, download
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.readers.formats import named_split
from data_prep.readers.json_stream import JsonStream
from data_prep.turns import Rules

URL = (
    "https://github.com/budzianowski/multiwoz/raw/"
    "fe0c8e65cfcd8462bd33c86e35f21addc84ca82b/data/MultiWOZ_2.2"
)
FILES = {"train": 17, "dev": 2, "test": 2}
DIALOGUES = {"train": 8437, "validation": 1000, "test": 1000}
_ACTS = "dialog_acts.json"


def fetch() -> Path:
    names = [f"{split}/dialogues_{n + 1:03}.json" for split in FILES for n in range(FILES[split])]
    urls = {name: f"{URL}/{name}" for name in [*names, _ACTS]}
    check = partial(MULTIWOZ.check_counts, DIALOGUES)
    return download(Release("multiwoz", urls, check=check))


def claim(files: list[SourceFile]) -> list[SourceFile]:
    dialogues = [file for file in files if re.fullmatch(r"dialogues_\d+\.json", file.name.name)]
    if not any(key in file.head() for file in dialogues[:1] for key in ('"frames"', '"turn_id"')):
        return []
    for file in dialogues:
        file.split = named_split(file)
    above = dialogues[0].name.parents[:2]
    return dialogues + [f for f in files if f.name.name == _ACTS and f.name.parent in above]


def read(files: list[SourceFile], warnings: list[str]) -> Records:
    acts: dict[str, tuple[str | None, ...]] = {}
    for file in files:
        if file.name.name == _ACTS:
            acts |= _read_acts(file)
    for file in files:
        if file.name.name == _ACTS:
            continue
        with file.open() as text:
            for place, record in JsonStream(text, file.label).items():
                try:
                    yield gather(_messages(record, acts), place, file.split)
                except Broken as cause:
                    yield BadRecord(place, str(cause))


def _messages(record: Any, acts: dict[str, tuple[str | None, ...]]) -> list[Message]:
    try:
        given = dict(enumerate(acts.get(record["dialogue_id"], ())))
        return [
            Message(checked(turn["speaker"]), checked(turn["utterance"]), given.get(position))
            for position, turn in enumerate(record["turns"])
        ]
    except (KeyError, TypeError):
        raise Broken("it needs a dialogue_id, and turns with a speaker and an utterance") from None


def _read_acts(file: SourceFile) -> dict[str, tuple[str | None, ...]]:
    acts = {}
    with file.open() as text:
        for place, id, turns in JsonStream(text, file.label).members():
            try:
                classes = {int(turn): _act_class(turns[turn]["dialog_act"]) for turn in turns}
            except (KeyError, TypeError, ValueError, AttributeError):
                raise DataError(
                    f"{place}: these are not MultiWOZ 2.2 acts. Restore the file, or remove it."
                ) from None
            acts[id] = tuple(map(classes.get, range(min(max(classes, default=0) + 1, 1000))))
    return acts


def _act_class(names: dict[str, Any]) -> str | None:
    """Hotel-Request with Train-Inform is "inform+request"."""
    types = {name.rpartition("-")[2].lower() for name in names}
    return sys.intern("+".join(sorted(types))) or None


MULTIWOZ = Corpus(fetch, claim, read, Rules(ready_turns=True, assistant="SYSTEM"))
