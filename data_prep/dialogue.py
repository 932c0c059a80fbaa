"""What every reader yields."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from data_prep.limits import check_dialogue_size

SPLITS = ("train", "validation", "test")

_SURROGATE = re.compile("[\ud800-\udfff]")


class Number(str):
    """A JSON number as it was typed, since 1.50 is not the same reply or price as 1.5."""


class Place(NamedTuple):
    file: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"


class Message(NamedTuple):
    speaker: str | None
    text: str
    act: str | None = None
    references: tuple[str, ...] = ()  # other good replies in this message's place
    context_only: str | None = None  # the reason why it is not a reply to learn
    left_out: str | None = None  # the reason why it is not even context
    reasoning: int = 0  # the blocks of it that were taken out of the text
    side: str | None = None  # such as "agent", where the speaker is a name or an id
    facts: tuple[Any, ...] = ()  # given with it, and not yet checked
    results: tuple[Any, ...] = ()  # what tools returned in it
    labels: dict[str, Any] | None = None  # for evaluation; never input
    offered: tuple[str, ...] | None = None  # the suggestions that its writer had, if that is known


class Dialogue(NamedTuple):
    messages: list[Message]
    split: str | None = None  # None leaves it to the hash
    group: str = ""  # hashed in place of the text, to keep a conversation's pairs in one split
    opening: str = ""  # its id and first message, which stay the same when turns are added
    place: Place = Place("", 0)
    facts: tuple[Any, ...] = ()  # they hold for the whole of it, and are not yet checked
    labels: dict[str, Any] | None = None  # those of each of its replies


class BadRecord(NamedTuple):
    """A record that cannot be read. It stops the command, unless --skip-bad is given."""

    place: Place
    cause: str


Records = Iterator[Dialogue | BadRecord]
# A file's values before they are understood. One that cannot be parsed is a Broken that says why.
Rows = Iterator[tuple[Place, Any]]


class Broken(Exception):
    """Raised with a cause inside a reader, which adds the place and yields a BadRecord."""


def checked(text: str) -> str:
    """The text, if it can be stored."""
    if "\0" in text:
        raise Broken("it holds a NUL character")
    if not text.isascii() and _SURROGATE.search(text):
        raise Broken(
            "it holds bytes or escapes that are not characters (if the file's encoding was "
            "misjudged, name it with --encoding)"
        )
    return text


def gather(messages: Iterable[Message], place: Place, split: str | None) -> Dialogue:
    """A dialogue, refused as soon as it passes a limit."""
    gathered, characters = [], 0
    for message in messages:
        gathered.append(message)
        characters += len(message.text)
        check_dialogue_size(len(gathered), characters, place)
    return Dialogue(gathered, split, place=place)
