"""JSON and JSON lines."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from data_prep.dialogue import BadRecord, Place, Records
from data_prep.files import SourceFile
from data_prep.limits import check_dialogue_size
from data_prep.options import PrepareOptions
from data_prep.readers.columns import find_columns
from data_prep.readers.json_stream import JsonStream, check_depth, is_json_lines, json_lines
from data_prep.readers.messages import message_list
from data_prep.readers.records import Rows, read_records


def read_json(file: SourceFile, options: PrepareOptions) -> Records:
    rows = json_lines(file) if is_json_lines(file) else _document(file)
    return read_records(_unwrapped(rows, options), file, options)


def _document(file: SourceFile) -> Iterator[tuple[Place, Any]]:
    """The top-level values, with a list of records opened so that it may be of any size."""
    with file.open() as text:
        stream = JsonStream(text, file.label)
        while mark := stream.peek():
            items = stream.items() if mark == "[" else iter([stream.value()])
            if (first := next(items, None)) is None:
                continue
            if mark == "[" and isinstance(first[1], str):  # the list is itself one dialogue
                turns, characters = [], 0
                for _, turn in chain([first], items):
                    turns.append(turn)
                    characters += len(str(turn))
                    check_dialogue_size(len(turns), characters, first[0])
                yield first[0], turns
            else:
                yield from chain([first], items)


def _unwrapped(rows: Rows, options: PrepareOptions) -> Rows:
    for row in rows:
        if isinstance(row, BadRecord):
            yield row
            continue
        place, value = row
        check_depth(value, place)
        for record in _wrapped_records(value, options) or [value]:
            yield place, record


def _wrapped_records(value: Any, options: PrepareOptions) -> list[Any] | None:
    """The records inside {"data": [...]}, {"conversations": [...]} or {"id": dialogue, ...}."""
    if (items := message_list(value)) is not None:
        return items if _holds_dialogues(items) else None
    if not isinstance(value, dict) or find_columns(list(value), options):
        return None
    if all(message_list(each) is not None for each in value.values()) and len(value) > 1:
        return list(value.values())
    lists = [each for each in value.values() if isinstance(each, list) and each]
    return lists[0] if len(lists) == 1 and isinstance(lists[0][0], dict | list) else None


def _holds_dialogues(items: list[Any]) -> bool:
    first = items[0] if items else None
    return message_list(first) is not None
