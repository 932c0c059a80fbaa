"""JSON of any size, one value at a time: JSON lines, or the members of one huge list or object."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from data_prep import limits
from data_prep.dialogue import Broken, Number, Place, Rows
from data_prep.errors import DataError
from data_prep.feedback import FORMAT as FEEDBACK
from data_prep.files import SourceFile

# Numbers stay as typed, since a reply of 1.50 is text. Raw tabs and line breaks are let through.
_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False
)
_SPACE = re.compile("[ \t\n\r\ufeff]*")
_BLOCK = 2**20


def parse_json(text: str) -> Any:
    return _DECODER.decode(text)


def json_lines(file: SourceFile) -> Rows:
    for place, line in file.filled_lines():
        try:
            yield place, parse_json(line.strip())
        except json.JSONDecodeError as error:
            if not line.endswith("\n") and line.startswith(f'{{"format": "{FEEDBACK}"'):
                return  # a server is writing it, or was killed before it could
            yield place, Broken(f"{_explain(error)} at column {error.colno}")
        except RecursionError:
            raise limits.too_deep(place) from None


def is_json_lines(file: SourceFile) -> bool:
    """Judged by the first lines, as either kind of JSON is often saved under the other's name."""
    head = file.head().strip()
    first, _, rest = head.partition("\n")
    second = rest.lstrip().partition("\n")[0]
    is_named_so = file.name.suffix in (".jsonl", ".ndjson")
    if _is_value(first):
        return bool(rest) or is_named_so
    if first.strip() in ("[", "{") or first.rstrip().endswith((",", "[")):
        return False
    return is_named_so or (first.startswith("{") and _is_value(second))


def _is_value(line: str) -> bool:
    try:
        parse_json(line)
    except (ValueError, RecursionError):
        return False
    return True


def check_depth(value: Any, place: Place) -> None:
    level = [value]
    for _ in range(limits.MAX_JSON_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [item for c in containers for item in (c.values() if isinstance(c, dict) else c)]
    raise limits.too_deep(place)


class JsonStream:
    """A cursor in one JSON document. A syntax error is final: nothing after it can be trusted."""

    def __init__(self, file: IO[str], label: str) -> None:
        self._file, self._label = file, label
        self._text, self._at, self._line = "", 0, 1
        self.lists = 0  # how many have been opened

    def peek(self) -> str:
        """The next character that is not a space; nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def value(self) -> tuple[Place, Any]:
        self.peek()
        place = Place(self._label, self._line)
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise limits.too_deep(place) from None
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if ran_out:
                    limits.check_record_size(len(self._text) - self._at, place)
                if not (ran_out and self._fill()):
                    self._advance(error.pos)
                    raise self._refusal(_explain(error)) from None
            else:
                limits.check_record_size(end - self._at, place)
                if end < len(self._text) or not self._fill():  # a number may go on
                    self._advance(end)
                    return place, value

    def steps(self) -> Iterator[None]:
        """Stop before each item of the list that comes next, for the caller to read it."""
        self.lists += 1
        return self._entries("[", "]")

    def names(self) -> Iterator[tuple[Place, str]]:
        """Stop after each key of the object that comes next, for the caller to read its value."""
        for _ in self._entries("{", "}"):
            place, key = self.value()
            self._expect(":")
            yield place, str(key)

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            cause = f"expecting {mark!r}" if found else "the file ends too soon"
            raise self._refusal(f"it is not valid JSON: {cause}")
        self._at += 1

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        # Doubling keeps the repeated attempts at one long value linear in all.
        if more := self._file.read(max(_BLOCK, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _refusal(self, cause: str) -> DataError:
        return DataError(
            f"{Place(self._label, self._line)}: {cause}. Mend the file; "
            "--skip-bad can pass over broken JSON only where each record has its own line."
        )


def _explain(error: json.JSONDecodeError) -> str:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"it is not valid JSON: {cause[0].lower()}{cause[1:]}"
