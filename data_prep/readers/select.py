"""The general way in for JSON: a JMESPath expression, and a guess at one that would fit."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

import jmespath

from data_prep.dialogue import Broken, Number, Rows
from data_prep.errors import DataError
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
            is_used |= bool(each)
            yield from [(place, each)] * bool(each)
        unread = unread or (place, record)
    if unread and not is_used:
        raise DataError(f"{unread[0]}: --select finds nothing; {advice(unread[1])}.")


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
        columns = {name: [row.get(name, "") for row in rows] for row in rows for name in row}
        words = {name: " ".join(own).count(" ") + 1 - len(own) for name, own in columns.items()}
        text = max(words, key=words.__getitem__, default="")
        names = [n for n, own in columns.items() if n != text and len(set(own)) > 1]
        if names and words[text]:
            role = min(names, key=lambda n: (len(set(columns[n])), not columns[n][0].isalpha()))
            yield words[text], f"{path}[].{{role: {role}, content: {text}}}"
        elif inner := max(_guesses(value[0], ""), default=None):
            yield inner[0], f"{path}[].{{messages: {inner[1]}}}"


def _leaves(value: dict[str, Any], path: str) -> Iterator[tuple[str, str]]:
    for key, item in value.items():
        own = f"{path}.{_key(key)}".lstrip(".")
        if not isinstance(item, list):
            yield from _leaves(item, own) if isinstance(item, dict) else [(own, str(item))]


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)
