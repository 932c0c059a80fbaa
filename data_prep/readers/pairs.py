"""Records with a prompt and its response, as other trainers take them."""

import re
from typing import Any

from data_prep.dialogue import Message
from data_prep.readers import fields as names
from data_prep.readers.columns import Columns
from data_prep.readers.fields import Fields, fields_of, first_value
from data_prep.readers.marks import marked
from data_prep.readers.messages import is_message, parse_message, parse_text
from data_prep.readers.nested import cell_value, message_list
from data_prep.readers.templates import read_template

# OpenAI's first fine-tuning guide ended prompts and completions with these.
_PROMPT_END = re.compile(r"(?:\n\n###\n\n| ->)\Z")
_COMPLETION_END = re.compile(r"(?:\sEND|###)\s?\Z")


def pair_messages(record: dict[str, Any], columns: Columns) -> list[Message]:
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
    return [*given, *exchanges(history), *completed(before, response, fields)]


def completed(prompt: list[Message], response: Any, fields: Fields) -> list[Message]:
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
    return None if items is None else [parse_message(m, n) for n, m in enumerate(items, 1)]


def exchanges(history: Any) -> list[Message]:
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
