"""Logs with a date and time before every message, as WhatsApp writes them in any locale, and
logs whose lines a pattern describes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import Any

import regex

from data_prep.dialogue import BadRecord, Broken, Message, Records, Rows, checked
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
# A notice may quote a colon, as in: Ann changed the subject to "Trip: May".
_SENDER = re.compile(r'<([^\s<>]{1,30})> |((?:[^:："“„«]|"[^":]*"){1,80}?)\s?(?:：|:(?![\d/]))\s*')
_MEDIA = re.compile(r"<[^<>\d]{4,40}>|null|\u200e?\S[^\n]{0,80}\.\w{3,4} \([^\d()]{5,30}\)")
_ATTACHED = re.compile(r"\u200e<[^<>]*>|\s<[^<>]{0,30}(?:edit|modifi|bearbeit|bewerkt)[^<>]{0,9}>")


def stamp(line: str) -> re.Match[str] | None:
    return _STAMPS[0].match(line) or _STAMPS[1].match(line)


def is_chat_log(lines: list[str]) -> bool:
    """Judged by the first lines."""
    stamps = [stamp(line) for line in lines if line]
    senders = sum(bool(_SENDER.match(each.string, each.end())) for each in filter(None, stamps))
    return any(stamps[:5]) and senders > 1 and 4 * senders > sum(map(bool, stamps))


def read_chat_log(
    lines: Lines, is_spaced: bool, file: SourceFile, options: PrepareOptions
) -> Records:
    """`is_spaced` says that blank lines part messages; otherwise they part chats."""
    timeline, gap = Timeline(file, None), options.gap_seconds(is_chat=True)
    file.note("a chat log with a date and a sender before each message")
    file.note_gap(gap)
    bad: list[BadRecord] = []
    waiting = next(lines, None)

    def chat() -> Iterator[Entry]:
        nonlocal waiting
        last, blanks, is_first = Message(None, "", left_out="heading"), 0, True
        while waiting:
            place, line = waiting
            start = stamp(line)
            if start and blanks > is_spaced and not is_first:
                return
            waiting, blanks = next(lines, None), 0 if line else blanks + 1
            try:
                checked(line)
            except Broken as cause:
                bad.append(BadRecord(place, str(cause)))
                if not options.skip_bad:
                    waiting = None
                continue
            if start:
                last, is_first = _message(line[start.end() :]), False
                yield Entry(last, _rank(start, timeline))
            elif line:  # more of the message, or the caption of a picture
                kind = None if last.left_out == "media" else last.left_out
                yield Entry(last._replace(text=_ATTACHED.sub("", line), left_out=kind))

    while waiting:
        place = waiting[0]
        for batch in timeline.batches(chat(), gap, place):
            yield from bad
            bad.clear()
            yield from timeline.dialogues(_oldest_first(batch, timeline), Shape(gap), place)


def _message(rest: str) -> Message:
    sender = _SENDER.match(rest)
    if not sender or len((name := plain_speaker(sender[1] or sender[2])).split()) > 9:
        return Message(None, rest, left_out="notice")
    said = rest[sender.end() :]
    text = _ATTACHED.sub("", said).strip()
    if _MEDIA.fullmatch(said) or (said and not text):
        return Message(name, said, left_out="media")
    # An iPhone starts whatever the sender did not type with a left-to-right mark.
    if "\u200e" in text[:1] or re.search("\u200e\\w+ omitted$", text):
        is_media = len(text.split()) < 4 or text.endswith("omitted")
        return Message(name, text, left_out="media" if is_media else "notice")
    return Message(name, text)


def pattern_rows(lines: Lines, pattern: str, is_spaced: bool) -> Rows:
    """A row for each line. One that does not match goes on with the message above it."""
    compiled, day, number, blanks = regex.compile(pattern), "", 0, 0
    row: dict[str, Any] = {}
    for place, line in lines:
        try:
            found = compiled.match(line, timeout=1) if line else None
        except TimeoutError:
            raise DataError(f"{place}: --line-pattern takes too long. Simplify it.") from None
        if found:
            groups, number = found.groupdict(""), number + (blanks > is_spaced and not day)
            when = f"{groups.get('date') or day} {groups.get('time', '')}".strip()
            if start := stamp(when):
                when = f"{_plain_day(start['date'])} {timedelta(seconds=_seconds(start))}"
            row = {"conversation_id": groups.get("conversation", str(number))}
            row |= {"speaker": groups.get("speaker"), "ts": when if has_date(when) else ""}
            is_notice = groups.get("speaker") == ""
            yield place, row | {"text": groups["text"], "is_system": is_notice}
        elif heading := len(line) < 80 and _DAY.fullmatch(line):
            day = heading[1]
        elif line and row:
            yield place, row | {"text": line, "is_system": bool(stamp(line)) or has_time(line)}
        blanks = 0 if line else blanks + 1


def _seconds(start: re.Match[str]) -> int:
    hour = int(start["hour"])
    if start["later"] or start["pm"]:
        hour = hour % 12 + 12
    elif hour == 12 and re.search(_MORNING, start.string[start.end("date") : start.end()]):
        hour = 0
    return 3600 * hour + 60 * int(start["minute"]) + int(start["second"] or 0)


def _plain_day(text: str) -> str:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if len(numbers) < 3:
        return text
    return ("{}-{:02}-{:02}" if numbers[0] > 31 else "{}/{}/{:02}").format(*numbers)


def _rank(start: re.Match[str], timeline: Timeline) -> Rank | None:
    days, seconds = _days(start["date"], timeline), _seconds(start)
    return days and (days[0] + seconds, days[1] + seconds)


@lru_cache(maxsize=64)
def _days(text: str, timeline: Timeline) -> Rank | None:
    with suppress(Broken):
        return timeline.rank(_plain_day(text))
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
