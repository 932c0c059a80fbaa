"""Find the messages that a record holds, at whatever depth and in whatever form."""

import ast
import re
from contextlib import suppress
from typing import Any

from data_prep.markup import END_OF_TEXT
from data_prep.readers import fields as names
from data_prep.readers.fields import Fields, first_name, plain_name
from data_prep.readers.json_stream import parse_json
from data_prep.readers.messages import is_message, opened, speaker_of
from data_prep.readers.transcripts import heading, read_template, with_speakers

_BRANCHES = ("replies", "children")
_BESIDE = re.compile("annotation|entit|attachment|customfield|slot|reaction|mention|citation")
_OPENS_AS_LIST = re.compile(r"""\s*(\[\s*[\[{"'\]]|\{\s*["'])""")


def message_list(record: Any, depth: int = 3) -> list[Any] | None:
    """The list of messages that a record is or holds, under a known name or any other."""
    if not isinstance(record, dict):
        return _with_speakers(record, False) if isinstance(record, list) else None
    held: Fields = {plain_name(key): v for key, v in record.items() if isinstance(v, list | dict)}
    for name in filter(held.__contains__, names.DIALOGUE):
        if isinstance(held[name], list):
            return _with_speakers(held[name], True)
        if name in ("mapping", "messages") and (nodes := _nodes(held[name])):
            return nodes
        if depth and (inner := message_list(held[name], depth - 1)) is not None:
            return inner
    return None


def _with_speakers(items: list[Any], is_dialogue: bool) -> list[Any]:
    """[speaker, text] pairs as messages. A pair of a question and its answer stays as it is."""
    if not all(isinstance(p, list) and (len(p) == 2 or _is_timed(p)) for p in items):
        return items
    firsts = [str(pair[-2]) for pair in items]
    are_names = all(map(heading, firsts)) and (is_dialogue or len(set(firsts)) < len(items))
    if are_names or {name.lower() for name in firsts} <= {*names.ROLES, "action", "0", "1"}:
        return [{"role": speaker, "content": text} for *_, speaker, text in items]
    return items


def _is_timed(row: list[Any]) -> bool:
    return len(row) == 3 and bool(re.match(r"[\d./ T-]*\d:\d\d|\d{10}", str(row[0])))


def unnamed_list(record: dict[str, Any], depth: int = 2) -> list[Any] | None:
    """The one list of messages in a record, whatever it is called."""
    if is_message(record) and any(set(_BRANCHES) & set(reply) for reply in branches(record)):
        return [record]
    found = []
    for value in (record[key] for key in record if not _BESIDE.search(plain_name(key))):
        if isinstance(value, list):
            items = _with_speakers(value, False)
            found += [items] * any(is_message(opened(item)) for item in items[:50])
        elif isinstance(value, dict) and is_message(value) and branches(value):
            found.append([value])
        elif isinstance(value, dict) and depth and (inner := unnamed_list(value, depth - 1)):
            found.append(inner)
    return found[0] if len(found) == 1 else None


def _nodes(mapping: dict[str, Any]) -> list[Any]:
    """Messages that are kept by id, each perhaps inside a node that names its parent."""
    nodes = []
    for id, node in mapping.items():
        if not isinstance(node, dict):
            return []
        inner = node["message"] if isinstance(node.get("message"), dict) else {"content": None}
        is_node = "parent" in node and not is_message(node)
        nodes.append({**inner, "parent": node["parent"], "id": id} if is_node else node)
    return nodes


def cell_value(text: str) -> Any:
    """The list or object in a cell, written as JSON or as Python prints it; else the text."""
    if not _OPENS_AS_LIST.match(text):
        return text
    with suppress(ValueError, RecursionError):
        return parse_json(text)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if len(text) < 2**20 and isinstance(value := ast.literal_eval(text), list | dict):
            return value
    return text


def written_conversation(fields: Fields) -> list[Any] | None:
    """A whole conversation in one field: as JSON, in a chat template, or as lines with names."""
    name = first_name(fields, (*names.CHOSEN, *names.DIALOGUE, "text"))
    text = fields.get(name or "")
    if name in names.CHOSEN and isinstance(text, list):
        return text
    if not isinstance(text, str) or (name == "text" and speaker_of(fields) is not None):
        return None
    if not isinstance(value := cell_value(text), str):
        return message_list(value)
    if messages := read_template(text):
        return messages
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    messages = with_speakers(lines)
    if len({message.speaker for message in messages if not message.left_out}) > 1:
        return messages
    turns = [turn for turn in re.split(END_OF_TEXT, text) if turn.strip()]
    return turns if len(turns) > 1 else None


def branches(item: Any) -> list[Any]:
    lists = (item.get(name) for name in _BRANCHES) if isinstance(item, dict) else ()
    return [
        reply for each in lists if isinstance(each, list) for reply in each if is_message(reply)
    ]
