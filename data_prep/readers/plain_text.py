"""Plain text: a turn on each line, and blank lines between dialogues, unless its start differs."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, groupby, pairwise

import regex

from data_prep.dialogue import BadRecord, Broken, Dialogue, Message, Place, Records, checked, gather
from data_prep.errors import DataError
from data_prep.files import Lines, SourceFile
from data_prep.limits import check_dialogue_size
from data_prep.markup import COLOUR, END_OF_TEXT, END_OF_TURN, START_OF_TEXT
from data_prep.options import PrepareOptions
from data_prep.readers import transcripts
from data_prep.readers.chat_logs import (
    LINE_PATTERNS,
    is_chat_log,
    matched,
    read_chat_log,
    stamp,
)
from data_prep.readers.fields import USER_ROLES
from data_prep.readers.transcripts import OPENER, opener_role, read_template

Block = tuple[Place, list[str]]

_RULE = re.compile(r"([-=*_#~])\1{2,}")
_END = re.compile(END_OF_TEXT)
_START = re.compile(START_OF_TEXT)
_CLOSED = re.compile(f"(?:{END_OF_TEXT}|{END_OF_TURN})$")
_DIVIDER = ("", "")  # two blank lines end a dialogue in every layout

_PERSONA = re.compile(r"(?:your|partner's) persona:")


def read_plain_text(file: SourceFile, options: PrepareOptions) -> Records:
    head = [_plain(line) for line in file.head().split("\n")]
    lines: Lines = ((place, _plain(line)) for place, line in file.lines())
    if written := options.line_pattern or _known_pattern(head):
        opens = partial(matched, pattern := regex.compile(written))
        if not any(map(opens, filled := list(filter(None, head)))) and filled:
            example = filled[len(filled) // 2][:200]
            raise DataError(f"{file.label}: --line-pattern matches no line, such as {example!r}.")
        lines = _unwrapped(lines, opens) if written == LINE_PATTERNS["LINE"] else lines
        return read_chat_log(lines, pattern, _is_spaced(head, opens), file, options)
    if _is_templated(head):
        file.note("text in a chat template")
        return _read(_templated_blocks(lines, head), _template_messages, file)

    marked = [len(parts) == 2 and not parts[1] for parts in map(_END.split, filter(None, head))]
    ends_turns = sum(marked) > 0.8 * len(marked)
    head = [text for _, text in _divided(((Place("", 0), line) for line in head), ends_turns)]
    lines = _divided(lines, ends_turns)
    if is_chat_log(head):
        return read_chat_log(lines, None, _is_spaced(head, stamp), file, options)
    if speakers := transcripts.names_above(head):
        file.note("a transcript with each name above its message")
        is_spaced = _is_spaced(head, partial(_heading, speakers=speakers), fewest=2)
        if is_spaced and not any(each[1] for each in map(transcripts.heading, head) if each):
            lines = _with_colons(lines)
        return _read(_blocks(lines, is_spaced), partial(_under_names, speakers=speakers), file)

    known = transcripts.recurring_names(head)
    is_spaced = _is_spaced(head, lambda line: transcripts.named(line, known))
    divider = "two blank lines end" if is_spaced else "a blank line ends"
    file.note(f"a turn on each line; {divider} a dialogue")
    return _read(_blocks(lines, is_spaced), partial(transcripts.with_speakers, known=known), file)


def _known_pattern(head: list[str]) -> str | None:
    counts = {p: sum(bool(re.match(p, line)) for line in head) for p in LINE_PATTERNS.values()}
    return next((p for p, count in counts.items() if 1 < count > sum(map(bool, head)) / 4), None)


def _unwrapped(lines: Lines, opens: Callable[[str], object]) -> Lines:
    """LINE puts a message of several lines in quotation marks."""
    is_open = False
    for place, line in lines:
        is_odd = line.count('"') % 2 == 1
        if opens(line):
            is_open = is_odd and '\t"' in line
            line = line.replace('\t"', "\t", is_open)
        elif is_open and is_odd and line.endswith('"'):
            line, is_open = line[:-1], False
        yield place, line


def _plain(line: str) -> str:
    return (COLOUR.sub("", line) if "\x1b" in line else line).strip()


def _divided(lines: Lines, ends_turns: bool) -> Lines:
    """With blank lines in place of rules such as "-----", and of end-of-text markers.

    `ends_turns` says that a marker closes nearly every line, and so divides nothing.
    """
    for place, line in lines:
        if _RULE.fullmatch(line):
            yield from ((place, blank) for blank in _DIVIDER)
        elif "<" in line and not ends_turns and len(parts := _END.split(_START.sub("", line))) > 1:
            said = [part.strip() for part in parts if part.strip()]
            # DialoGPT's data has a dialogue on each line, with a marker after each turn.
            is_dialogue = len(said) > 1 and not parts[-1].strip()
            texts = [*said, *_DIVIDER] if is_dialogue else _between(parts)
            yield from ((place, text) for text in texts)
        else:
            yield place, line


def _between(parts: list[str]) -> list[str]:
    texts = [text for part in parts for text in (*filter(None, [part.strip()]), *_DIVIDER)]
    return texts[: -len(_DIVIDER)]


def _is_spaced(head: list[str], opens_message: Callable[[str], object], fewest: int = 3) -> bool:
    """Whether each message is a paragraph, so that a single blank line ends no dialogue."""
    paragraphs = [list(run) for has_text, run in groupby(head, bool) if has_text]
    counts = [sum(bool(opens_message(line)) for line in lines) for lines in paragraphs]
    opened = sum(bool(opens_message(lines[0])) for lines in paragraphs)
    return opened >= fewest and opened * 3 > len(paragraphs) and sum(counts) < 1.2 * opened


def _blocks(lines: Lines, is_spaced: bool) -> Iterator[Block]:
    block: Block | None = None
    blanks = characters = 0
    for place, line in lines:
        if not line:
            blanks += 1
            continue
        if block is None or blanks > is_spaced:
            yield from filter(None, [block])
            block, characters = (place, []), 0
        block[1].append(line)
        blanks, characters = 0, characters + len(line)
        check_dialogue_size(len(block[1]), characters, block[0])
    yield from filter(None, [block])


def _read(
    blocks: Iterator[Block], messages: Callable[[list[str]], list[Message]], file: SourceFile
) -> Records:
    for start, lines in blocks:
        for offset, line in enumerate(lines):
            try:
                checked(line)
            except Broken as cause:
                yield BadRecord(start._replace(number=start.number + offset), str(cause))
                break
        else:
            yield Dialogue(messages(lines), file.split, place=start)


def _with_colons(lines: Lines) -> Lines:
    """Where a bare name opens each paragraph, confirm those that were not seen at the start."""
    before = ""
    for (place, line), (_, after) in pairwise(chain(lines, [(Place("", 0), "")])):
        is_name = after and not before and transcripts.heading(line)
        yield place, f"{line.rstrip(':')}:" if is_name else line
        before = line


def _heading(line: str, speakers: set[str]) -> Message | None:
    found = transcripts.heading(line)
    return Message(found[0], "") if found and (found[1] or found[0] in speakers) else None


def _under_names(lines: list[str], speakers: set[str]) -> list[Message]:
    found = [_heading(line, speakers) for line in lines]
    # What follows a name is its message, even if that is only somebody's name.
    for number in range(1, len(found)):
        found[number] = None if found[number - 1] else found[number]
    return list(transcripts.continued(zip(found, lines, strict=True)))


def _is_templated(head: list[str]) -> bool:
    """Lines that start "USER:" are an ordinary transcript, unless the answer shares their line."""
    text = "\n".join(head).lstrip()
    openers = [m for m in OPENER.finditer(text) if not m[0][0].isalpha()]
    is_marked = (
        len(set(map(opener_role, openers))) > 1 and text.count("\n", 0, openers[0].end()) < 9
    )
    return is_marked or read_template(text.partition("\n")[0]) is not None


def _templated_blocks(lines: Lines, head: list[str]) -> Iterator[Block]:
    """A dialogue ends, after an answer, where something says that another begins."""
    is_spaced = any(
        not before and _opening_role(line) == "assistant" for before, line in pairwise(head)
    )
    block: Block | None = None
    role, last, blanks, characters = "", "", 0, 0
    for place, line in lines:
        if "\\n" in line and OPENER.search(line):  # a whole text, kept on one line
            line = line.replace("\\n", "\n")
        if (
            block
            and role not in (*USER_ROLES, "system")
            and _begins(line, last, blanks > is_spaced)
        ):
            yield block
            block = None
        if block is None and line:
            block, characters, role = (place, []), 0, "system"
        if block and not _RULE.fullmatch(line):
            block[1].append(line)
            characters += len(line)
            check_dialogue_size(len(block[1]), characters, block[0])
        role = [role, *map(opener_role, OPENER.finditer(line))][-1]
        last, blanks = line or last, 0 if line else blanks + 1
    yield from filter(None, [block])


def _opening_role(line: str) -> str:
    opener = OPENER.match(line)
    return opener_role(opener) if opener else ""


def _begins(line: str, last: str, is_apart: bool) -> bool:
    if not line:
        return False
    role = _opening_role(line)
    if _START.match(line) or role == "system" or line.startswith("Below is an instruction"):
        return True
    if _RULE.fullmatch(last) or _END.fullmatch(last) or last.endswith("<|endoftext|>"):
        return True
    is_whole = read_template(last) is not None and bool(role or _CLOSED.search(last))
    return is_whole or line.startswith("### Instruction") or (is_apart and role in USER_ROLES)


def _template_messages(lines: list[str]) -> list[Message]:
    text = "\n".join(lines)
    return read_template(text) or [Message(None, text)]


def is_parlai(head: str) -> bool:
    first = head.lstrip().partition("\n")[0]
    return bool(re.search(r"(?:^|\t)text:", first) and re.search(r"(?:^|\t)(eval_)?labels:", first))


def read_parlai(file: SourceFile, options: PrepareOptions) -> Records:
    """ParlAI's format: a line for each exchange, with `text:` and `labels:` between tabs."""
    lines = file.filled_lines()
    for place, line in lines:
        bad: list[BadRecord] = []
        dialogue = gather(_episode(chain([(place, line)], lines), bad), place, file.split)
        yield bad[0] if bad else dialogue


def _episode(lines: Lines, bad: list[BadRecord]) -> Iterator[Message]:
    for place, line in lines:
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
        if fields.get("episode_done", "").lower() in ("true", "1"):
            return


def _unescaped(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t").replace("__PIPE__", "|")
