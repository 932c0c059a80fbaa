"""Records of any file type to dialogues. A record is a dialogue, a pair, or one message."""

from collections.abc import Iterable, Iterator
from typing import Any

from data_prep.dialogue import BadRecord, Broken, Dialogue, Message, Place, Records
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers import fields as names
from data_prep.readers.annotations import record_facts, record_labels
from data_prep.readers.columns import Columns, check_columns, find_columns, no_columns
from data_prep.readers.conversations import Conversations, conversation_id
from data_prep.readers.fields import Fields, fields_of, first_name, first_value, plain_name
from data_prep.readers.lists import ListReader
from data_prep.readers.marks import reasons
from data_prep.readers.messages import parse_message, parse_text
from data_prep.readers.nested import message_list, unnamed_list, written_conversation
from data_prep.readers.pairs import as_pair, completed, exchanges, pair_messages
from data_prep.turns import fold

Rows = Iterable[tuple[Place, Any] | BadRecord]

_ANSWERS = ("completion", "response", "output")  # beside a list that ends with the user


def read_records(rows: Rows, file: SourceFile, options: PrepareOptions) -> Records:
    reader = _Reader(file, options)
    for row in rows:
        if isinstance(row, BadRecord):
            yield row
            continue
        try:
            yield from reader.read(*row)
        except Broken as cause:
            yield BadRecord(row[0], str(cause))
    yield from reader.conversations.dialogues()


class _Reader:
    def __init__(self, file: SourceFile, options: PrepareOptions) -> None:
        self._file, self._options = file, options
        self._ignored = set(map(plain_name, options.ignore_column))
        self._lists = ListReader(file, options)
        self.conversations = Conversations(file, options)

    def read(self, place: Place, record: Any) -> list[Dialogue]:
        """Nothing yet for a row that is one message: its conversation may go on."""
        record = _without(record, self._ignored) if self._ignored else record
        if isinstance(record, list):
            return list(self._lists.read(record, {}, place))
        if not isinstance(record, dict):
            raise Broken("it is neither an object nor a list of messages")
        fields, columns = fields_of(record), find_columns(tuple(record), self._options) or {}
        if (items := self._messages(record, fields, columns)) is not None:
            return list(self._annotated(self._lists.read(items, fields, place), record, {}))
        if not columns:
            raise Broken(no_columns(tuple(record), self._options))
        if "text" in columns:
            self.conversations.add(record, fields, columns, place)
            return []
        check_columns(columns, tuple(record), place.file)
        self._file.columns = columns
        group = conversation_id(record.get(columns.get("conversation", "")))
        pairs = self._lists.read(pair_messages(record, columns), {}, place)
        return [pair._replace(group=group) for pair in self._annotated(pairs, record, columns)]

    def _messages(self, record: dict[str, Any], fields: Fields, columns: Columns) -> Any:
        """The messages of a record that is a whole conversation."""
        items, chosen = message_list(record), first_value(fields, names.CHOSEN)
        if items is None and "response" in columns:
            return None
        if items and all(map(as_pair, items)):
            items = exchanges(items)
        if items and (answer := chosen or first_value(fields, _ANSWERS)):
            prompt = _parsed(items)
            if chosen or fold(prompt[-1].speaker) in names.USER_ROLES:
                return completed(prompt, answer, fields)
        if items is None:
            items = written_conversation(fields) or unnamed_list(record)
        if items is not None:
            self._file.note("each record holds a conversation")
        if items and "rejected_reply" in reasons(fields):
            return [message._replace(context_only="rejected_reply") for message in _parsed(items)]
        return items

    def _annotated(
        self, dialogues: Iterable[Dialogue], record: dict[str, Any], columns: Columns
    ) -> Iterator[Dialogue]:
        fields = fields_of(record)
        facts = record_facts(record, self._file, self._options)
        labels = record_labels(record, columns.values(), self._options)
        extra = []
        if system := first_value(fields, names.SYSTEM):
            is_words = isinstance(system, list) or (isinstance(system, dict) and "parts" in system)
            prompt = parse_text(system, "the system prompt") if is_words else system
            extra = [Message("system", "", results=(prompt,))]
        if first_name(fields, names.CHOSEN) and first_name(fields, names.REJECTED):
            extra.append(Message(None, "", left_out="rejected_reply"))
        for dialogue in dialogues:
            messages = [*extra, *dialogue.messages]
            yield dialogue._replace(messages=messages, facts=facts, labels=labels)


def _parsed(items: list[Any]) -> list[Message]:
    return [parse_message(item, number) for number, item in enumerate(items, 1)]


def _without(value: Any, ignored: set[str]) -> Any:
    if isinstance(value, dict):
        return {k: _without(v, ignored) for k, v in value.items() if plain_name(k) not in ignored}
    return [_without(item, ignored) for item in value] if isinstance(value, list) else value
