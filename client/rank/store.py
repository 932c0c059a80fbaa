"""A ranking's folder: the sheet, and each rater's marks."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from client.errors import RankError
from data_prep.storage import Location
from pcvae.evaluation.protocol import digest
from pcvae.runs.manifest import read_manifest, write_manifest

SHEET = "sheet.json"
MAX_SYSTEMS = 9  # A rank is one key.
CRITERIA = {
    "fluency": "How close is it to what a person would write?",
    "diversity": "How much specific information does it give?",
    "relevance": "How well does its meaning fit the conversation?",
}

# By criterion, the number that the rater gave each system; 0 for none yet.
Marks = dict[str, list[int]]


class Item(BaseModel):
    context: list[str]
    replies: list[str]  # one for each system


class Sheet(BaseModel):
    """The contexts and replies that every rater of one ranking sees."""

    systems: list[str] = Field(min_length=2, max_length=MAX_SYSTEMS)
    items: list[Item] = Field(min_length=1)
    decoding: str
    request: dict[str, Any]  # what it was made from, so that the same command resumes it

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.systems, [[item.context, item.replies] for item in self.items]])

    def shown(self, item: int, rater: str) -> list[str]:
        """The different replies to a context, in an order of this rater's own."""
        replies = set(self.items[item].replies)
        return sorted(replies, key=lambda reply: digest([self.fingerprint, rater, item, reply]))

    def save(self, folder: Location) -> None:
        write_manifest(folder / SHEET, "ranking", self.model_dump())

    @classmethod
    def load(cls, folder: Location) -> "Sheet":
        if not has_sheet(folder):
            raise RankError(
                f"There is no ranking in {folder}. Begin one with `pcvae rank RUN...`, "
                "or give its folder with --out."
            )
        sheet = read_manifest(folder / SHEET, "ranking", cls)
        if any(len(item.replies) != len(sheet.systems) for item in sheet.items):
            raise RankError(f"{folder / SHEET} is damaged. Restore it.")
        return sheet


def has_sheet(folder: Location) -> bool:
    return folder.is_dir() and (folder / SHEET).exists()


class _Stored(TypedDict):
    sheet: str  # its fingerprint
    rater: str
    marks: dict[int, Marks]


@dataclass
class Ratings:
    """One rater's marks, in a file of their own."""

    sheet: Sheet
    file: Location
    rater: str
    marks: dict[int, Marks] = field(default_factory=dict)  # by item

    @classmethod
    def of(cls, sheet: Sheet, folder: Location, rater: str) -> "Ratings":
        """Earlier marks are kept. A name's case and spacing do not matter."""
        name = unicodedata.normalize("NFC", " ".join(rater.split())).casefold()
        if not name:
            raise RankError("The rater's name is empty. Give one with --rater.")
        known = {ratings.rater: ratings for ratings in cls.everyone(sheet, folder)}
        stem = "".join(filter(str.isalnum, name))[:30]
        file = folder / "ratings" / f"{stem}-{digest(name)[:6]}.json"
        return known.get(name) or cls(sheet, file, name)

    @classmethod
    def everyone(cls, sheet: Sheet, folder: Location) -> list["Ratings"]:
        found: dict[str, Ratings] = {}
        for file in (folder / "ratings").children():
            if file.name.endswith(".json") and not file.name.startswith("."):
                ratings = cls._read(sheet, file)
                if (first := found.setdefault(ratings.rater, ratings)) is not ratings:
                    raise RankError(f"{first.file} and {file} are by one rater. Keep only one.")
        return list(found.values())

    @classmethod
    def _read(cls, sheet: Sheet, file: Location) -> "Ratings":
        stored = read_manifest(file, "rating", _Stored)
        if stored["sheet"] != sheet.fingerprint:
            raise RankError(f"{file} rates another sheet. Move it to that ranking's folder.")
        marks, shape = stored["marks"], dict.fromkeys(CRITERIA, len(sheet.systems))
        if any(
            item not in range(len(sheet.items)) or {k: len(v) for k, v in given.items()} != shape
            for item, given in marks.items()
        ):
            raise RankError(f"{file} is damaged. Restore it, or move it away.")
        return cls(sheet, file, stored["rater"], marks)

    def mark(self, item: int, criterion: str, reply: str) -> int:
        system = self.sheet.items[item].replies.index(reply)
        return self.marks[item][criterion][system] if item in self.marks else 0

    def give(self, item: int, criterion: str, reply: str, mark: int) -> None:
        """Mark every system that said `reply`, and save."""
        if self.file.exists():  # the rater may have a second window open
            self.marks = self._read(self.sheet, self.file).marks
        replies = self.sheet.items[item].replies
        given = self.marks.get(item) or {name: [0] * len(replies) for name in CRITERIA}
        row = [
            mark if r == reply else old for r, old in zip(replies, given[criterion], strict=True)
        ]
        marks = self.marks | {item: given | {criterion: row}}
        content = _Stored(sheet=self.sheet.fingerprint, rater=self.rater, marks=marks)
        write_manifest(self.file, "rating", content)
        self.marks = marks

    def finished(self) -> list[int]:
        """The items that have all their marks."""
        return [item for item, given in self.marks.items() if all(map(all, given.values()))]

    def ranks(self, item: int, criterion: str) -> list[int]:
        """1 + the number of systems marked better, so 1 1 2 and 1 1 3 say the same."""
        marks = self.marks[item][criterion]
        return [1 + sum(other < mark for other in marks) for mark in marks]
