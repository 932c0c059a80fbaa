"""What an agent did with the suggestions: the request, and the file that keeps it."""

import fcntl
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from pydantic import BaseModel, BeforeValidator, Field

from client.errors import ServeError
from client.server.jobs import MAX_CHOICES, MAX_FEEDBACK_BYTES, MAX_MESSAGES, ApiError
from client.server.request import Message, parsed_body, read_messages, validated
from data_prep.dialogue import Broken, checked
from data_prep.facts import read_facts
from data_prep.feedback import FORMAT, FORMAT_VERSION
from data_prep.limits import MAX_RECORD_BYTES
from pcvae.text.conversation import MAX_TURN_CHARACTERS

_OPENING = json.dumps({"format": FORMAT})[:-1].encode()

Text = Annotated[str, Field(max_length=MAX_TURN_CHARACTERS)]


def _as_texts(offered: Any) -> Any:
    """A suggestion may also be sent back as it came. The fallback is none."""

    def text(each: Any) -> Any:
        match each:
            case {"message": {"content": own}} | {"reply": own}:
                return own
        return each

    if not isinstance(offered, list):
        return offered
    return [
        text(each) for each in offered if not (isinstance(each, dict) and each.get("abstained"))
    ]


class FeedbackRequest(BaseModel):
    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    facts: Any = None
    offered: Annotated[list[Text], BeforeValidator(_as_texts)] = Field(max_length=MAX_CHOICES)
    sent: Text | None  # it has no default, so that a misspelt key is not taken for silence


def read_feedback(body: bytes) -> dict[str, Any]:
    """The record to store. It is one that `prepare` reads."""
    given = validated(FeedbackRequest, parsed_body(body))
    context = read_messages(given.messages, given.facts)
    if context.speakers[-1] != "user":
        cause = "The messages must end with the customer's turn, or a tool's result after it."
        raise ApiError(400, f"{cause} Give the reply as `sent`.", "messages")
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "messages": [{"role": each.role, "content": each.text} for each in given.messages],
        "facts": read_facts(given.facts),
        "offered": given.offered,
        "sent": given.sent if given.sent and given.sent.strip() else None,
    }
    try:
        if "\\u0000" in checked(json.dumps(record, ensure_ascii=False)).replace("\\\\", ""):
            raise Broken("it holds a NUL character")
    except Broken as cause:
        raise ApiError(400, f"The feedback cannot be stored: {cause}.") from None
    return record


class FeedbackFile:
    """It is opened for each line, so it can be moved away, or shared with another server."""

    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser().absolute()
        try:
            self._append(b"")
        except OSError as error:
            raise ServeError(f"Cannot keep feedback in {path}: {error.strerror}.") from None

    def add(self, record: dict[str, Any]) -> None:
        """Returns once the line is on the disk."""
        try:
            self._append(json.dumps(record, ensure_ascii=False).encode() + b"\n")
        except OSError as error:
            raise ApiError(507, f"The feedback was not stored: {error.strerror}.") from None

    def _append(self, line: bytes) -> None:
        with open(self._path, "a+b", buffering=0, opener=_private) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if (size := _mended(file)) + len(line) > MAX_FEEDBACK_BYTES and line:
                raise OSError(0, f"its file has {MAX_FEEDBACK_BYTES >> 30} GiB, so move it away")
            if file.write(line) < len(line):
                file.truncate(size)
                raise OSError(0, "the disk is full")
            os.fsync(file.fileno())
        if not size:  # the name of a new file must last too
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _mended(file: BinaryIO) -> int:
    """Drops a last line that a crash has cut, which was never acknowledged. Gives the size."""
    size, number = file.seek(0, os.SEEK_END), file.fileno()
    start = os.pread(number, len(_OPENING) + 3, 0).removeprefix(b"\xef\xbb\xbf")[: len(_OPENING)]
    if not _OPENING.startswith(start):
        raise OSError(0, "it holds something else, so give a new file")
    if size and os.pread(number, 1, size - 1) != b"\n":
        end = os.pread(number, MAX_RECORD_BYTES, max(0, size - MAX_RECORD_BYTES))
        try:
            json.loads(last := end.rpartition(b"\n")[2])
        except ValueError:
            return file.truncate(size - len(last))
        size += file.write(b"\n")
    return size
