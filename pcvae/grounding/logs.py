"""The training replies as the checks learn from them, conversation by conversation."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from data_prep.context import Context
from data_prep.dataset import Split
from pcvae.grounding import english
from pcvae.grounding.cues import Message
from pcvae.grounding.evidence import Evidence
from pcvae.grounding.lookups import Lookup
from pcvae.grounding.naming import Choice
from pcvae.grounding.pieces import Sentence, sentences
from pcvae.grounding.situation import Situation, situation

_MOST_REPLIES = 60_000  # so that the time to learn and the size of what is learnt have a limit
_MOST_DIALOGUES = 2_000
_LONG_CHAT = 32  # replies, which count as one conversation
_TURNS_BACK = 100
LONGEST_REPLY = 2000  # characters
_GERMAN = frozenset(["der", "die", "das", "und", "ist", "ich", "wir", "sie", "ihre", "nicht"])


class Reply(NamedTuple):
    sentences: list[Sentence]
    situation: Situation
    is_fresh: bool  # the first reply to its facts
    message: Message
    choice: Choice


class Reading(NamedTuple):
    text: str
    sentences: list[Sentence]
    evidence: Evidence
    is_fresh: bool


def conversations(train: Split, with_facts: bool, capitals: bool) -> list[list[Reply]]:
    return [list(map(_reply, each)) for each in readings(train, with_facts, capitals)]


def _reply(reading: Reading) -> Reply:
    _, read, evidence, is_fresh = reading
    message, choice = Message.of(evidence.turns), Choice.of(read, evidence)
    return Reply(read, situation(evidence, read), is_fresh, message, choice)


def readings(train: Split, with_facts: bool, capitals: bool) -> Iterator[list[Reading]]:
    starts = [*train.dialogue_starts().tolist(), len(train)]
    parts = [
        range(first, min(end, first + _LONG_CHAT))
        for start, end in pairwise(starts)
        for first in range(start, end, _LONG_CHAT)
    ]
    count = min(len(parts), len(parts) * _MOST_REPLIES // max(1, len(train)))
    sample = (parts[number * len(parts) // count] for number in range(count))
    return (list(_read(train, examples, with_facts, capitals)) for examples in sample)


def dialogues(train: Split) -> Iterator[Context]:
    starts = train.dialogue_starts()
    return map(train.dialogue, starts[:: 1 + len(starts) // _MOST_DIALOGUES].tolist())


def capitals_mark_names(train: Split) -> bool:
    """In every language but German, where each noun has one."""
    sample = range(0, len(train), 1 + len(train) // 500)
    words = [word for n in sample for word in train.references(n)[0].lower().split()]
    return sum(word in _GERMAN for word in words) < len(words) / 20


def _read(train: Split, examples: range, with_facts: bool, capitals: bool) -> Iterator[Reading]:
    turns, _, facts = train.dialogue(examples[0])
    lookups, before = [Lookup(each) for each in facts if with_facts], -1
    for first, reply, _ in map(train.window, examples):
        at = reply - first
        known = [each for each in lookups if each.position <= at]
        context = Context(turns[max(0, at - _TURNS_BACK) : at])
        evidence = Evidence(context, english.ERROR_FIELDS, known)
        read = sentences(turns[at][:LONGEST_REPLY], evidence, capitals)
        yield Reading(turns[at], read, evidence, bool(known) and known[-1].position > before)
        before = at
