"""ParlAI's text format: a line for each exchange, with `text:` and `labels:` between tabs."""

import re
from collections.abc import Iterator

from data_prep.dialogue import BadRecord, Broken, Message, Place, Records, checked, gather
from data_prep.files import SourceFile
from data_prep.options import PrepareOptions

_PERSONA = re.compile(r"(?:your|partner's) persona:")


def is_parlai(head: str) -> bool:
    first = head.lstrip().partition("\n")[0]
    return bool(re.search(r"(?:^|\t)text:", first) and re.search(r"(?:^|\t)(eval_)?labels:", first))


def read_parlai(file: SourceFile, options: PrepareOptions) -> Records:
    lines = ((place, line) for place, line in file.lines() if line.strip())
    for place, line in lines:
        bad: list[BadRecord] = []
        dialogue = gather(_episode((place, line), lines, bad), place, file.split)
        yield bad[0] if bad else dialogue


def _episode(
    first: tuple[Place, str], rest: Iterator[tuple[Place, str]], bad: list[BadRecord]
) -> Iterator[Message]:
    entry: tuple[Place, str] | None = first
    while entry:
        place, line = entry
        fields = dict(field.strip().partition(":")[::2] for field in line.split("\t"))
        try:
            checked(line)
            if "text" not in fields:
                raise Broken("it has no text: field")
        except Broken as cause:
            bad.append(BadRecord(place, str(cause)))
        for said in _unescaped(fields.get("text", "")).split("\n"):
            if said != "__SILENCE__":
                yield Message("system" if _PERSONA.match(said) else "user", said)
        labels = fields.get("labels") or fields.get("eval_labels") or ""
        reply, *others = map(_unescaped, labels.split("|"))
        yield Message("assistant", reply, references=tuple(others))
        is_done = fields.get("episode_done", "").lower() in ("true", "1")
        entry = None if is_done else next(rest, None)


def _unescaped(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t").replace("__PIPE__", "|")
