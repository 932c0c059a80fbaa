"""DailyDialog (Li et al. 2017), with the extra test references of Gupta et al. (2019)."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from data_prep.corpora.corpus import Corpus
from data_prep.dialogue import BadRecord, Broken, Message, Records, checked, gather
from data_prep.downloads import Release, download
from data_prep.errors import DataError
from data_prep.files import SourceFile
from data_prep.readers.formats import named_split
from data_prep.readers.json_stream import json_lines
from data_prep.turns import Rules

# The authors' own site no longer serves it.
URL = "https://web.archive.org/web/20220516002703id_/http://yanran.li/files/ijcnlp_dailydialog.zip"
SHA256 = "c641e88cbf21fd7c1b57289387f9107d33fe8685a2b37fe8066b82776535ea89"
REFERENCES_URL = (
    "https://github.com/prakharguptaz/multirefeval/raw/"
    "b17fcca7d911cd63ce597d73350268d2604852cb/multiref-dataset/multireftest.json"
)
_REFERENCES = "multireftest.json"
_END_OF_TURN = "__eou__"
_ACTS = {"1": "inform", "2": "question", "3": "directive", "4": "commissive"}


def fetch() -> Path:
    def check(folder: Path) -> None:
        list(_references(SourceFile(folder / _REFERENCES, PurePosixPath(_REFERENCES), _REFERENCES)))

    urls = {"dailydialog.zip": URL, _REFERENCES: REFERENCES_URL}
    return download(Release("dailydialog", urls, {"dailydialog.zip": SHA256}, check))


def claim(files: list[SourceFile]) -> list[SourceFile]:
    texts = [
        file
        for file in files
        if re.fullmatch(r"dialogues_(train|validation|test|text)\.txt", file.name.name)
        and _END_OF_TURN in file.head()
    ]
    # The release holds every dialogue twice: in dialogues_text.txt, and in a split.
    texts = [file for file in texts if file.name.stem != "dialogues_text"] or texts
    # An archive unpacked beside itself is also the same text twice.
    texts = list({file.name.name: file for file in texts}.values())
    for file in texts:
        file.split = named_split(file)
    wanted = {_acts_name(file) for file in texts}
    others = {f.name: f for f in files if f.name in wanted or f.name.name == _REFERENCES}
    return texts + list(others.values()) if texts else []


def read(files: list[SourceFile], warnings: list[str]) -> Records:
    by_name = {file.name: file for file in files}
    for file in files:
        if file.name.name == _REFERENCES or file.name.name.startswith("dialogues_act"):
            continue
        acts_file = by_name.get(_acts_name(file))
        acts = (
            (line.split() for _, line in acts_file.lines() if line.strip()) if acts_file else None
        )
        given = [f for f in files if f.name.name == _REFERENCES and "test" in file.name.stem]
        references = _references(given[0]) if given else None
        for place, line in file.lines():
            if not line.strip():
                continue
            labels = next(acts, []) if acts else None
            extra = next(references, []) if references else None
            try:
                texts = checked(line).strip().removesuffix(_END_OF_TURN).split(_END_OF_TURN)
                messages = [Message(None, text.strip()) for text in texts]
                if labels is not None and len(labels) != len(texts):
                    warnings.append(
                        f"{place} has {len(texts)} turns and {len(labels)} acts; "
                        "it is kept without acts."
                    )
                elif labels:
                    pairs = zip(messages, labels, strict=True)
                    messages = [each._replace(act=_ACTS.get(label)) for each, label in pairs]
                if extra is not None:
                    messages = _with_references(messages, extra)
                yield gather(messages, place, file.split)
            except Broken as cause:
                yield BadRecord(place, str(cause))


def _acts_name(file: SourceFile) -> PurePosixPath:
    name = file.name.name.replace("_text", "").replace("dialogues", "dialogues_act")
    return file.name.with_name(name)


def _references(file: SourceFile) -> Iterator[list[list[str]]]:
    """For each test dialogue, the five replies to each turn but its last."""
    for row in json_lines(file):
        try:
            if isinstance(row, BadRecord):
                raise Broken(row.cause)
            record: Any = row[1]
            yield [list(map(checked, turn["responses"])) for turn in record["dialogue"][:-1]]
        except (Broken, KeyError, TypeError):
            raise DataError(
                f"{row[0]}: this is not a dialogue with responses. Restore the file, or remove it."
            ) from None


def _with_references(messages: list[Message], given: list[list[str]]) -> list[Message]:
    """The first of the five is the original reply, which shows that the two files line up."""
    originals = [_letters("".join(responses[:1])) for responses in given]
    if originals != [_letters(message.text) for message in messages[1:]]:
        raise Broken(f"it is not the dialogue on the same line of {_REFERENCES}")
    replies = zip(messages[1:], given, strict=True)
    return [messages[0], *(reply._replace(references=tuple(five[1:])) for reply, five in replies)]


def _letters(text: str) -> str:
    return re.sub("[^a-z0-9]", "", text.lower())


DAILYDIALOG = Corpus(fetch, claim, read, Rules(ready_turns=True))
