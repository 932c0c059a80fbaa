"""Who says what in a text: "Ann: Hello", a name on a line of its own, or a chat template."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from data_prep.dialogue import Message
from data_prep.markup import MARKER
from data_prep.readers.fields import ROLES

_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[AaPp]\.? ?[Mm]\.?|Z| UTC)?"
_TIME = rf"(?:[\d/.-]{{6,10}},?[\sT])?{_CLOCK}"
_STAMP = re.compile(rf"\u200e?(?:[\[(]{_TIME}[\])]\s?|{_TIME}(?: -)?\s)")
_WORD = r'[^\s:：,?!"]{0,30}'
_COLON = r"(?: ?：|\s?:(?=\s|$)|(?<![\d ]):(?![/\\)(]))\s*"
# A name of up to three words, as in "Ann:" or "Ann (9:01):". Not "at 10:30", "https://", "Hi :D".
_SHORT_NAME = re.compile(
    rf"(\+?\(?\d[\d ()‑-]{{6,20}}|[^\W\d](?:{_WORD} ){{0,2}}?{_WORD}?)"
    rf"(?: ?[\[(]{_TIME}[\])])?{_COLON}"
)
_ANY_NAME = re.compile(rf'([^:："]{{1,60}}?)(?: ?[\[(]{_TIME}[\])])?(?:：|:(?=\s|$))\s*')
_DECORATED = re.compile(r"\*\*([^*:]{1,40})(?::\*\*|\*\*:)\s*|<([^\s<>/|]{1,30})> ")
_HEADING = re.compile(
    rf"(#+ |\*\*|\[)?([^\s:][^:]{{0,50}}?)(?:\*\*|\])?(:)?(?:\*\*)?"
    rf"(?:,? {{0,3}}[-–—·]? ?[\[(]?(?:\w+ at )?({_TIME})[\])]?:?)?"
)
_NOT_NAMES = re.compile(
    r"(?:hi|hello|hey|yo|bye|goodbye|thanks?|yes|yeah|no|ok|okay|sure|good|great|sorry|lol)\b", re.I
)
_IRC_NOTICE = re.compile(rf"--- (?:Log|Day) |\W?{_CLOCK}\W? (?:-!-|\*\*\*) ")
_INVISIBLE = dict.fromkeys([0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)])
_SPACES = dict.fromkeys([0xA0, 0x202F], " ")

_ROLE = "system|developer|user|human|prompter|assistant|model|gpt|tool|ipython"
# Each alternative opens a message in some chat template, and its one group says whose.
OPENER = re.compile(
    r"<\|im_start\|> ?(\w+)(?:<\|im_sep\|>)?"
    r"|<\|start_header_id\|>(\w+)<\|end_header_id\|>"
    r"|<\|start\|>(?:assistant<\|channel\|>)?(\w+)<\|message\|>"
    r"|<(human|bot)>:"
    r"|<start_of_turn>(\w+)"
    rf"|<[|｜]((?i:{_ROLE}))[|｜]>"
    r"|(\[INST\](?:\s*<<SYS>>)?|<</SYS>>|\[/INST\])"
    rf"|### ?((?i:{_ROLE}|instruction|input|response|question|answer)):"
    r"|(?:\A|(?<=\n\n))(Human|Assistant):"
    r"|(?:\A|(?<=[\s>]))(USER|ASSISTANT):"
)
_TEMPLATE_ROLES = {
    **dict.fromkeys(["[inst]", "<</sys>>", "instruction", "input", "question"], "user"),
    **dict.fromkeys(["[/inst]", "response", "answer", "final"], "assistant"),
    "[inst]<<sys>>": "system",
}


def plain_speaker(name: str) -> str:
    """Without WhatsApp's direction marks, or its tilde for those who are not contacts."""
    return name.translate(_INVISIBLE | _SPACES).strip().removeprefix("~").strip()


def has_time(line: str) -> bool:
    return bool(_STAMP.match(line.translate(_SPACES)))


def named(line: str, known: Collection[str] = ()) -> Message | None:
    """The line as a message, if it starts with a name. After a time, anything may be one."""
    if _IRC_NOTICE.match(spaced := line.translate(_SPACES)):
        return None
    stamp = _STAMP.match(spaced)
    start = stamp.end() if stamp else 0
    if match := _DECORATED.match(spaced, start) or _SHORT_NAME.match(spaced, start):
        return Message(plain_speaker(match[match.lastindex or 0]), line[match.end() :])
    if match := _ANY_NAME.match(spaced, start):
        name = plain_speaker(match[1])
        if stamp or name in known or _looks_like_name(name):
            return Message(name, line[match.end() :])
    return None


def _looks_like_name(text: str) -> bool:
    words = [word for word in text.split() if any(map(str.isalnum, word))]
    if not words or len(words) > 7 or re.search("[?!]", text):
        return False
    if re.fullmatch(r"\+?[\d ()‑-]{7,}", text):
        return True
    has_emoji = not text[0].isalnum() and not text[0].isascii() and len(words) <= 3
    capitals = sum(word.lstrip("([")[:1].isupper() for word in words)
    ends = words[0][0].isupper() and words[-1].lstrip("([")[:1].isupper()
    return has_emoji or (ends and 2 * capitals > len(words))


def recurring_names(lines: Iterable[str]) -> set[str]:
    """Whatever opens several lines before a colon, however little it looks like a name."""
    matches = (_ANY_NAME.match(line) for line in lines)
    counts = Counter(plain_speaker(match[1]) for match in matches if match)
    return {name for name, count in counts.items() if count > 1 and count > counts.total() / 20}


def with_speakers(lines: list[str], known: Collection[str] = ()) -> list[Message]:
    """Take names off the lines, unless so few have one that "Note: ..." is likelier just text."""
    found = [named(line, known) for line in lines]
    count = sum(each is not None for each in found)
    opens_with_role = count and found[0] and str(found[0].speaker).lower() in ROLES
    unnamed = sum(not (each or has_time(line)) for each, line in zip(found, lines, strict=True))
    if count < 2 or (count * (2 if found[0] else 1) < unnamed and not opens_with_role):
        return [Message(None, line) for line in lines]
    return list(continued(zip(found, lines, strict=True)))


def continued(lines: Iterable[tuple[Message | None, str]]) -> Iterator[Message]:
    """A line with no name goes on with the last speaker, unless it has a time of its own."""
    speaker = None
    for message, line in lines:
        if message:
            speaker = message.speaker
            if message.text:
                yield message
        elif speaker is None:
            yield Message(None, line, left_out="heading")
        elif (line.startswith(("[", "(")) and _STAMP.match(line)) or _IRC_NOTICE.match(line):
            yield Message(None, line, left_out="notice")
        else:
            yield Message(speaker, line)


def heading(line: str) -> tuple[str, bool] | None:
    """The name that may be alone on this line, and whether a colon, time or markup confirms it."""
    match = _HEADING.fullmatch(line.translate(_SPACES)) if len(line) < 100 else None
    if not match or _NOT_NAMES.match(name := plain_speaker(match[2])):
        return None
    is_role = name.lower() in ROLES
    is_numbered = _looks_like_name(re.sub(r" \d+$", "", name))
    is_handle = re.fullmatch(r"[^\W\d][\w.-]{0,30}\w", name)
    if not (is_role or is_handle or (is_numbered and name[-1] not in ".,;…")):
        return None
    return name, bool(is_role or match[1] or match[3] or match[4])


def names_above(lines: list[str]) -> set[str]:
    """The speakers, if this is the start of a transcript with each name above its message."""
    spoken = [line for line in lines if line]
    found = [heading(line) for line in spoken]
    counts = Counter(each[0] for each in found if each)
    names = {name for name, is_sure in filter(None, found) if is_sure or counts[name] > 1}
    at = [number for number, each in enumerate(found) if each and each[0] in names]
    if len(names) < 2 or at[0] > 3 or len(at) * 12 < len(spoken):
        return set()
    is_crowded = sum(b - a == 1 for a, b in pairwise(at)) > len(at) / 10
    inline = sum(bool(message and message.text) for message in map(named, spoken))
    # Lines that merely recur, such as a town's name, do not open most of the paragraphs.
    openers = [line for before, line in pairwise(["", *lines]) if line and not before]
    opening = sum(bool((each := heading(line)) and each[0] in names) for line in openers)
    is_sure = all(each[1] for each in found if each and each[0] in names)
    is_regular = is_sure or (opening * 2 > len(openers) and len(at) >= 2 * len(names))
    return names if is_regular and not is_crowded and inline < len(at) else set()


def opener_role(opener: re.Match[str]) -> str:
    name = "".join(opener[opener.lastindex or 0].lower().split())
    return _TEMPLATE_ROLES.get(name, name)


def read_template(text: str) -> list[Message] | None:
    """None unless at least two different roles open a message."""
    openers = list(OPENER.finditer(text))
    if len(set(map(opener_role, openers))) < 2:
        return None
    ends = [opener.start() for opener in openers] + [len(text)]
    messages = [Message("system", text[: ends[0]])]
    messages += [
        Message(opener_role(opener), text[opener.end() : end])
        for opener, end in zip(openers, ends[1:], strict=True)
    ]
    bare = (each._replace(text=MARKER.sub(" ", each.text).strip()) for each in messages)
    return [
        message._replace(left_out="reasoning") if message.speaker == "analysis" else message
        for message in bare
        if message.text
    ]
