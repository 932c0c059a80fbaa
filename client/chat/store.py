"""Saved chats: a file each, in the `messages` form that `pcvae prepare` reads."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from filelock import FileLock

from client.errors import ChatError
from data_prep.errors import PcvaeError, StorageError
from data_prep.limits import MAX_RECORD_BYTES
from data_prep.storage import Location
from pcvae.runs.find import user_folder

FORMAT_VERSION = 2
TITLE_LENGTH = 60
_OWN_KEYS = ("format_version", "title", "messages")

Message = dict[str, Any]  # "role" and "content", then whatever else is known of it


def is_facts(message: Message) -> bool:
    return message["role"] in ("system", "tool")


def chats_folder() -> Location:
    return user_folder() / "chats"


def shortened(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


def _new_file() -> Location:
    return chats_folder() / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}.jsonl"


@dataclass
class Chat:
    messages: list[Message] = field(default_factory=list)
    title: str = ""
    file: Location = field(default_factory=_new_file)
    other_keys: dict[str, Any] = field(default_factory=dict)  # a user's own, kept as they were
    _saved: bytes | None = None  # `json_line` when it was last read or written
    _on_disk: bytes | None = None  # the file's bytes then, which an editor may have laid out anew

    @classmethod
    def read(cls, file: Location) -> "Chat":
        if file.is_local and _size(file) > MAX_RECORD_BYTES:
            raise ChatError(f"{file} is over {MAX_RECORD_BYTES // 2**20} MiB, too long for a chat.")
        content = file.read_bytes()
        try:
            record = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise _damaged(file, f"it is not one JSON object in UTF-8 ({error})") from None
        match record:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise ChatError(f"{file} was written by a newer pcvae. Upgrade pcvae.")
            case {"messages": [_, *_] as messages} if all(map(_is_message, messages)):
                others = {key: record[key] for key in record if key not in _OWN_KEYS}
                chat = cls(list(messages), str(record.get("title") or ""), file, others)
                chat._saved, chat._on_disk = chat.json_line(), content
                return chat
        raise _damaged(file, "it has no list of user and assistant messages")

    @property
    def name(self) -> str:
        """The title, or else how the chat begins."""
        opening = next((m["content"] for m in self.messages if not is_facts(m)), "New chat")
        return shortened(self.title or opening, TITLE_LENGTH)

    def json_line(self) -> bytes:
        record = {"format_version": FORMAT_VERSION, "title": self.name, "messages": self.messages}
        return json.dumps(record | self.other_keys).encode() + b"\n"

    def save(self) -> bool:
        """True if another client had changed the file, so that this chat moved to a new one."""
        content = self.json_line() if self.messages else None
        if content == self._saved:
            return False
        if content and len(content) > MAX_RECORD_BYTES:
            raise ChatError("The chat is too long to save. Start another with /new.")
        with _one_writer():
            moved = self.file.exists() and self.file.read_bytes() != self._on_disk
            if moved:
                self.file = _new_file()
            if content:
                self.file.write_bytes(content)
            else:
                self.file.remove()
        self._saved = self._on_disk = content
        return moved and content is not None


@dataclass(frozen=True)
class Entry:
    file: Location
    name: str
    turns: int | None  # None if it cannot be read
    modified: float


def saved_chats() -> list[Entry]:
    """The most recently changed first."""
    entries = []
    for file in chats_folder().children():
        if file.name.endswith(".jsonl") and not file.name.startswith("."):
            try:
                chat = Chat.read(file)
                turns = sum(not is_facts(message) for message in chat.messages)
                entries.append(Entry(file, chat.name, turns, _modified(file)))
            except PcvaeError:
                entries.append(Entry(file, file.name, None, _modified(file)))
    return sorted(entries, key=lambda entry: (entry.modified, entry.file.name), reverse=True)


def _is_message(value: Any) -> bool:
    match value:
        case {"role": "user" | "assistant" | "system" | "tool", "content": str()}:
            return True
    return False


def _damaged(file: Location, cause: str) -> ChatError:
    return ChatError(f"The saved chat {file} is damaged: {cause}. Repair or delete it.")


def _size(file: Location) -> int:
    try:
        return file.local_path.stat().st_size
    except OSError:
        return 0  # reading it will name the cause


def _modified(file: Location) -> float:
    try:
        return file.local_path.stat().st_mtime
    except (OSError, StorageError):
        return 0.0


@contextmanager
def _one_writer() -> Iterator[None]:
    """No other client writes between this one's look at a file and its replacing it."""
    lock = user_folder() / "chats.lock"
    if not lock.is_local:
        yield
        return
    try:
        with FileLock(lock.local_path, timeout=2):
            yield
    except OSError as error:
        raise StorageError(f"Cannot lock {lock}: {error.strerror or error}.") from error
