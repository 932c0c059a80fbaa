"""The general way in for JSON: a JMESPath expression, and a guess at one that would fit."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

import jmespath

from data_prep.dialogue import Broken, Number, Rows
from data_prep.errors import DataError
from data_prep.readers.fields import SPEAKER, plain_name
from data_prep.readers.json_stream import check_depth


def selected(rows: Rows, expression: str) -> Rows:
    """A record of which it selects nothing is passed over, unless all are."""
    compiled, unread, is_used = jmespath.compile(expression), None, False
    for place, record in rows:
        check_depth(record, place)
        # A file's list is read an item at a time, which an expression over the whole must allow.
        is_over_all = isinstance(record, dict) and re.match(r"\s*\[[]*?]", expression)
        try:
            found = compiled.search(_typed([record] if is_over_all else record))
        except (jmespath.exceptions.JMESPathError, TypeError) as error:
            found, is_over_all = Broken(f"--select fails on it ({str(error)[:200]})"), None
        for each in [record] if isinstance(record, Broken) else (is_over_all and found) or [found]:
            if each and isinstance(each, list) and all(map(_has_no_role, each)):
                each = Broken(f"the role that --select names is empty; {advice(record)}")
            is_used |= bool(each)
            yield from [(place, each)] * bool(each)
        unread = unread or (place, record)
    if unread and not is_used:
        raise DataError(f"{unread[0]}: --select finds nothing; {advice(unread[1])}.")


def _has_no_role(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role", "") is None


def _typed(value: Any) -> Any:
    """Numbers compare as numbers, unless that would change their spelling."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, Number):
        return (
            number if len(value) < 30 and str(number := json.loads(value)) == value else str(value)
        )
    return list(map(_typed, value)) if isinstance(value, list) else value


def advice(record: Any) -> str:
    """Its shape, with none of its values, and the options that would read its longest lists."""
    found = sorted(_guesses(record, ""), reverse=True)[:2]
    options = " or ".join(f"--select {shlex.quote(expression)}" for _, expression in found)
    cure = f"try {options}" if found else "--select takes a JMESPath expression for its messages"
    two = "two of its lists could each be the conversation, so " * (len(found) > 1)
    return f"its shape is {_shape(record)[:400]}; {two}{cure}"


def _shape(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}{_shape(value[key])}" for key in list(value)[:15]) + "}"
    return f"[{''.join(map(_shape, value[:1]))}]" if isinstance(value, list) else ""


def _guesses(value: Any, path: str) -> Iterator[tuple[int, str]]:
    """In a list of objects, the text has most words, and the speaker is short and alternates."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _guesses(item, f"{path}.{_key(key)}".lstrip("."))
    elif isinstance(value, list) and value:
        rows = [dict(_leaves(item, "")) for item in value[:50] if isinstance(item, dict)]
        names = dict.fromkeys(name for row in rows for name in row)
        said = {name: " ".join({row.get(name, "") for row in rows}).strip() for name in names}
        text = max(names, key=lambda name: sum(map(str.isalpha, said[name])), default="")
        columns = {n: [row.get(n, "") for row in rows if text in row] for n in names if n != text}
        ranks = {name: _as_speaker(name, own) for name, own in columns.items() if len(set(own)) > 1}
        if ranks and any(" " in (own := row.get(text, "")) or not own.isascii() for row in rows):
            role = min(ranks, key=ranks.__getitem__)
            spoken = f"?{text}" * any(text not in row for row in rows)
            yield len(said[text]), f"{path}[{spoken}].{{role: {role}, content: {text}}}"
        elif inner := max(_guesses(value[0], ""), default=None):
            yield inner[0], f"{path}[].{{messages: {inner[1]}}}"


def _as_speaker(name: str, values: list[str]) -> tuple[int, ...]:
    changes = sum(map(str.__ne__, values, values[1:]))
    return plain_name(name) not in SPEAKER, len(set(values)), -changes, not values[0].isalpha()


def _leaves(value: dict[str, Any], path: str) -> Iterator[tuple[str, str]]:
    for key, item in value.items():
        own = f"{path}.{_key(key)}".lstrip(".")
        if not isinstance(item, list):
            yield from _leaves(item, own) if isinstance(item, dict) else [(own, str(item))]


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)
