"""What a record holds beside its messages: facts for the model, and labels for evaluation."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from data_prep.dialogue import Broken
from data_prep.facts import read_facts
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers import fields as names
from data_prep.readers.fields import plain_name

_LONGEST_LABEL = 40
_NOT_LABELS = frozenset(
    [
        *(*names.SPEAKER, *names.TEXT, *names.ORDER, *names.CONVERSATION, *names.THREAD),
        *(*names.PARENT, *names.REPLY_TO, *names.CONTEXT, *names.RESPONSE, *names.REJECTED),
        *(*names.SYSTEM, *names.HISTORY, *names.DIALOGUE, "facts", "formatversion", "currentnode"),
    ]
)
# These name one record or one person, so they group nothing and may be private.
_PARTICULAR = re.compile(
    r"^$|ids?$|name$|date|time|(?:ed|due)at$|mail|phone|address|url|path|note|title|subject|descr"
)


def record_facts(
    record: Mapping[str, Any], file: SourceFile, options: PrepareOptions
) -> tuple[Any, ...]:
    """The field `facts`, and the columns that the user named: plain values make one object."""
    wanted = set(map(plain_name, options.facts_column))
    facts, values = [], {}
    for key, value in record.items():
        if (name := plain_name(key)) in wanted:
            file.facts_columns.add(name)
        if value in (None, "") or name not in (*wanted, "facts"):
            continue
        if name == "facts" or _is_structured(value):
            facts.append(value)
        else:
            values[key.strip()] = value
    return (*facts, values) if values else tuple(facts)


def _is_structured(value: Any) -> bool:
    with suppress(Broken):
        return not isinstance(read_facts(value), str)
    return isinstance(value, str) and value.lstrip().startswith(("{", "["))  # to be refused


def record_labels(
    record: Mapping[str, Any], used: Collection[str], options: PrepareOptions
) -> dict[str, Any] | None:
    """Its other short values. Any of them may be personal, so --redact keeps none."""
    if options.redacts:
        return None
    labels = {}
    for key, value in record.items():
        name = plain_name(key)
        if key in used or name in _NOT_LABELS or _PARTICULAR.search(name):
            continue
        text = str(value).strip() if isinstance(value, str | int | float) else ""
        if 0 < len(text) <= _LONGEST_LABEL and (key + text).isprintable():
            labels[key.strip()] = text.lower() if isinstance(value, bool) else text
    return labels or None
