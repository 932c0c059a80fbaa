"""Stops data that looks misread, before anything is stored."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from data_prep.errors import DataError
from data_prep.markup import is_about_markup
from data_prep.options import PrepareOptions
from data_prep.personal import shown
from data_prep.readers.fields import ASSISTANT_ROLES
from data_prep.sources import Source
from data_prep.tally import Tally
from data_prep.turns import fold

_LINE_PATTERN = (
    "Say how a line is laid out, as in "
    "--line-pattern '(?P<time>...) (?P<speaker>...): (?P<text>.*)'"
)
_ROLE = "user|assistant|customer|agent|human|bot|system|client|operator"
_CLOCK = r"(?<![\d:])\d\d?[:.h]\d\d(?:[:.]\d+){0,2}(?: ?[ap]\.?m\b\.?|Z)?"
_BOT = re.compile(r"bot\b|webhook|integration|^(?:github|jira|jenkins|zapier)$|^b(?=\d)\w{2,11}$")


class Sign(NamedTuple):
    pattern: re.Pattern[str]
    share: float  # of the turns, from which it is no chance
    cause: str
    cure: str


_SIGNS = {
    "stamps": Sign(
        re.compile(
            rf"\A\W?(?:[^\n]{{0,30}}?\d[^\n]{{0,12}}?)??{_CLOCK}(?:\W{{1,4}}[^\W\d][^:：.?!\n]{{0,30}}?"
            rf"(?:[:：|>\]](?!\d)|\t))|\A\W?[^\W\d][^:.?!\n]{{0,30}}?\W? ?[\[(<|]{_CLOCK}[\])>|]",
            re.IGNORECASE,
        ),
        0.3,
        "start with a time and a name",
        _LINE_PATTERN,
    ),
    "dates": Sign(
        re.compile(r"\A\W?(?:\d+[./-]\d+[./-]\d+|\w{3} \d+, \d{4})\W{1,3}\d+:\d\d:\d\d"),
        0.3,
        "start with a date and a time",
        _LINE_PATTERN,
    ),
    "clocks": Sign(
        re.compile(r"\A\W?\d\d?:[\d:]+\W+(?![AP]M\b)[^\W\da-z]"),
        0.6,
        "start with a time and a capital",
        _LINE_PATTERN,
    ),
    "roles": Sign(
        re.compile(rf"\A\W?(?:{_ROLE})(?:\W?\Z|[:\]>|\t])", re.IGNORECASE),
        0.4,
        "are, or start with, the name of a role",
        "Say where the speaker and the text are, with --select or --line-pattern",
    ),
    "markup": Sign(
        re.compile(
            r"</[\w:-]+>|<[\w:-]+ ?/>|<\|\w+\|>|[\ue200-\ue206]|\[/(?:b|i|url|quote)\]"
            r"|\A\s*\[?\{\s*[\"']\w+[\"']\s*:"
        ),
        0.2,
        "hold markup or data",
        "Pick out the words with --select or --text-column, or export plain text",
    ),
    "quotes": Sign(
        re.compile(r"^(?:>.*\n>|.{0,80}@.{0,60}(?:wrote|schrieb|écrit) ?:$|-{5} ?Original)", re.M),
        0.2,
        "quote earlier mail",
        "Export each mail's own text",
    ),
}


def count_signs(turns: Sequence[str], tally: Tally) -> None:
    """Of one dialogue. Markup is in place where that is its subject."""
    for name, sign in _SIGNS.items():
        found = [turn for turn in turns if sign.pattern.search(turn[:2000])]
        if found and not (name == "markup" and is_about_markup(turns)):
            if not tally.signs[name]:
                tally.suspects[name, found[0][:80]] += 1
            tally.signs[name] += len(found)


def check_reading(source: Source, tally: Tally, options: PrepareOptions) -> None:
    for doubt in () if options.as_is else _doubts(source, tally, options):
        raise DataError(
            f"{source.name} looks misread: {shown(doubt, options)}. "
            "If it is read rightly, give --as-is."
        )


def _doubts(source: Source, tally: Tally, options: PrepareOptions) -> Iterator[str]:
    turns, messages = tally.turn_lengths.total(), tally.speakers.total()
    for name, text in tally.suspects:
        if (count := tally.signs[name]) > (sign := _SIGNS[name]).share * turns:
            yield f"{count:,} of {turns:,} turns {sign.cause}, such as {text!r}. {sign.cure}"
    clocks = [name for name in tally.speakers if re.fullmatch(r"[\d:. ]*[ap]\.?m\.?", fold(name))]
    if sum(tally.speakers[name] for name in clocks) > 0.6 * messages:
        yield f"its speakers are called {' and '.join(clocks[:2])}. {_LINE_PATTERN}"
    if not (options.assistant or options.respond or tally.sides["assistant"]):
        for name, count in tally.learnt.most_common(1):
            is_bot = fold(name) not in ASSISTANT_ROLES and _BOT.search(fold(name))
            if (is_bot or name in tally.bots) and count > 0.6 * tally.learnt.total():
                yield (
                    f"{count:,} of {tally.learnt.total():,} replies are posts by the bot {name}. "
                    "Name those to learn with --assistant"
                )
    is_cut = not options.gap and any("--gap" in note for f in source.files for note in f.reading)
    if is_cut and tally.read["dialogues"] > 0.8 * tally.read["messages"] > 1:
        yield "a pause parts nearly every message from the next. Give a longer --gap, or --gap none"
