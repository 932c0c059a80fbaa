"""The published corpora that are known by name: where each comes from, and how it is read."""

import html
import re
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from data_prep.cache import Release, download
from data_prep.dialogue import (
    BadRecord,
    Broken,
    Dialogue,
    Message,
    Place,
    Records,
    Rows,
    checked,
    gather,
)
from data_prep.errors import DataError
from data_prep.files import SourceFile, list_files
from data_prep.personal import has_address_or_long_number
from data_prep.readers.json_stream import JsonStream, json_lines
from data_prep.turns import Rules


class Corpus(ABC):
    name: str
    rules = Rules(ready_turns=True)

    @abstractmethod
    def fetch(self) -> Path: ...

    @abstractmethod
    def claim(self, files: list[SourceFile]) -> list[SourceFile]:
        """The corpus's own files, with their splits; none if these are something else."""

    @abstractmethod
    def read(self, files: list[SourceFile], warnings: list[str]) -> Records:
        """The dialogues in the files that it claimed. It may add to `warnings`."""


class SchemaGuided(Corpus):
    """SGD's layout, which MultiWOZ 2.2 borrowed: numbered lists of dialogues, by split."""

    rules = Rules(ready_turns=True, assistant="SYSTEM")
    url: str
    file_counts: Mapping[str, int]  # by folder
    dialogue_counts: Mapping[str, int]  # by split
    other_files: tuple[str, ...] = ()
    needs: str  # what a record must have

    def fetch(self) -> Path:
        counts = self.file_counts.items()
        names = [f"{split}/dialogues_{n + 1:03}.json" for split, end in counts for n in range(end)]
        urls = {name: f"{self.url}/{name}" for name in [*names, *self.other_files]}
        return download(Release(self.name, urls, check=self._check_counts))

    def claim(self, files: list[SourceFile]) -> list[SourceFile]:
        dialogues = [file for file in files if re.fullmatch(r"dialogues_\d+\.json", file.name.name)]
        if not (dialogues and self._recognises(dialogues[0].head())):
            return []
        for file in dialogues:
            file.split = file.named_split()
        above = dialogues[0].name.parents[:2]
        others = [f for f in files if f.name.name in self.other_files and f.name.parent in above]
        return dialogues + others

    @abstractmethod
    def _recognises(self, head: str) -> bool: ...

    def _dialogues(self, file: SourceFile, messages: Callable[[Any], Iterator[Message]]) -> Records:
        for place, record in _json_items(file):
            try:
                yield gather(messages(record), place, file.split)
            except Broken as cause:
                yield BadRecord(place, str(cause))
            except (KeyError, TypeError, ValueError, AttributeError):
                yield BadRecord(place, f"it needs {self.needs}")

    def _check_counts(self, folder: Path) -> None:
        """The download has no digest: does each split have all its dialogues?"""
        with ExitStack() as stack:
            records = self.read(self.claim(list_files(folder, stack)), [])
            found = Counter(record.split for record in records if isinstance(record, Dialogue))
        if found != self.dialogue_counts:
            raise DataError(f"it has {dict(found)} dialogues, not {self.dialogue_counts}.")


class Sgd(SchemaGuided):
    """The Schema-Guided Dialogue corpus (Rastogi et al. 2020), with what each lookup found."""

    name = "sgd"
    url = "https://github.com/google-research-datasets/dstc8-schema-guided-dialogue/raw/e852981"
    file_counts: Mapping[str, int] = {"train": 127, "dev": 20, "test": 34}
    dialogue_counts: Mapping[str, int] = {"train": 16142, "validation": 2482, "test": 4201}
    needs = "turns with a speaker, an utterance and frames"

    def read(self, files: list[SourceFile], warnings: list[str]) -> Records:
        seen: set[str] = set()
        # Training comes first, so that its services are known when the other splits are labelled.
        for file in sorted(files, key=lambda file: file.split != "train"):
            yield from self._dialogues(file, partial(self._messages, file.split, seen))

    def _recognises(self, head: str) -> bool:
        mark = re.search(r'"service_results"|"dialogue_id"\s*:\s*"\d+_\d+"', head)
        return '"frames"' in head and bool(mark)

    def _messages(self, split: str | None, seen: set[str], record: Any) -> Iterator[Message]:
        if split in (None, "train"):
            seen.update(frame["service"] for turn in record["turns"] for frame in turn["frames"])
        for turn in record["turns"]:
            speaker, text = checked(turn["speaker"]), checked(turn["utterance"])
            frames = turn["frames"]
            acts = {action["act"].lower() for frame in frames for action in frame["actions"]}
            message = Message(speaker, text, "+".join(sorted(acts)) or None)
            if speaker == "SYSTEM" and frames:
                spans = [span for frame in frames for span in frame["slots"]]
                labels = {
                    "values": [text[int(s["start"]) : int(s["exclusive_end"])] for s in spans],
                    "service": frames[0]["service"],
                    "seen": "seen" if frames[0]["service"] in seen else "unseen",
                }
                found = [each["service_results"] for each in frames if "service_results" in each]
                message = message._replace(results=tuple(found), labels=labels)
            yield message


Acts = dict[str, tuple[str | None, ...]]  # each turn's, by dialogue id


class MultiWoz(SchemaGuided):
    """MultiWOZ 2.2 (Zang et al. 2020)."""

    name = "multiwoz"
    url = (
        "https://github.com/budzianowski/multiwoz/raw/"
        "fe0c8e65cfcd8462bd33c86e35f21addc84ca82b/data/MultiWOZ_2.2"
    )
    file_counts: Mapping[str, int] = {"train": 17, "dev": 2, "test": 2}
    dialogue_counts: Mapping[str, int] = {"train": 8437, "validation": 1000, "test": 1000}
    other_files = ("dialog_acts.json",)
    needs = "a dialogue_id, and turns with a speaker and an utterance"

    def read(self, files: list[SourceFile], warnings: list[str]) -> Records:
        acts: Acts = {}
        for file in files:
            if file.name.name in self.other_files:
                acts |= _read_acts(file)
        for file in files:
            if file.name.name not in self.other_files:
                yield from self._dialogues(file, partial(self._messages, acts))

    def _recognises(self, head: str) -> bool:
        return '"frames"' in head or '"turn_id"' in head

    def _messages(self, acts: Acts, record: Any) -> Iterator[Message]:
        given = dict(enumerate(acts.get(record["dialogue_id"], ())))
        for position, turn in enumerate(record["turns"]):
            yield Message(checked(turn["speaker"]), checked(turn["utterance"]), given.get(position))


def _read_acts(file: SourceFile) -> Acts:
    acts = {}
    for place, id, turns in _json_members(file):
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


_MOVIE_FILES = ("movie_lines.txt", "movie_conversations.txt")
_SEPARATOR = "+++$+++"
# The scripts were scraped from pages in several encodings. Read as Windows-1252, these remain:
_REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("[¹«Õ]|(?<![A-Z])[ÔŒ](?=[a-z])", "'"),
        (r"(?<=[A-Za-z])í(?=(?:s|t|d|m|ll|re|ve)\b)", "'"),
        (r"(?<=\s)í(?=n\b)", "i"),
        ("[²³]", '"'),
        ("(?<=[a-z])[‚È]", "é"),
        (r"(?<=\band)ó|(?<=\bpre)ó", "-"),
        (r"(?<!\w)ß", "fl"),
        ("¥(?=[a-z])", "y"),
        ("\xad", ""),
    ]
]
_TAG = re.compile(r"</?(?:[ubi]|pre|html)[<>]", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")


class Cornell(Corpus):
    """The Cornell Movie-Dialogs Corpus (Danescu-Niculescu-Mizil and Lee 2011)."""

    name = "cornell"
    url = "https://www.cs.cornell.edu/~cristian/data/cornell_movie_dialogs_corpus.zip"
    sha256 = "3bde8a571f615201bc2d2453e22878090719638592f774720eddec739de8c900"

    def fetch(self) -> Path:
        return download(Release(self.name, {"cornell.zip": self.url}, {"cornell.zip": self.sha256}))

    def claim(self, files: list[SourceFile]) -> list[SourceFile]:
        found = {file.name.name: file for file in files if file.name.name in _MOVIE_FILES}
        if len(found) == 1:
            both = " and ".join(_MOVIE_FILES)
            raise DataError(f"Cornell needs both {both}. Give their folder or zip.")
        return [found[name] for name in _MOVIE_FILES] if found else []

    def read(self, files: list[SourceFile], warnings: list[str]) -> Records:
        lines_file, conversations_file = files
        lines = {}
        for place, line in lines_file.filled_lines():
            try:
                id, _, _, speaker, text = _fields(line, 5)
                lines[id] = Message(speaker or None, _repaired(text))
            except Broken as cause:
                yield BadRecord(place, str(cause))
        for place, line in conversations_file.filled_lines():
            try:
                ids = re.findall(r"L\d+", _fields(line, 4)[3])
                if missing := [id for id in ids if id not in lines]:
                    raise Broken(f"{_MOVIE_FILES[0]} has no line {missing[0]}")
                yield gather((lines[id] for id in ids), place, None)
            except Broken as cause:
                yield BadRecord(place, str(cause))


def _repaired(text: str) -> str:
    """A line without its markup and mis-encoded characters."""
    if not text.isascii():
        for pattern, replacement in _REPAIRS:
            text = pattern.sub(replacement, text)
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0].replace("emdash", "mdash")), text)
    # Other angle brackets stress a word, as in <my>: the word stays.
    return " ".join(_TAG.sub("", text).replace("<", "").replace(">", "").split())


def _fields(line: str, count: int) -> list[str]:
    fields = checked(line).split(_SEPARATOR)
    if len(fields) != count:
        raise Broken(f"it has {len(fields)} fields between {_SEPARATOR} marks, not {count}")
    return [field.strip() for field in fields]


_REFERENCES = "multireftest.json"
_END_OF_TURN = "__eou__"
_ACTS = {"1": "inform", "2": "question", "3": "directive", "4": "commissive"}


class DailyDialog(Corpus):
    """DailyDialog (Li et al. 2017), with the extra test references of Gupta et al. (2019)."""

    name = "dailydialog"
    # The authors' own site no longer serves it.
    url = (
        "https://web.archive.org/web/20220516002703id_/"
        "http://yanran.li/files/ijcnlp_dailydialog.zip"
    )
    sha256 = "c641e88cbf21fd7c1b57289387f9107d33fe8685a2b37fe8066b82776535ea89"
    references_url = (
        "https://github.com/prakharguptaz/multirefeval/raw/"
        "b17fcca7d911cd63ce597d73350268d2604852cb/multiref-dataset/multireftest.json"
    )

    def fetch(self) -> Path:
        def check(folder: Path) -> None:
            opener = partial((folder / _REFERENCES).open, "rb")
            list(_references(SourceFile(opener, PurePosixPath(_REFERENCES), _REFERENCES)))

        urls = {"dailydialog.zip": self.url, _REFERENCES: self.references_url}
        return download(Release(self.name, urls, {"dailydialog.zip": self.sha256}, check))

    def claim(self, files: list[SourceFile]) -> list[SourceFile]:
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
            file.split = file.named_split()
        wanted = {_acts_name(file) for file in texts}
        others = {f.name: f for f in files if f.name in wanted or f.name.name == _REFERENCES}
        return texts + list(others.values()) if texts else []

    def read(self, files: list[SourceFile], warnings: list[str]) -> Records:
        by_name = {file.name: file for file in files}
        for file in files:
            if file.name.name == _REFERENCES or file.name.name.startswith("dialogues_act"):
                continue
            acts_file = by_name.get(_acts_name(file))
            acts = (line.split() for _, line in acts_file.filled_lines()) if acts_file else None
            given = [f for f in files if f.name.name == _REFERENCES and "test" in file.name.stem]
            references = _references(given[0]) if given else None
            for place, line in file.filled_lines():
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
    for place, record in json_lines(file):
        try:
            if isinstance(record, Broken):
                raise record
            yield [list(map(checked, turn["responses"])) for turn in record["dialogue"][:-1]]
        except (Broken, KeyError, TypeError):
            raise DataError(
                f"{place}: this is not a dialogue with responses. Restore the file, or remove it."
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


_SLURS = re.compile(
    r"\b(?:nigg(?:a|er)|negro|fag(?:got)?|dyke|trann(?:y|ie)|retard(?:ed)?|kike|chink|gook|spic"
    r"|coon|wetback|gyps(?:y|ie)|gypped|midget|slut\w*|whore|cunt)s?\b",
    re.IGNORECASE,
)


def _screen(text: str) -> str | None:
    """Nobody reads this corpus before it is used, so any long number counts as personal."""
    if has_address_or_long_number(text):
        return "personal_details"
    return "offensive_word" if _SLURS.search(text) else None


class ChitChat(Corpus):
    """The built-in corpus: the Chit-Chat Challenge conversations of the BYU PCC lab."""

    name = "chitchat"
    # Short replies are what a small model can learn in a few minutes.
    rules = Rules(ready_turns=True, max_reply_words=20, screen=_screen)

    def fetch(self) -> Path:
        spec = find_spec("chitchat_dataset")
        if spec is None or spec.origin is None:
            raise DataError("The built-in corpus is missing. Run `pip install chitchat-dataset`.")
        return Path(spec.origin).with_name("dataset.json")

    def claim(self, files: list[SourceFile]) -> list[SourceFile]:
        return files

    def read(self, files: list[SourceFile], warnings: list[str]) -> Records:
        for _, _, record in _json_members(files[0]):
            turns = (" ".join(part["text"].strip() for part in t) for t in record["messages"])
            yield Dialogue([Message(None, turn) for turn in turns])


# Those that a user's own copy may be. SGD comes first, since MultiWOZ would claim its files too.
RECOGNISED = {corpus.name: corpus for corpus in (Sgd(), MultiWoz(), Cornell(), DailyDialog())}
CORPORA = {**RECOGNISED, "chitchat": ChitChat()}


def _json_items(file: SourceFile) -> Rows:
    """The items of a file that is one list."""
    with file.open() as text:
        stream = JsonStream(text, file.label)
        for _ in stream.steps():
            yield stream.value()


def _json_members(file: SourceFile) -> Iterator[tuple[Place, str, Any]]:
    """The keys and values of a file that is one object."""
    with file.open() as text:
        stream = JsonStream(text, file.label)
        for place, key in stream.names():
            yield place, key, stream.value()[1]
