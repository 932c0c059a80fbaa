"""Group rows of messages into conversations, on disk, however the rows are interleaved."""

import re
import sqlite3
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

from data_prep.dialogue import BadRecord, Broken, Message, Place, Records, checked, gather
from data_prep.errors import StorageError
from data_prep.limits import check_dialogue_size
from data_prep.readers.columns import Columns
from data_prep.readers.messages import parse_speaker, parse_text
from data_prep.readers.ordering import Ordering

_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")


def conversation_id(value: object) -> str:
    id = "" if value is None else checked(str(value)).strip()
    if _ROUNDED.fullmatch(id):
        raise Broken(
            f"a spreadsheet has rounded its conversation id to {id}, which others may share "
            "(use the export as it was before the spreadsheet saved it)"
        )
    return id


class Conversations:
    def __init__(self, time_format: str | None) -> None:
        self._ordering = Ordering(time_format)
        self._last: Place | None = None
        self._run: tuple[str, int, int] = ("", 0, 0)  # the latest id, its rows and characters

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect("")  # a temporary file, deleted when it is closed
        database.execute("CREATE TABLE rows (id, line, speaker, text, day_first, month_first)")
        return database

    def add(self, row: Mapping[str, Any], columns: Columns, place: Place) -> None:
        cell = {role: row.get(name) for role, name in columns.items()}
        id = conversation_id(cell.get("conversation"))
        if "conversation" in columns and not id:
            raise Broken(f"its {columns['conversation'].strip()!r} is empty")
        when = (
            f"{cell['order'] or ''} {cell['time'] or ''}" if "time" in cell else cell.get("order")
        )
        rank = self._ordering.rank(when) or (None, None)
        speaker, text = parse_speaker(cell.get("speaker")), parse_text(cell["text"], "this row")
        checked(f"{speaker} {text}")
        # A huge conversation is refused now, before the rest of the file is read.
        _, rows, characters = self._run if self._run[0] == id else (id, 0, 0)
        self._run = id, rows + 1, characters + len(text)
        check_dialogue_size(*self._run[1:], place)
        self._last = place
        try:
            self._database.execute(
                "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)",
                (id, place.number, speaker, text, *rank),
            )
        except sqlite3.OperationalError as error:
            raise _no_room(error) from error

    def dialogues(self, split: str | None) -> Records:
        """In the order in which they first appear."""
        if self._last is None:
            return
        try:
            rows = self._database.execute(
                "SELECT MIN(rowid) OVER (PARTITION BY id) AS start, line, speaker, text,"
                " day_first, month_first FROM rows ORDER BY start, rowid"
            )
            for _, group in groupby(rows, itemgetter(0)):
                messages: list[Message] = []
                ranks, characters = [], 0
                for _, line, speaker, text, day_first, month_first in group:
                    if not messages:
                        place = self._last._replace(number=line)
                    messages.append(Message(speaker, text))
                    ranks.append(None if day_first is None else (day_first, month_first))
                    characters += len(text)
                    check_dialogue_size(len(messages), characters, place)
                try:
                    yield gather((messages[i] for i in self._ordering.order(ranks)), place, split)
                except Broken as cause:
                    yield BadRecord(place, str(cause))
        except sqlite3.OperationalError as error:
            raise _no_room(error) from error
        finally:
            self._database.close()


def _no_room(error: Exception) -> StorageError:
    return StorageError(f"Cannot sort the rows: {error}. Point TMPDIR at a disk with more room.")
