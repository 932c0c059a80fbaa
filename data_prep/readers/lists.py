"""A list of messages to dialogues, by the times, threads and pointers that they carry."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from data_prep.dialogue import Broken, Dialogue, Message, Place, checked
from data_prep.files import SourceFile
from data_prep.limits import MAX_JSON_DEPTH, check_dialogue_size
from data_prep.options import PrepareOptions
from data_prep.readers import fields as names
from data_prep.readers.columns import NO_COLUMN
from data_prep.readers.fields import Fields, fields_of, first_name, first_value, plain_name
from data_prep.readers.messages import is_message, opened, parse_message
from data_prep.readers.nested import branches
from data_prep.readers.threads import LONG_CHAT, Entry, Rank, Shape, Timeline, has_date, time_fields

_LAST_MESSAGE = ("currentnode", "currentleafmessageuuid", "currentid")
_OPENING_TEXT = ("descriptiontext", "description", "selftext", *names.TEXT)
_OPENER = ("requesterid", "requester", "reporter", *(n for n in names.SPEAKER if n != "name"))
_CHAT_APP_FIELDS = ("participants", "channel", "guild", "members")


class ListReader:
    """Reads the lists of one file."""

    def __init__(self, file: SourceFile, options: PrepareOptions) -> None:
        self._file, self._options = file, options
        self._timeline = Timeline(file, options.time_format)
        named = {"content": options.text_column, "role": options.speaker_column}
        self._renamed = {new: plain_name(old) for new, old in named.items() if old}

    def read(self, items: list[Any], record: Fields, place: Place) -> Iterator[Dialogue]:
        items = list(map(opened, items))
        items = self._flattened([*_opening(record, items), *items], place)
        objects = [fields_of(item) if isinstance(item, dict) else {} for item in items]
        messages = [self._message(item, number) for number, item in enumerate(items, 1)]
        if (requester := first_value(record, ("requesterid", "requester"))) is not None:
            known = requester.values() if isinstance(requester, dict) else [requester]
            sides = dict.fromkeys(map(str, known), "customer") | {None: None}
            messages = [m._replace(side=m.side or sides.get(m.speaker, "agent")) for m in messages]
        id = first_value(record, (*names.CONVERSATION, "id", "uuid"))
        shape = Shape(id=checked(str(id)) if isinstance(id, str | int) else "")
        present = {name for fields in objects for name in fields}

        order = self._order_field(present, objects, messages)
        entries = self._entries(messages, objects, present, order)
        ids = {entry.id for entry in entries}
        if any(entry.parent and entry.parent in ids for entry in entries):
            self._file.note("replies follow their pointers")
            shape = shape._replace(is_tree=not present.isdisjoint(names.PARENT))
        if shape.is_tree and (last := _last_message(record, entries)):
            yield from self._timeline.dialogues(_current(entries, last), Shape(id=shape.id), place)
            return

        is_chat = not (shape.id or any((m.speaker or "").lower() in names.ROLES for m in messages))
        is_chat |= order in names.CHAT_APP_TIME or not present.isdisjoint(names.CHAT_APP_TIME)
        is_chat |= any(isinstance(record.get(name), list | dict) for name in _CHAT_APP_FIELDS)
        for thread, members in _by_thread(entries, objects, present).items():
            is_long = len(members) > LONG_CHAT or (is_chat and not thread)
            gap = self._options.gap_seconds(is_long) if order not in names.SEQUENCE else 0
            if gap and any(entry.rank for entry in members):
                self._file.note_gap(gap)
            own = shape._replace(gap=gap, id=shape.id + thread)
            for batch in self._timeline.batches(members, gap, place):
                if order:
                    note = f"messages are put in order of {order}"
                    batch = self._timeline.in_order(batch, note, is_listed=True)
                yield from self._timeline.dialogues(batch, own, place)

    def _flattened(self, items: list[Any], place: Place) -> list[Any]:
        """Replies that are nested in the message they answer get a pointer to it."""
        if not any(branches(item) for item in items):
            return items
        flat: list[Any] = []
        waiting = [(item, "", 0) for item in reversed(items)]
        while waiting:
            item, parent, depth = waiting.pop()
            id = str(len(flat))
            fields = {k: v for k, v in fields_of(item).items() if k not in names.MESSAGE_ID}
            flat.append({**fields, "messageid": id, "parentid": parent})
            check_dialogue_size(len(flat), 0, place)
            if depth < MAX_JSON_DEPTH:
                waiting += [(reply, id, depth + 1) for reply in reversed(branches(item))]
        return flat

    def _message(self, item: Any, number: int) -> Message:
        if isinstance(item, dict) and self._renamed:
            fields = fields_of(item)
            item = fields | {
                new: fields[old] for new, old in self._renamed.items() if old in fields
            }
        message = parse_message(item, number)
        checked(f"{message.speaker} {message.text}")
        return message

    def _order_field(
        self, present: set[str], objects: list[Fields], messages: list[Message]
    ) -> str | None:
        """Unless it is named, only a field that every spoken message has, with dates in it."""
        if asked := self._options.order_column:
            if plain_name(asked) in present:
                return plain_name(asked)
            if asked != NO_COLUMN and any(objects):
                raise Broken(f"its messages have no {asked!r}, which --order-column names")
            return None
        spoken = [
            fields
            for fields, message in zip(objects, messages, strict=True)
            if message.text and not message.left_out and message.speaker not in names.SYSTEM_ROLES
        ]
        known = filter(present.__contains__, (*names.SEQUENCE, *names.TIME))
        others = {k: v for fields in spoken[:1] for k, v in fields.items() if k not in names.TEXT}
        for name in (*known, *time_fields(others)):
            values = [fields.get(name) for fields in spoken]
            if name in names.SEQUENCE and all(str(value).isdecimal() for value in values):
                return name
            if name not in names.SEQUENCE and all(map(has_date, values)):
                return name
        return None

    def _entries(
        self, messages: list[Message], objects: list[Fields], present: set[str], order: str | None
    ) -> list[Entry]:
        id_name = next(filter(present.__contains__, names.MESSAGE_ID), "")
        pointers = [*filter(present.__contains__, (*names.PARENT, *names.REPLY_TO))]
        entries = []
        for message, fields in zip(messages, objects, strict=True):
            parent = first_value(fields, pointers)
            if isinstance(quoted := fields.get("reference"), dict):  # Discord
                parent = quoted.get("messageId")
            rank = self._rank(fields.get(order)) if order else None
            entries.append(Entry(message, rank, pointer(fields.get(id_name)), pointer(parent)))
        return entries

    def _rank(self, value: Any) -> Rank | None:
        try:
            return self._timeline.rank(value)
        except Broken:
            if self._options.order_column or self._options.time_format:
                raise
            return None


def pointer(value: Any) -> str:
    """A message's id, without a spreadsheet's ".0" or Reddit's prefix."""
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    return text.removesuffix(".0").removeprefix("t1_").removeprefix("t3_")


def _opening(record: Fields, items: list[Any]) -> list[Any]:
    """A ticket's own text, unless its first comment repeats it."""
    if is_message(record.get("source")):
        return [{"createdat": record.get("createdat"), **record["source"]}]
    if isinstance(record.get("fields"), dict):  # Jira
        record = fields_of(record["fields"])
    text, speaker = first_name(record, _OPENING_TEXT), first_name(record, _OPENER)
    if not (text and speaker and isinstance(record[text], str)):
        return []
    objects = [fields_of(item) for item in items if isinstance(item, dict)]
    said = (str(fields.get(name)).split() for fields in objects for name in names.TEXT)
    is_about_them = "role" not in record and any("role" in fields for fields in objects)
    if record[text].split() in said or len(objects) < len(items) or is_about_them:
        return []
    kept = {name: record[name] for name in (*names.TIME, *names.MESSAGE_ID) if name in record}
    return [{**kept, "author": record[speaker], "body": record[text]}]


def _last_message(record: Fields, entries: list[Entry]) -> str:
    """Where an assistant's own export ends: its other branches were regenerated or edited."""
    if last := first_value(record, _LAST_MESSAGE):
        return pointer(last)
    return entries[-1].id if "mapping" in record or "chatmessages" in record else ""


def _current(entries: list[Entry], last: str) -> list[Entry]:
    rest = {entry.id: entry for entry in entries}
    path: list[Entry] = []
    last = last if last in rest else entries[-1].id
    while last in rest:
        path.append(rest.pop(last))
        last = path[-1].parent
    spoken = [entry.message for entry in path[::-1] if entry.message.speaker or entry.message.text]
    spoken += [e.message._replace(left_out="abandoned_branch") for e in rest.values()]
    return [Entry(message) for message in spoken]


def _by_thread(
    entries: list[Entry], objects: list[Fields], present: set[str]
) -> dict[str, list[Entry]]:
    """One list may hold several conversations, each message naming its own."""
    keys = [name for name in (*names.THREAD, *names.CONVERSATION) if name in present]
    # A call's id belongs to a tool, and only Slack leaves the id off some messages.
    keys = [k for k in keys if k in names.THREAD or all(pointer(f.get(k)) for f in objects)]
    ids = [entry.id for entry in entries]
    if not keys and "id" in present and all(ids) and 1 < len(set(ids)) <= len(ids) / 2:
        keys = ["id"]
    threads: dict[str, list[Entry]] = defaultdict(list)
    for entry, fields in zip(entries, objects, strict=True):
        threads[checked(pointer(first_value(fields, keys)))].append(entry)
    return threads or {"": []}
