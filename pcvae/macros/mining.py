"""Finds the replies that recur in the logs, and what holds when each is said."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import regex

from data_prep.context import field_words
from data_prep.dataset import Split
from pcvae.grounding import logs
from pcvae.grounding.checks import Checks
from pcvae.grounding.lookups import has_identifier
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.names import name_macros
from pcvae.macros.slots import Slotted, best_slot, slotted
from pcvae.macros.template import FROM_MESSAGE, MOST_FROM_MESSAGE, MOST_SLOTS, Template, squeezed
from pcvae.plans.terms import VALUE, masked
from pcvae.text.tokens import is_word, split

LEAST_CONVERSATIONS = 3
_MOST_MACROS, _MOST_MESSAGES = 3000, 500
_MESSAGE_WORDS = 40
_NEARLY_ALL = 0.9
_SURPRISE = 5.0  # nats, from which a field's value is no coincidence
_MOST_STATES = 40  # of a field that `when` may quote; more may be customers' details
_PERSONAL = re.compile(
    r"(?<!api )(?<!tool )(?<!function )"
    r"(name|customer|user|client|member|guest|patient|owner|holder|street|address|password)$"
)
_WORDS = regex.compile(r"[\p{Ll} ]+")
_PLAIN_NAME = re.compile(r"[\w .-]+")


class _Use(NamedTuple):
    conversation: int
    reply: Slotted
    is_fresh: bool


class _Fields:
    """What the logs' fields hold."""

    def __init__(self) -> None:
        self.replies: dict[str, Counter[str]] = defaultdict(Counter)  # by each value
        self.conversations: Counter[str] = Counter()
        self.lists: set[str] = set()

    def add(self, conversation: Sequence[Slotted]) -> None:
        self.conversations.update({name for reply in conversation for name in reply.row})
        for name, values in (pair for reply in conversation for pair in reply.row.items()):
            self.lists.update([name] * (len(values) > 1))
            if len(self.replies[name]) <= _MOST_STATES:
                self.replies[name][values[0]] += 1

    def is_state(self, name: str) -> bool:
        """Whether it has a few values, which tell of no customer."""
        is_few = len(self.replies[name]) <= min(_MOST_STATES, self.conversations[name] / 5)
        return is_few and name not in self.lists and not _PERSONAL.search(name)


def learn_macros(train: Split, checks: Checks, with_facts: bool) -> Learnt:
    groups: dict[tuple[str, ...], list[_Use]] = defaultdict(list)
    fields, replies = _Fields(), 0
    for number, conversation in enumerate(logs.readings(train, with_facts, checks.capitals)):
        read = [slotted(*each[:3], checks.own) for each in conversation]
        fields.add(read)
        replies += len(read)
        for reply, reading in zip(read, conversation, strict=True):
            key = tuple(map(squeezed, reply.literals))
            is_said = any(key) or any(blank.has_field for blank in reply.blanks)
            if is_said and len(reading.text) <= logs.LONGEST_REPLY:
                groups[key].append(_Use(number, reply, reading.is_fresh))
    found: dict[str, tuple[Template, list[_Use]]] = {}
    for group in groups.values():
        words = split(" ".join(group[0].reply.literals)) if _recurs(group) else ()
        if all(map(checks.own.may_keep, words)):
            for template, uses in _templates(group, fields):
                found.setdefault(template.key, (template, []))[1].extend(uses)
    spellings = _spellings(train, fields) if with_facts else {}
    commonest = sorted(found.values(), key=lambda pair: (-len(pair[1]), pair[0].key))
    macros = [
        Macro("", own.written(spellings), _when(uses, fields, spellings), len(uses) / replies)
        for own, uses in commonest[:_MOST_MACROS]
    ]
    return Learnt(name_macros(macros), spellings, _messages(train))


def with_parents(now: Learnt, before: Learnt) -> Learnt:
    """A macro that the parent has keeps its name and its `when`. A share is the mean of the two
    logs', and 0 for a wording that is outdated."""
    merged = replace(now, fields=now.fields | before.fields)
    macros = {m.template.key: m._replace(share=(m.share or 0) / 2) for m in before.macros}
    for each in now.macros:
        own = macros.get(each.template.key, each._replace(share=0.0))
        share = (own.share or 0) + (each.share or 0) / (2 if before.macros else 1)
        macros[each.template.key] = own._replace(share=share)
    current = (m._replace(share=0.0) if merged.is_outdated(m.text) else m for m in macros.values())
    named = name_macros(sorted(current, key=lambda each: -(each.share or 0)), before.macros)
    messages = list(dict.fromkeys([*now.messages, *before.messages]))[: 2 * _MOST_MESSAGES]
    return replace(merged, macros=named, messages=messages)


def _templates(uses: list[_Use], fields: _Fields) -> Iterator[tuple[Template, list[_Use]]]:
    """One wording may be several macros, whose slots have different fields."""
    while _recurs(uses):
        own, slots = uses, []
        for blank in range(len(uses[0].reply.blanks)):
            slots.append(best_slot((use.reply.blanks[blank] for use in own), fields.lists))
            own = [use for use in own if slots[-1] in use.reply.blanks[blank].slots]
        taken = set(map(id, own))
        uses = [use for use in uses if id(use) not in taken]
        if not _recurs(own):
            continue
        usual = Counter(use.reply.literals for use in own).most_common(1)[0][0]
        literals, kept = [usual[0]], []
        for at, slot in enumerate(slots):
            blanks = [use.reply.blanks[at] for use in own]
            # A word that never varies, such as "shipped", stays a word.
            is_state = fields.is_state(slot.field) and _WORDS.fullmatch(blanks[0].text)
            if all((is_state or b.is_ours) and b.text == blanks[0].text for b in blanks):
                literals[-1] += blanks[0].text.removesuffix(usual[at + 1][:1]) + usual[at + 1]
            else:
                literals.append(usual[at + 1])
                kept.append(slot)
        quoted = sum(slot.field == FROM_MESSAGE for slot in kept)
        is_private = any(has_identifier(slot.field) for slot in kept)
        if len(kept) <= MOST_SLOTS and quoted <= MOST_FROM_MESSAGE and not is_private:
            yield Template(tuple(literals), tuple(kept)), own


def _recurs(uses: Sequence[_Use]) -> bool:
    return len({use.conversation for use in uses}) >= LEAST_CONVERSATIONS


def _when(uses: Sequence[_Use], fields: _Fields, spellings: dict[str, str]) -> dict[str, Any]:
    """The states that a reply to a lookup nearly always went with, where chance gives others."""
    if 2 * sum(use.is_fresh for use in uses) < len(uses):
        return {}
    held = Counter((name, values[0]) for use in uses for name, values in use.reply.row.items())
    conversations, when = len({use.conversation for use in uses}), {}
    for (name, value), count in sorted(held.items()):
        if count < _NEARLY_ALL * len(uses) or name not in spellings or not fields.is_state(name):
            continue
        chance = fields.replies[name][value] / fields.replies[name].total()
        is_telling = chance < 0.8 and (1 - conversations) * math.log(chance) > _SURPRISE
        if is_telling and not has_identifier(value):
            when[spellings[name]] = {"true": True, "false": False}.get(value, value)
    return when


def _spellings(train: Split, fields: _Fields) -> dict[str, str]:
    def paths(value: Any, path: tuple[str, ...]) -> Iterator[str]:
        if isinstance(value, dict):
            yield from (p for key, item in value.items() for p in paths(item, (*path, key)))
        elif isinstance(value, list):
            yield from (p for item in value[:8] for p in paths(item, path))
        else:
            yield ".".join(path)

    found = (p for each in logs.dialogues(train) for f in each.facts for p in paths(f.value, ()))
    spelt = {field_words(path): path for path in sorted(set(found)) if _PLAIN_NAME.fullmatch(path)}
    known = (name for name, count in fields.conversations.items() if count >= LEAST_CONVERSATIONS)
    return {name: spelt.get(name, name) for name in sorted(known) if not has_identifier(name)}


def _messages(train: Split) -> list[str]:
    sample = range(0, len(train), 1 + len(train) // (8 * _MOST_MESSAGES))
    turns = (masked(train.text(train.window(number).reply - 1)) for number in sample)
    counts = Counter(
        " ".join(islice((w for w in words if w != VALUE and is_word(w)), _MESSAGE_WORDS))
        for words in turns
    )
    # The commonest, and an even spread of the rest.
    common = [text for text, _ in counts.most_common(_MOST_MESSAGES // 5)]
    spread = list(counts)[:: 1 + len(counts) // _MOST_MESSAGES]
    return list(filter(None, dict.fromkeys([*common, *spread])))
