"""Records of any file type to dialogues. A record is a dialogue, a pair, or one message."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from data_prep.dialogue import BadRecord, Broken, Dialogue, Message, Place, Records, Rows
from data_prep.files import SourceFile
from data_prep.limits import MAX_DIALOGUE_MESSAGES
from data_prep.options import PrepareOptions
from data_prep.readers import fields as names
from data_prep.readers.annotations import record_facts, record_labels
from data_prep.readers.columns import Columns, check_columns, find_columns, no_columns
from data_prep.readers.conversations import Conversations, conversation_id
from data_prep.readers.feedback import FeedbackReader, is_feedback
from data_prep.readers.fields import Fields, fields_of, first_name, first_value, plain_name
from data_prep.readers.lists import ListReader
from data_prep.readers.marks import marked, reasons
from data_prep.readers.messages import NoText, is_message, parse_message, parse_text
from data_prep.readers.nested import cell_value, message_list, unnamed_list, written_conversation
from data_prep.readers.select import advice
from data_prep.readers.transcripts import read_template
from data_prep.turns import fold

_ANSWERS = ("completion", "response", "output")  # beside a list that ends with the user

# OpenAI's first fine-tuning guide ended prompts and completions with these.
_PROMPT_END = re.compile(r"(?:\n\n###\n\n| ->)\Z")
_COMPLETION_END = re.compile(r"(?:\sEND|###)\s?\Z")


def read_records(rows: Rows, file: SourceFile, options: PrepareOptions) -> Records:
    reader = _Reader(file, options)
    for place, record in rows:
        try:
            yield from reader.read(place, record)
        except NoText as cause:
            yield BadRecord(place, f"{cause}; {advice(record)}")
        except Broken as cause:
            yield BadRecord(place, str(cause))
    yield from reader.conversations.dialogues()
    yield from reader.feedback.dialogues()


class _Reader:
    def __init__(self, file: SourceFile, options: PrepareOptions) -> None:
        self._file, self._options = file, options
        self._ignored = set(map(plain_name, options.ignore_column))
        self._lists = ListReader(file, options)
        self.conversations = Conversations(file, options)
        self.feedback = FeedbackReader(file.split)

    def read(self, place: Place, record: Any) -> list[Dialogue]:
        """Nothing yet for a row that is one message: its conversation may go on."""
        if isinstance(record, Broken):
            raise record
        record = _without(record, self._ignored) if self._ignored else record
        if is_feedback(record):
            self._file.note("feedback, of which only what was sent is learnt")
            return self.feedback.add(record, place)
        if isinstance(record, list):
            return list(self._lists.read(message_list(record) or [], {}, place))
        if not isinstance(record, dict):
            raise Broken("it is neither an object nor a list of messages")
        fields, columns = fields_of(record), find_columns(tuple(record), self._options) or {}
        if (items := self._messages(record, fields, columns)) is not None:
            return list(self._annotated(self._lists.read(items, fields, place), record, {}))
        if not columns:
            raise NoText(no_columns(tuple(record), self._options))
        if "text" in columns:
            self.conversations.add(record, fields, columns, place)
            return []
        check_columns(columns, tuple(record), place.file)
        self._file.columns = columns
        group = conversation_id(record.get(columns.get("conversation", "")))
        ways = (_pair_messages(each, columns) for each in _alternatives(record, columns))
        pairs = (pair for way in ways for pair in self._lists.read(way, {}, place))
        return [pair._replace(group=group) for pair in self._annotated(pairs, record, columns)]

    def _messages(self, record: dict[str, Any], fields: Fields, columns: Columns) -> Any:
        """The messages of a record that is a whole conversation."""
        items, chosen = message_list(record), first_value(fields, names.CHOSEN)
        if items is None and "response" in columns:
            return None
        if items and all(map(as_pair, items)):
            items = _exchanges(items)
        if items and (answer := chosen or first_value(fields, _ANSWERS)):
            prompt = _parsed(items)
            if chosen or fold(prompt[-1].speaker) in names.USER_ROLES:
                return _completed(prompt, answer, fields)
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


def _alternatives(record: dict[str, Any], columns: Columns) -> list[dict[str, Any]]:
    """Each question with each answer. Under a usual name, a list of texts is a history."""
    asked, answered = columns["context"], columns["response"]
    questions, answers = (
        value if isinstance(value, list) and all(isinstance(t, str) for t in value) else None
        for value in (record[asked], record[answered])
    )
    is_history = plain_name(asked) in (*names.CONTEXT[:-1], *names.HISTORY, *names.DIALOGUE)
    questions = questions if questions and answers and not is_history else None
    if len(questions or "1") * len(answers or "1") > MAX_DIALOGUE_MESSAGES:
        raise Broken(f"its questions and answers make over {MAX_DIALOGUE_MESSAGES:,} pairs")
    ways = product(questions or [record[asked]], answers or [record[answered]])
    return [record | {asked: question, answered: answer} for question, answer in ways]


def _pair_messages(record: dict[str, Any], columns: Columns) -> list[Message]:
    """The history, the prompt as mere context, and the response."""
    fields = fields_of(record)
    prompt, response = record[columns["context"]], record[columns["response"]]
    if isinstance(prompt, str) and _PROMPT_END.search(prompt):
        prompt = _PROMPT_END.sub("", prompt)
        response = _COMPLETION_END.sub("", response) if isinstance(response, str) else response
    before = _listed(prompt)
    if before is None:
        parts = (prompt, record[columns["input"]] if "input" in columns else None)
        text = " ".join(parse_text(part, "the context").strip() for part in parts)
        before = read_template(text) or [Message("user", text)]
    if str(fields.get("label")) == "0":  # a wrong response, in data for ranking or for KTO
        fields["label"] = False
    passage = record[columns["passage"]] if "passage" in columns else None
    history = first_value(fields, names.HISTORY) or (passage if _listed(passage) else None)
    given = [Message("system", "", results=(passage,))] if passage and not _listed(passage) else []
    return [*given, *_exchanges(history), *_completed(before, response, fields)]


def _completed(prompt: list[Message], response: Any, fields: Fields) -> list[Message]:
    if isinstance(response, str) and _has_roles(value := cell_value(response)):
        response = value
    if _has_roles(response):
        after = _listed([response] if isinstance(response, dict) else response) or []
    else:
        after = [Message("assistant", parse_text(response, "the response"))]
    said = [message.text.strip() for message in after]
    asked = next((m.text.strip() for m in prompt[::-1] if m.speaker not in names.SURE_ROLES), None)
    is_whole = after and after[0].speaker not in names.ASSISTANT_ROLES
    if is_whole and asked in said[:-1]:  # the response repeats the prompt
        end = len(said) - said[-2::-1].index(asked) - 1
        prompt, after = after[:end], after[end:]
    return [
        *(message._replace(context_only="in_prompt") for message in prompt),
        *(marked(message, fields) for message in after),
    ]


def as_pair(item: Any) -> list[Any] | None:
    """The question and the answer of an exchange that is one object."""
    fields = fields_of(item) if isinstance(item, dict) else {}
    if "role" in fields or fields.keys().isdisjoint(names.RESPONSE):
        return None
    pair = [first_value(fields, names.CONTEXT), first_value(fields, names.RESPONSE)]
    return pair if all(isinstance(text, str) for text in pair) else None


def _has_roles(value: Any) -> bool:
    return is_message(value) or (isinstance(value, list) and any(map(is_message, value)))


def _listed(value: Any) -> list[Message] | None:
    if isinstance(value, str) and not _has_roles(value := cell_value(value)):
        return None
    items = message_list(value)
    return None if items is None else _parsed(items)


def _exchanges(history: Any) -> list[Message]:
    """A history: messages, or pairs of a question and its answer."""
    history = cell_value(history) if isinstance(history, str) else history
    if not isinstance(history, list):
        text = parse_text(history, "the history")
        return read_template(text) or ([Message("system", text)] if text.strip() else [])
    messages: list[Message] = []
    for number, item in enumerate(history, 1):
        if isinstance(item, dict):
            item = as_pair(item) or item
        if isinstance(item, list):
            texts = (parse_text(text, "the history") for text in item)
            messages += map(Message, ("user", "assistant"), texts)
        else:
            message = parse_message(item, number)
            # Unnamed turns alternate, and the user speaks next.
            role = ("assistant", "user")[(len(history) - number) % 2]
            messages.append(message._replace(speaker=message.speaker or role))
    return messages
