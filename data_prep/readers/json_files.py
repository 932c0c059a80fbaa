"""JSON and JSON lines, and the records inside an export that wraps them."""

from itertools import chain
from typing import Any

from data_prep.dialogue import Records, Rows
from data_prep.files import SourceFile
from data_prep.limits import TooLarge, check_dialogue_size
from data_prep.options import PrepareOptions
from data_prep.readers import fields as names
from data_prep.readers.columns import find_columns
from data_prep.readers.fields import fields_of, plain_name
from data_prep.readers.json_stream import JsonStream, check_depth, is_json_lines, json_lines
from data_prep.readers.messages import is_message, opened
from data_prep.readers.nested import message_list, unnamed_list, written_conversation
from data_prep.readers.records import as_pair, read_records
from data_prep.readers.select import selected

_DEEPEST_WRAPPER = 6


def read_json(file: SourceFile, options: PrepareOptions, *later: SourceFile) -> Records:
    """`later` files go on with its conversations, as the days of a Slack channel do."""
    files = (json_lines(f) if is_json_lines(f) else _document(f, options) for f in (file, *later))
    return read_nested(chain.from_iterable(files), file, options)


def read_nested(rows: Rows, file: SourceFile, options: PrepareOptions) -> Records:
    rows = selected(rows, options.select) if options.select else rows
    return read_records(_unwrapped(rows, options), file, options)


def _document(file: SourceFile, options: PrepareOptions) -> Rows:
    """The top-level values, with lists of records opened so that they may be of any size."""
    with file.open() as text:
        stream = JsonStream(text, file.label)
        while mark := stream.peek():
            if mark != "[":
                yield from _value(stream, options, _DEEPEST_WRAPPER)
                continue
            items = (row for _ in stream.steps() for row in _value(stream, options, 2))
            if (first := next(items, None)) is None:
                continue
            if isinstance(first[1], str):  # the list is itself one dialogue
                turns, characters = [], 0
                for _, turn in chain([first], items):
                    turns.append(turn)
                    characters += len(str(turn))
                    check_dialogue_size(len(turns), characters, first[0])
                yield first[0], turns
            else:
                yield from chain([first], items)


def _value(stream: JsonStream, options: PrepareOptions, depth: int) -> Rows:
    """The next value; or, if it is an object too large to hold, the records in it."""
    try:
        yield stream.value()
    except TooLarge:
        if stream.peek() != "{" or not depth:
            raise
        rows = _members(stream, options, depth - 1)
        if (first := next(rows, None)) is None:
            raise
        yield from chain([first], rows)


def _members(stream: JsonStream, options: PrepareOptions, depth: int) -> Rows:
    for _, key in stream.names():
        if stream.peek() != "[":
            for place, value in _value(stream, options, depth):
                if _records(value, options) or is_message(value):
                    yield place, value
            continue
        try:
            place, value = stream.value()
        except TooLarge:
            yield from _long_list(stream, key, options, depth)
        else:
            yield from ((place, record) for record in _records({key: value}, options))


def _long_list(stream: JsonStream, key: str, options: PrepareOptions, depth: int) -> Rows:
    """Records; or the messages of one chat, which are then grouped on disk as rows are."""
    is_chat, name = plain_name(key) in names.DIALOGUE, f"list {stream.lists}"
    for _ in stream.steps():
        for place, item in _value(stream, options, depth):
            if is_chat and isinstance(item, dict) and message_list(item) is None:
                is_named = not fields_of(item).keys().isdisjoint(names.CONVERSATION)
                has_text = not fields_of(item).keys().isdisjoint(names.TEXT)
                item = item | ({} if is_named else {"conversation_id": name})
                item = item | ({} if has_text else {"content": None})
            yield place, item


def _unwrapped(rows: Rows, options: PrepareOptions) -> Rows:
    for place, value in rows:
        check_depth(value, place)
        if isinstance(value, dict) and "ts" in value and value.get("type") == "message":
            yield place, {"user": None, "text": ""} | value  # Slack's, whatever else it holds
            continue
        for record in _records(value, options) or [value]:
            yield place, record


def _records(value: Any, options: PrepareOptions) -> list[Any]:
    """The value if it is a record; else those in {"data": [...]}, {"id": dialogue} and the like."""
    if (items := message_list(value)) is not None:
        is_one = isinstance(value, dict) and "conversations" not in fields_of(value)
        if is_one and items and as_pair(items[0]):
            return [value]
        if not any(_holds_dialogue(item, options) for item in items[:20]):
            return [value]
        return [record for item in items for record in _records(item, options) or [item]]
    if not isinstance(value, dict):
        return []
    fields = fields_of(value)
    if len(value) == 1 and isinstance(inner := next(iter(value.values())), dict):
        return _records(inner, options)
    if find_columns(tuple(value), options) or written_conversation(fields):
        return [value]
    has_ids = len(value) > 3 or all(len(key) < 2 or not plain_name(key).isalpha() for key in value)
    if len(value) > 1 and has_ids and all(map(_is_dialogue, value.values())):
        return list(value.values())
    items = unnamed_list(value)
    if items and not options.conversation_column and not _holds_dialogue(items[0], options):
        return [value]
    found = []
    for each in value.values():
        if isinstance(each, dict):
            found += _records(each, options)
        elif isinstance(each, list) and any(_is_row(item, options) for item in each[:20]):
            found += [record for item in each for record in _records(item, options) or [item]]
    return found


def _is_dialogue(value: Any) -> bool:
    items = message_list(value)
    return items is not None and all(isinstance(m, str) or is_message(m) for m in items[:1])


def _holds_dialogue(item: Any, options: PrepareOptions) -> bool:
    if not isinstance(item := opened(item), dict):
        return isinstance(item, list)
    is_pair = "response" in (find_columns(tuple(item), options) or {})
    if message_list(item) is not None or is_pair or written_conversation(fields_of(item)):
        return "role" not in item
    has_comments = unnamed_list({k: v for k, v in item.items() if k not in ("replies", "children")})
    return bool(has_comments) and "role" not in item


def _is_row(item: Any, options: PrepareOptions) -> bool:
    if _holds_dialogue(item, options):
        return True
    if not isinstance(item, dict):
        return False
    columns = find_columns(tuple(item), options)
    return bool(columns and (options.conversation_column or not is_message(item)))
