"""Records of any file type to dialogues. A record is a dialogue, a pair, or one message."""

from collections.abc import Iterable
from typing import Any

from data_prep.dialogue import BadRecord, Broken, Dialogue, Message, Place, Records, checked, gather
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.columns import Columns, check_columns, find_columns, no_columns
from data_prep.readers.conversations import Conversations, conversation_id
from data_prep.readers.messages import message_list, parse_message, parse_text

Rows = Iterable[tuple[Place, Any] | BadRecord]


def read_records(rows: Rows, file: SourceFile, options: PrepareOptions) -> Records:
    conversations = Conversations(options.time_format)
    layouts: dict[tuple[str, ...], Columns | None] = {}
    for row in rows:
        if isinstance(row, BadRecord):
            yield row
            continue
        place, record = row
        try:
            if (items := message_list(record)) is not None:
                yield _listed(items, place, file.split)._replace(facts=_facts(record, options))
                continue
            if not isinstance(record, dict):
                raise Broken("it is neither an object nor a list of messages")
            if (header := tuple(record)) not in layouts:
                layouts = {header: _layout(header, options, place)}
            if not (columns := layouts[header]):
                raise Broken(no_columns(header, options))
            if "text" in columns and "conversation" in file.columns.keys() - columns.keys():
                raise Broken(f"it has no {file.columns['conversation']!r}")
            file.columns = columns
            if "text" in columns:
                conversations.add(record, columns, place)
            else:
                yield _pair(record, columns, place, file.split)._replace(
                    facts=_facts(record, options)
                )
        except Broken as cause:
            yield BadRecord(place, str(cause))
    yield from conversations.dialogues(file.split)


def _facts(record: Any, options: PrepareOptions) -> tuple[Any, ...]:
    return (record["facts"],) if isinstance(record, dict) and "facts" in record else ()


def _layout(header: tuple[str, ...], options: PrepareOptions, place: Place) -> Columns | None:
    if columns := find_columns(header, options):
        check_columns(columns, header, options, place.file)
    return columns


def _listed(items: Iterable[Any], place: Place, split: str | None) -> Dialogue:
    messages = (parse_message(item, number) for number, item in enumerate(items, 1))
    dialogue = gather(messages, place, split)
    for message in dialogue.messages:
        checked(f"{message.speaker} {message.text}")
    return dialogue


def _pair(record: dict[str, Any], columns: Columns, place: Place, split: str | None) -> Dialogue:
    context, response = record[columns["context"]], record[columns["response"]]
    if not isinstance(context, list):
        parts = (context, record[columns["input"]] if "input" in columns else None)
        text = " ".join(parse_text(part, "the context").strip() for part in parts)
        context = [{"role": "user", "content": text}]
    reply = Message("assistant", checked(parse_text(_content(response), "the response")))
    pair = gather([*_listed(context, place, split).messages, reply], place, split)
    id = record[columns["conversation"]] if "conversation" in columns else None
    return pair._replace(group=conversation_id(id))


def _content(response: Any) -> Any:
    """A completion may be given as a list of one message."""
    match response:
        case [{"role": _, "content": content}]:
            return content
    return response
