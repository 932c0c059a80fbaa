"""The Schema-Guided Dialogue corpus (Rastogi et al. 2020), which stores what each lookup found."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from data_prep.corpora.corpus import Corpus
from data_prep.dialogue import BadRecord, Broken, Message, Records, checked, gather
from data_prep.downloads import Release, download
from data_prep.files import SourceFile
from data_prep.readers.formats import named_split
from data_prep.readers.json_stream import JsonStream
from data_prep.turns import Rules

URL = "https://github.com/google-research-datasets/dstc8-schema-guided-dialogue/raw/e852981"
FILES = {"train": 127, "dev": 20, "test": 34}
DIALOGUES = {"train": 16142, "validation": 2482, "test": 4201}
_MARK = re.compile(r'"service_results"|"dialogue_id"\s*:\s*"\d+_\d+"')


def fetch() -> Path:
    names = [f"{split}/dialogues_{n + 1:03}.json" for split in FILES for n in range(FILES[split])]
    check = partial(SGD.check_counts, DIALOGUES)
    return download(Release("sgd", {name: f"{URL}/{name}" for name in names}, check=check))


def claim(files: list[SourceFile]) -> list[SourceFile]:
    dialogues = [file for file in files if re.fullmatch(r"dialogues_\d+\.json", file.name.name)]
    head = dialogues[0].head() if dialogues else ""
    if '"frames"' not in head or not _MARK.search(head):
        return []
    for file in dialogues:
        file.split = named_split(file)
    return dialogues


def read(files: list[SourceFile], warnings: list[str]) -> Records:
    seen: set[str] = set()
    # Training comes first, so that its services are known when the other splits are labelled.
    for file in sorted(files, key=lambda file: file.split != "train"):
        with file.open() as text:
            for place, record in JsonStream(text, file.label).items():
                try:
                    if file.split in (None, "train"):
                        seen.update(f["service"] for t in record["turns"] for f in t["frames"])
                    yield gather(_messages(record["turns"], seen), place, file.split)
                except Broken as cause:
                    yield BadRecord(place, str(cause))
                except (KeyError, TypeError, ValueError, AttributeError):
                    yield BadRecord(place, "it needs turns with a speaker, an utterance and frames")


def _messages(turns: list[Any], seen: set[str]) -> Iterator[Message]:
    for turn in turns:
        speaker, text, frames = checked(turn["speaker"]), checked(turn["utterance"]), turn["frames"]
        acts = {action["act"].lower() for frame in frames for action in frame["actions"]}
        message = Message(speaker, text, "+".join(sorted(acts)) or None)
        if speaker == "SYSTEM" and frames:
            spans = [span for frame in frames for span in frame["slots"]]
            labels = {
                "values": [text[int(span["start"]) : int(span["exclusive_end"])] for span in spans],
                "service": frames[0]["service"],
                "seen": "seen" if frames[0]["service"] in seen else "unseen",
            }
            found = [frame["service_results"] for frame in frames if "service_results" in frame]
            message = message._replace(results=tuple(found), labels=labels)
        yield message


SGD = Corpus(fetch, claim, read, Rules(ready_turns=True, assistant="SYSTEM"))
