"""Group rows of messages into conversations, on disk, however the rows are interleaved."""

import pickle
import re
import sqlite3
from functools import cached_property
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from data_prep.dialogue import BadRecord, Broken, Place, Records, checked
from data_prep.errors import StorageError
from data_prep.files import SourceFile
from data_prep.limits import check_dialogue_size
from data_prep.options import PrepareOptions
from data_prep.readers import fields as names
from data_prep.readers.annotations import record_facts, record_labels
from data_prep.readers.columns import Columns, check_columns, check_settled
from data_prep.readers.fields import Fields, first_name, first_value, plain_name
from data_prep.readers.lists import pointer
from data_prep.readers.messages import read_message
from data_prep.readers.threads import LONG_CHAT, Entry, Shape, Timeline, time_fields

_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
_POINTERS = (*names.PARENT, *names.REPLY_TO)
_FEW_POINTERS = 0.2  # with a smaller share of the rows, they are quotations in one chat
# Gives each row the first message of its thread as its conversation. A circle has none.
_FIND_ROOTS = """
CREATE INDEX by_parent ON rows (parent);
CREATE TABLE roots (row INTEGER PRIMARY KEY, root);
INSERT INTO roots WITH RECURSIVE tree (row, message, root) AS (
    SELECT rowid, message, rowid FROM rows
    WHERE parent IN ('', message) OR parent NOT IN (SELECT message FROM rows)
    UNION ALL SELECT rows.rowid, rows.message, root FROM tree JOIN rows ON parent = tree.message
    WHERE parent NOT IN ('', rows.message)
) SELECT row, root FROM tree;
UPDATE rows SET id = '', thread = (SELECT root FROM roots WHERE row = rows.rowid);
"""


def conversation_id(value: object) -> str:
    id = "" if value is None else checked(str(value)).strip()
    if _ROUNDED.fullmatch(id):
        raise Broken(
            f"a spreadsheet has rounded its id to {id}, which others may share "
            "(use the export as it was before the spreadsheet saved it)"
        )
    return id


class Conversations:
    def __init__(self, file: SourceFile, options: PrepareOptions) -> None:
        self._file, self._options = file, options
        self._timeline = Timeline(file, options.time_format)
        self._last: Place | None = None
        self._header: tuple[str, ...] = ()
        self._guessed: Columns = {}
        self._pointer: str | None = None  # the field that says what a row replies to
        self._is_linked = False  # by threads or pointers, so that it needs no conversation id
        self._run: tuple[str, int, int] = ("", 0, 0)  # the latest id, its rows and characters

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect("")  # a temporary file without a name
        database.execute("CREATE TABLE rows (id, thread, message, parent, line, entry)")
        return database

    def add(self, row: dict[str, Any], fields: Fields, columns: Columns, place: Place) -> None:
        if tuple(row) != self._header:
            self._header = tuple(row)
            check_columns(columns, self._header, place.file)
        if self._last is None and not ("order" in columns or self._options.order_column):
            others = {key: value for key, value in row.items() if key not in columns.values()}
            self._guessed = dict(zip(["order"], time_fields(others), strict=False))
        columns = self._guessed | columns
        if "conversation" in self._file.columns.keys() - columns.keys():
            raise Broken(f"it has no {self._file.columns['conversation']!r}")
        self._file.columns = self._file.columns | columns
        cell = {role: row.get(name) for role, name in columns.items()}
        id = conversation_id(cell.get("conversation"))
        if "conversation" in columns and not id:
            raise Broken(f"its {columns['conversation'].strip()!r} is empty")
        entry = self._entry(row, fields, columns, cell)
        thread = conversation_id(first_value(fields, names.THREAD))
        self._is_linked |= bool(thread)
        if not (entry.rank or entry.id):  # nothing will divide a huge conversation: refuse it now
            _, rows, characters = self._run if self._run[0] == id else (id, 0, 0)
            self._run = id, rows + 1, characters + len(entry.message.text)
            check_dialogue_size(*self._run[1:], place)
        self._last = place
        try:
            self._database.execute(
                "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)",
                (id, thread, entry.id, entry.parent, place.number, pickle.dumps(entry)),
            )
        except sqlite3.OperationalError as error:
            raise _no_room(error) from error

    def _entry(self, row: dict[str, Any], fields: Fields, columns: Columns, cell: Fields) -> Entry:
        when = cell.get("order")
        if "time" in cell:
            when = f"{str(when or '').removesuffix(' 00:00:00')} {cell['time'] or ''}"
        name = plain_name(columns["text"])
        for column in self._options.facts_column:  # an order's status says nothing of the row
            fields.pop(plain_name(column), None)
        fields[name] = cell["text"]
        message = read_message(fields, cell.get("speaker"), name, "this row")._replace(
            facts=record_facts(row, self._file, self._options),
            labels=record_labels(row, columns.values(), self._options),
        )
        checked(f"{message.speaker} {message.text}")
        parent = first_name(fields, _POINTERS)
        self._pointer = self._pointer or parent
        own = pointer(first_value(fields, names.MESSAGE_ID))
        target = conversation_id(pointer(fields[parent])) if parent else ""
        return Entry(message, self._timeline.rank(when), checked(own), target)

    def dialogues(self) -> Records:
        """In the order in which they first appear."""
        if self._last is None:
            return
        try:
            is_tree = self._follow_pointers()
            if not (is_tree or self._is_linked):
                check_settled(self._file.columns, self._header, self._options, self._last.file)
            rows = self._database.execute(
                "SELECT MIN(rowid) OVER (PARTITION BY id, thread) AS start, id, thread, line, entry"
                " FROM rows ORDER BY start, rowid"
            )
            for _, group in groupby(rows, itemgetter(0)):
                first = list(islice(group, LONG_CHAT + 1))
                _, id, thread, line, _ = first[0]
                is_chat = len(first) > LONG_CHAT or not (id or thread)
                is_chat |= self._order in names.CHAT_APP_TIME and not thread
                gap = self._options.gap_seconds(is_chat) if self._is_timed else 0
                shape = Shape(gap, is_tree, id + thread if isinstance(thread, str) else "")
                entries = (pickle.loads(row[-1]) for row in chain(first, group))
                yield from self._conversation(entries, shape, self._last._replace(number=line))
        except sqlite3.OperationalError as error:
            raise _no_room(error) from error
        finally:
            self._database.close()

    @property
    def _order(self) -> str:
        return plain_name(self._file.columns.get("order", ""))

    @property
    def _is_timed(self) -> bool:
        return bool(self._order) and self._order not in (*names.SEQUENCE, "index")

    def _conversation(self, entries: Any, shape: Shape, place: Place) -> Records:
        if shape.gap and not shape.is_tree:
            self._file.note_gap(shape.gap)
        note = f"rows are put in order of {self._file.columns.get('order')}"
        for batch in self._timeline.batches(entries, shape.gap, place):
            try:
                ordered = self._timeline.in_order(batch, note)
                yield from self._timeline.dialogues(ordered, shape, place)
            except Broken as cause:
                yield BadRecord(place, str(cause))

    def _follow_pointers(self) -> bool:
        """Whether the rows form trees. With no conversation id, each tree is a conversation."""
        if not self._pointer:
            return False
        (share,) = self._database.execute(
            "SELECT AVG(parent != '' AND parent IN (SELECT message FROM rows)) FROM rows"
        ).fetchone()
        if not share:
            return False
        self._file.note("replies follow their pointers")
        is_strict = self._pointer in names.PARENT
        if plain_name(self._file.columns.get("conversation", "id")) != "id":
            return is_strict
        if share < _FEW_POINTERS and not (is_strict or "conversation" in self._file.columns):
            self._is_linked = True
            return False
        twice = "SELECT 1 FROM rows WHERE message != '' GROUP BY message HAVING COUNT(*) > 1"
        if self._database.execute(twice).fetchone():
            return False
        self._file.columns.pop("conversation", None)
        self._database.executescript(_FIND_ROOTS)
        return True


def _no_room(error: Exception) -> StorageError:
    return StorageError(f"Cannot sort the rows: {error}. Point TMPDIR at a disk with more room.")
