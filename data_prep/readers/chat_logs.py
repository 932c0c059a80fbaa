"""Logs with a date and time before every message, as WhatsApp writes them in any locale, and
logs whose lines a pattern describes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from regex import Pattern

from data_prep.dialogue import BadRecord, Broken, Message, Place, Records, checked
from data_prep.errors import DataError
from data_prep.files import Lines, SourceFile
from data_prep.options import PrepareOptions
from data_prep.readers.threads import Entry, Rank, Shape, Timeline, has_date
from data_prep.readers.transcripts import has_time, plain_speaker

_DATE = (
    r"\d{1,4}[./-] ?\d\d?[./-] ?\d{2,4}\.?"
    r"|\d\d? [A-Z][a-z]{2,8}\.?,? \d{4}|[A-Z][a-z]{2,8}\.? \d\d?, \d{4}"
    r"|\d{4}[년年] ?\d\d?[월月] ?\d\d?[일日]"
)
_MORNING = r"(?i:a\.?\s?m\.?|vorm\.|morgens|nachts|fm|da manhã|da madrugada)|上午|午前|오전|凌晨|ص"
_LATER = r"(?i:p\.?\s?m\.?|nachm\.|mittags|abends|em|da tarde|da noite)|下午|午後|오후|晚上|中午|م"
_CLOCK = (
    rf"(?:(?:{_MORNING}|(?P<later>{_LATER}))\s?)?"
    r"(?P<hour>\d\d?)(?:[:.]|\s?h\s?)(?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:\.\d+)?)?"
    rf"(?:\s?(?:{_MORNING}|(?P<pm>{_LATER})|Z|UTC|Uhr|[+-]\d\d:?\d\d)(?!\w))?"
)
_OPEN, _CLOSE = r"[\u200e\u200f]*[\[(]?", r"(?:[\])](?:\s[-–])?\s?|\s[-–]\s|[,:]?\s|$)"
_STAMPS = (
    re.compile(rf"{_OPEN}(?P<date>{_DATE})(?:[,،]?\s(?:\w{{1,3}}\.?\s)??|T){_CLOCK}{_CLOSE}"),
    re.compile(rf"{_OPEN}{_CLOCK},\s(?P<date>{_DATE}){_CLOSE}"),
)
_TIME = re.sub(r"\(\?P<\w+>", "(?:", _CLOCK)
# As --line-pattern would give them. The day stands on a line of its own.
LINE_PATTERNS = {
    "LINE": rf"(?P<time>{_TIME})\t(?:(?P<speaker>[^\t]*)\t)?(?P<text>.*)",
    "KakaoTalk": rf"\[(?P<speaker>[^\]]+)\] \[(?P<time>{_TIME})\] (?P<text>.*)",
}
_DAY = re.compile(rf"\W*(?:\w{{2,9}}\.?, )?({_DATE})\W*(?:\w{{1,9}}\W*)?")
_JOINED = re.compile(r".{1,80}(?: (?:joined|left) this chatroom|님이 (?:들어왔|나갔)습니다)\.")
# A notice may quote a colon, as in: Ann changed the subject to "Trip: May".
_SENDER = re.compile(r'<([^\s<>]{1,30})> |((?:[^:："“„«]|"[^":]*"){1,80}?)\s?(?:：|:(?![\d/]))\s*')
_MEDIA = re.compile(r"<[^<>\d]{4,40}>|null|\u200e?\S[^\n]{0,80}\.\w{3,4} \([^\d()]{5,30}\)")
_POLL = re.compile(r"\u200e?(?:POLL|UMFRAGE|ENCUESTA|ENQUETE|PEILING|SONDAGE|SONDAGGIO) ?:")
_ATTACHED = re.compile(r"\u200e<[^<>]*>|\s<[^<>]{0,30}(?:edit|modifi|bearbeit|bewerkt)[^<>]{0,9}>")


def stamp(line: str) -> re.Match[str] | None:
    return _STAMPS[0].match(line) or _STAMPS[1].match(line)


def is_chat_log(lines: list[str]) -> bool:
    """Judged by the first lines."""
    stamps = [stamp(line) for line in lines if line]
    senders = sum(bool(_SENDER.match(each.string, each.end())) for each in filter(None, stamps))
    return any(stamps[:5]) and senders > 1 and 4 * senders > sum(map(bool, stamps))


def read_chat_log(
    lines: Lines,
    pattern: Pattern | None,
    is_spaced: bool,
    file: SourceFile,
    options: PrepareOptions,
) -> Records:
    """`is_spaced` says that blank lines part messages; otherwise they part chats."""
    timeline, gap = Timeline(file, None), options.gap_seconds(is_chat=True)
    file.note("a chat log, in which a line of a fixed layout opens each message")
    file.note_gap(gap)
    bad: list[BadRecord] = []
    has_ids = pattern is not None and "conversation" in pattern.groupindex

    def entries() -> Iterator[tuple[tuple[str, Place], Entry]]:
        last, blanks, day, id = Message(None, "", left_out="heading"), 0, "", ""
        chats: dict[str, Place] = {}
        for place, line in lines:
            try:
                found = _opening(checked(line), pattern, day, timeline) if line else None
            except Broken as cause:
                bad.append(BadRecord(place, str(cause)))
                if not options.skip_bad:
                    return
                continue
            if found:
                is_apart = blanks > is_spaced and last.left_out != "heading" and not day
                id, last = found.id if has_ids else str(place) if is_apart else id, found.message
                yield (id, chats.setdefault(id, place)), found._replace(id="")
            elif heading := (pattern or blanks) and len(line) < 80 and _DAY.fullmatch(line):
                day = heading[1]
            elif line:  # more of the message, or the caption of a picture
                kind = None if last.left_out == "media" else last.left_out
                is_stamped = options.line_pattern and (stamp(line) or has_time(line))
                kind = "notice" if is_stamped or _JOINED.fullmatch(line) else kind
                more = last._replace(text=_ATTACHED.sub("", line), left_out=kind)
                yield (id, chats.setdefault(id, place)), Entry(more)
            blanks = 0 if line else blanks + 1

    ordered = sorted(entries(), key=lambda pair: pair[0][1]) if has_ids else entries()
    for (id, place), own in groupby(ordered, itemgetter(0)):
        shape = Shape(gap if options.gap or not has_ids else 0, id=id * has_ids)
        for batch in timeline.batches(map(itemgetter(1), own), shape.gap, place):
            yield from timeline.dialogues(_oldest_first(batch, timeline), shape, place)
    yield from bad


def _opening(line: str, pattern: Pattern | None, day: str, timeline: Timeline) -> Entry | None:
    """The message that a line opens, with its conversation as its id."""
    if pattern is None:
        start = stamp(line)
        return start and Entry(_message(line[start.end() :]), _rank(start, timeline))
    if not (found := matched(pattern, line)):
        return None
    groups = found.groupdict("")
    when = f"{groups.get('date') or day} {groups.get('time', '')}".strip()
    rank = (
        _rank(start, timeline) if (start := stamp(when)) else has_date(when) and timeline.rank(when)
    )
    speaker, kind = groups.get("speaker"), "notice" if groups.get("speaker") == "" else None
    message = Message(speaker and plain_speaker(speaker), groups["text"], left_out=kind)
    return Entry(message, rank or None, groups.get("conversation", ""))


def matched(pattern: Pattern, line: str) -> Any:
    try:
        return pattern.match(line, timeout=1)
    except TimeoutError:
        raise DataError("--line-pattern takes over a second on one line. Simplify it.") from None


def _message(rest: str) -> Message:
    sender = _SENDER.match(rest)
    if not sender or len((name := plain_speaker(sender[1] or sender[2])).split()) > 9:
        return Message(None, rest, left_out="notice")
    said = rest[sender.end() :]
    text = _ATTACHED.sub("", said).strip()
    if _POLL.fullmatch(text):  # its question and options follow
        return Message(name, text, left_out="notice")
    if _MEDIA.fullmatch(said) or (said and not text):
        return Message(name, said, left_out="media")
    # An iPhone starts whatever the sender did not type with a left-to-right mark.
    if "\u200e" in text[:1] or re.search("\u200e\\w+ omitted$", text):
        is_media = len(text.split()) < 4 or text.endswith("omitted")
        return Message(name, text, left_out="media" if is_media else "notice")
    return Message(name, text)


def _rank(start: re.Match[str], timeline: Timeline) -> Rank | None:
    hour = int(start["hour"])
    if start["later"] or start["pm"]:
        hour = hour % 12 + 12
    elif hour == 12 and re.search(_MORNING, start.string[start.end("date") : start.end()]):
        hour = 0
    seconds = 3600 * hour + 60 * int(start["minute"]) + int(start["second"] or 0)
    days = _days(start["date"], timeline)
    return days and (days[0] + seconds, days[1] + seconds)


@lru_cache(maxsize=64)
def _days(text: str, timeline: Timeline) -> Rank | None:
    if len(numbers := [int(number) for number in re.findall(r"\d+", text)]) == 3:
        text = ("{}-{:02}-{:02}" if numbers[0] > 31 else "{}/{}/{:02}").format(*numbers)
    with suppress(Broken):
        return timeline.rank(text)
    return None


def _oldest_first(entries: list[Entry], timeline: Timeline) -> list[Entry]:
    """A log may be reversed, but is never sorted: a phone's clock changes when it travels."""
    ranks = [entry.rank for entry in entries if entry.rank]
    if len(set(ranks)) < 3 or not timeline.is_falling(ranks):
        return entries
    messages: list[list[Entry]] = [[]]
    for entry in entries:
        if entry.rank:
            messages.append([])
        messages[-1].append(entry)
    return [entry for message in messages[::-1] for entry in message]
