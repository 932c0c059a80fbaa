"""What every reader yields."""

from collections.abc import Iterator
from typing import NamedTuple

SPLITS = ("train", "validation", "test")


class Message(NamedTuple):
    speaker: str | None
    text: str
    act: str | None = None
    references: tuple[str, ...] = ()  # other good replies in this message's place


class Dialogue(NamedTuple):
    messages: list[Message]
    split: str | None = None  # None leaves it to the hash


class BadRecord(NamedTuple):
    """A record that cannot be read. It stops the command, unless --skip-bad is given."""

    where: str
    cause: str


Records = Iterator[Dialogue | BadRecord]
