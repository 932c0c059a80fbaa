"""Facts as users give them, to the one form in which they are stored and read."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from data_prep.context import FactsValue
from data_prep.dialogue import Broken, Number
from data_prep.limits import MAX_FACTS_CHARACTERS, MAX_JSON_DEPTH
from data_prep.text import stream_safe

_OPENS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{"\]])')


def read_facts(given: Any) -> FactsValue | None:
    """A text, an object or rows, with numbers as text; None if they say nothing.

    A text that holds JSON is read as that JSON. An empty list is a lookup that found nothing.
    """
    value = _parsed(given) if isinstance(given, str) else given
    if not (value is None or _is_structured(value) or _is_text(value)):
        raise Broken("its facts are not a text, a JSON object or a list of objects")
    return _within_limits(value)


def read_result(content: Any) -> FactsValue | None:
    """The facts in a system or tool message, which may hold anything: no shape is refused."""
    with suppress(Broken):
        content = _parsed(content) if isinstance(content, str) else content
    if content is None or _is_structured(content):
        return _within_limits(content)
    return _within_limits({"": content} if isinstance(content, list | tuple) else str(content))


def _within_limits(value: Any) -> FactsValue | None:
    facts = _plain(value.strip() if isinstance(value, str) else value, MAX_JSON_DEPTH)
    size = len(facts if isinstance(facts, str) else json.dumps(facts, ensure_ascii=False))
    if size > MAX_FACTS_CHARACTERS:
        raise Broken(f"its facts are over the limit of {MAX_FACTS_CHARACTERS:,} characters")
    return facts if facts or facts == [] else None


def _parsed(text: str) -> Any:
    if len(text) > MAX_FACTS_CHARACTERS or not _OPENS_AS_JSON.match(text):
        return text
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=str, strict=False)
    except (ValueError, RecursionError) as error:
        raise Broken(f"its facts start like JSON but are not valid JSON ({error})") from None


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and not isinstance(value, Number)


def _is_structured(value: Any) -> bool:
    rows = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(row, Mapping) for row in rows)


def _plain(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if type(value) is str:
        return stream_safe(value)
    if depth == 0:
        raise Broken(f"its facts are nested deeper than the limit of {MAX_JSON_DEPTH} levels")
    if isinstance(value, Mapping):
        return {stream_safe(str(key)): _plain(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value]
    return str(value)  # a number or a date
