"""A team's own cases: a conversation, and what its reply must and must not hold."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from data_prep.context import Context
from data_prep.dialogue import Number
from data_prep.errors import DataError
from data_prep.text import read_text
from pcvae.errors import ConversationError, unknown
from pcvae.macros.bans import Bans
from pcvae.text.conversation import read_context

_KEYS = ("id", "messages", "facts", "must", "must_not", "silent")
_MOST_BYTES = 2**24


class Case(NamedTuple):
    id: str
    context: Context
    must: Sequence[str]  # of the first suggestion
    must_not: Sequence[str]  # of any
    silent: bool

    def faults(self, suggestions: Sequence[str]) -> list[str]:
        first = suggestions[0] if suggestions else ""
        return [
            *(f"It lacks {text!r}." for text in self.must if not Bans([text]).hold(first)),
            *(
                f"It has {text!r}."
                for text in self.must_not
                if any(map(Bans([text]).hold, suggestions))
            ),
            *["It answers."] * bool(self.silent and suggestions),
        ]


def read_cases(path: str) -> list[Case]:
    """JSON lines, or a list in YAML or JSON."""
    if Path(path).is_file() and Path(path).stat().st_size > _MOST_BYTES:
        raise DataError(f"{path} is over {_MOST_BYTES >> 20} MiB. Give fewer cases.")
    cases = []
    for number, record in enumerate(_records(read_text(path).strip(), path), 1):
        try:
            cases.append(_case(record, number))
        except ConversationError as error:
            raise DataError(f"{path}, case {number}: {error}") from None
    if not cases:
        raise DataError(f"{path} has no cases. Write a list of them, or one on each JSON line.")
    return cases


def _records(text: str, path: str) -> Iterator[Any]:
    """Numbers stay as they were typed."""
    numbers: dict[str, Any] = {"parse_float": Number, "parse_int": Number}
    decoder, at = json.JSONDecoder(**numbers, object_pairs_hook=_once_each, strict=False), 0
    try:
        if not text.startswith(("{", "[")):
            if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
                raise ValueError("it has an alias. Put a text that starts with * in quotes")
            found = yaml.load(text, _Loader) or []
            yield from found if isinstance(found, list) else [found]
        while text.startswith(("{", "[")) and at < len(text):
            found, at = decoder.raw_decode(text, at)
            yield from found if isinstance(found, list) else [found]
            while text[at : at + 1].isspace():
                at += 1
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise DataError(f"{path} cannot be read: {error}") from None


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        for key, value in node.value:
            if key.value == "must_not" and ", " in value.value and not value.style:
                raise ValueError(f"put `{value.value}` in [ ] if it is a list, or else in quotes")
        return _once_each(self.construct_pairs(node, deep))


def _once_each(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    for key, count in Counter(str(key) for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"`{key}` stands twice in one place. Give it once, with a list")
    return {str(key): value for key, value in pairs}


def _case(record: Any, number: int) -> Case:
    if not isinstance(record, dict):
        raise ConversationError("Give it `messages`, and `must`, `must_not` or `silent`.")
    for key in record.keys() - set(_KEYS):
        raise ConversationError(unknown("key", key, _KEYS))
    must, must_not = (_phrases(record, key) for key in ("must", "must_not"))
    silent = str(record.get("silent")).lower() in ("true", "yes")
    if not (must or must_not or silent):
        raise ConversationError("It cannot fail. Give it `must`, `must_not` or `silent: true`.")
    return Case(str(record.get("id", number)), read_context(record), must, must_not, silent)


def _phrases(record: dict[str, Any], key: str) -> list[str]:
    given = record.get(key) or []
    phrases = given if isinstance(given, list) else [given]
    if not all(isinstance(each, str) and each.strip() for each in phrases):
        raise ConversationError(f"`{key}` is a phrase, or a list of phrases.")
    return phrases
