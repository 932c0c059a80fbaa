"""The contexts and replies that every rater of one ranking sees."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field

from client.rank.errors import RankError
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


class Item(BaseModel):
    context: list[str]
    replies: list[str]  # one for each system


class Sheet(BaseModel):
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
