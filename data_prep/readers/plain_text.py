"""Plain text: a turn on each line, optional "Name:" prefixes, blank lines between dialogues."""

import re
from itertools import chain, groupby

from data_prep.dialogue import (
    HEADING,
    BadRecord,
    Broken,
    Dialogue,
    Message,
    Records,
    checked,
    gather,
)
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions

_TIME = r"(?:[\d/.-]{6,10},?[\sT])?\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[AaPp]\.?[Mm]\.?|Z| UTC)?"
_WORD = r'[^\s:：,?!"]{0,30}'
# A name of up to three words, as chat programs write it: "Ann:", "[9:01] Ann:", "Ann (9:01):" or
# "1/2/24, 9:01 - Ann:". Not "at 10:30", "https://" or "Hi :D".
_PREFIX = re.compile(
    rf"\u200e?(?:[\[(]{_TIME}[\])]\s?|{_TIME}(?: -)?\s)?"
    rf"(\+\d[\d ()-]{{6,20}}|[^\W\d](?:{_WORD} ){{0,2}}?{_WORD}?)(?: ?[\[(]{_TIME}[\])])?"
    r"(?: ?：|\s?:(?=\s|$)|(?<![\d ]):(?![/\\)(]))\s*"
)


def read_plain_text(file: SourceFile, options: PrepareOptions) -> Records:
    runs = groupby(file.lines(), key=lambda entry: bool(entry[1].strip()))
    for block in (run for has_text, run in runs if has_text):
        start, first = next(block)
        texts = chain([first], (line for _, line in block))
        lines = gather((Message(None, text.strip()) for text in texts), start, None).messages
        for offset, line in enumerate(lines):
            try:
                checked(line.text)
            except Broken as cause:
                yield BadRecord(start._replace(number=start.number + offset), str(cause))
                break
        else:
            yield Dialogue(_with_speakers(lines), file.split, place=start)


def _with_speakers(lines: list[Message]) -> list[Message]:
    """Take names off the lines, unless so few have one that "Note: ..." is likelier just text."""
    prefixes = [_PREFIX.match(line.text.replace("\xa0", " ")) for line in lines]
    named = sum(map(bool, prefixes))
    if named < 2 or named * (3 if prefixes[0] else 2) < len(lines):
        return lines
    messages, speaker = [], HEADING
    for line, prefix in zip(lines, prefixes, strict=True):
        speaker = prefix[1] if prefix else speaker  # a line with no name goes on with the last
        messages.append(Message(speaker, line.text[prefix.end() if prefix else 0 :]))
    return messages
