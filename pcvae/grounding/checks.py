"""The checks of a reply's text. Most are learnt from the training logs, and need no labels."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from data_prep.context import Context
from data_prep.dataset import Split
from pcvae.errors import NewerError
from pcvae.grounding import logs
from pcvae.grounding.arrival import Arrival
from pcvae.grounding.conditions import Conditions
from pcvae.grounding.cues import Cues, Message
from pcvae.grounding.evidence import Evidence
from pcvae.grounding.naming import Choice, Naming
from pcvae.grounding.own_words import OwnWords
from pcvae.grounding.pieces import Piece, Sentence, mixes_rows, sentences
from pcvae.grounding.situation import LOOKUP, Situation, Use, situation
from pcvae.grounding.tokens import PRIVATE
from pcvae.grounding.wording import Wording, sayings, trigrams, wording

FORMAT_VERSION = 1

NO_SOURCE = "The reply has a value or a name that is not in the conversation or the facts."
NOT_OURS = "The reply has a word that is not the team's own, and that nothing here gives."
MISPLACED = "The reply has a value in a place that the logs fill from elsewhere."
OTHER_ROW = "The reply is about a row that the customer has not named."
NAMED_ROW = "The logs say this only when the customer names none of the rows."
MIXED_ROWS = "The reply mixes the fields of different rows."
FAILED_LOOKUP = "The lookup failed."
NO_RESULT = "The logs say this only after a lookup that ended otherwise."
NO_LOOKUP = "The logs say this only after a lookup, and there is none."
NEW_SENTENCE = "The team answers in set sentences, and the reply has one that is new."

# The coverage from which every rule holds strictly, and that from which no new sentence passes.
_MOSTLY_SET, _SET = 0.6, 0.8


class Findings(NamedTuple):
    reasons: list[str]  # each rules the reply out; they name fields, and never quote a value
    unsupported: list[str]
    coverage: float = 1.0  # of the logs; see `Wording`
    new_phrases: float = 0.0  # the share of its trigrams that the logs lack
    new_fields: bool = False  # whether the facts have a field that the logs lack
    repeats: bool = False  # whether a new wording has one value twice
    is_result: bool = True  # whether it quotes the facts, or the logs say it only with some
    is_cued: bool = True  # whether the message has a word that the logs say it after


def plain_findings(reply: str, evidence: Evidence) -> Findings:
    """The checks that need no training data."""
    unsupported = evidence.unsupported(reply)
    faults = {
        FAILED_LOOKUP: evidence.lookups and evidence.lookups[-1].error,
        NO_SOURCE: unsupported or PRIVATE in reply,
        MIXED_ROWS: evidence.has_rows and mixes_rows(sentences(reply, evidence)),
    }
    return Findings([reason for reason, holds in faults.items() if holds], unsupported)


@dataclass(frozen=True)
class Checks:
    """Holds the names of fields and checksums of recurring phrases, and no text of the logs."""

    capitals: bool  # whether they mark names
    own: OwnWords
    wording: Wording
    conditions: Conditions
    arrival: Arrival | None = None  # a run of an earlier release may lack it
    cues: Cues = field(default_factory=Cues)
    naming: Naming = field(default_factory=Naming)

    @classmethod
    def learn(cls, train: Split, with_facts: bool, before: Self | None = None) -> Self:
        """With `before`, the logs are newer ones, and add to what that has learnt."""
        capitals = before.capitals if before else logs.capitals_mark_names(train)
        conversations = logs.conversations(train, with_facts, capitals)
        said = [
            [each for reply in replies for each in reply.sentences] for replies in conversations
        ]
        own = OwnWords.learn(said, before.own if before else None)
        uses, exchanges, choices = [], [], []
        for number, reply in ((n, each) for n, rs in enumerate(conversations) for each in rs):
            whole, parts = sayings(reply.sentences, own)
            exchanges.append((reply.message, whole))
            choices.append((reply.choice, whole))
            if with_facts:
                quoted = _quoted(reply.sentences)
                uses.append(Use(number, whole, parts, reply.situation, reply.is_fresh, quoted))
        arrival = Arrival.learn(logs.dialogues(train) if with_facts else ())
        if before is None:
            conditions = Conditions.learn(uses)
            cues, naming = Cues.learn(exchanges), Naming().with_newer(choices, conditions.usual)
            return cls(capitals, own, Wording.learn(said, own), conditions, arrival, cues, naming)
        novel = {
            key
            for conversation in said
            for sentence in conversation
            if not before.wording.knows(wording(sentence, own))
            for key in sayings([sentence], own)[0]
        }
        conditions = before.conditions.with_newer(uses, novel)
        new_fields = conditions.usual.keys() - before.conditions.usual.keys()
        return cls(
            capitals,
            own,
            Wording.learn(said, own, before.wording),
            conditions,
            before.arrival.with_newer(arrival) if before.arrival else arrival,
            before.cues.with_newer(exchanges, novel),
            before.naming.with_newer(choices, new_fields),
        )

    @property
    def has_set_sentences(self) -> bool:
        return self.wording.coverage >= _MOSTLY_SET

    def evidence(self, context: Context) -> Evidence:
        return Evidence(context, self.conditions.usual)

    def findings(self, reply: str, evidence: Evidence) -> Findings:
        read = sentences(reply, evidence, self.capitals)
        now, (whole, parts) = situation(evidence, read), sayings(read, self.own)
        worded = [wording(sentence, self.own) for sentence in read]
        is_new = not all(map(self.wording.knows, worded))
        coverage, new_fields = self.wording.coverage, not now.keys() <= self.conditions.usual.keys()
        strange = [pair for sentence in read for pair in self._without_source(sentence)]
        reasons = [NO_SOURCE if is_value else NOT_OURS for _, is_value in strange]
        reasons += [NO_SOURCE] * (PRIVATE in reply)
        for sentence, words in zip(read, worded, strict=True):
            for reason, is_sure in self._breaches(sentence, words, now, new_fields):
                reasons += [reason] * (is_sure or self.has_set_sentences)
        reasons += [MIXED_ROWS] * (evidence.has_rows and mixes_rows(read))
        reasons += [OTHER_ROW] * self.naming.strays(choice := Choice.of(read, evidence))
        reasons += [NAMED_ROW] * self.naming.overlooks(choice, whole)
        reasons += [NEW_SENTENCE] * (is_new and coverage >= _SET and not reasons)
        grams = [gram for words in worded for gram in trigrams(words)]
        values = [piece.key for sentence in read for piece in sentence if piece.is_value]
        is_result = any(piece.rows for sentence in read for piece in sentence)
        is_result |= not self.conditions.needs_of.keys().isdisjoint(whole)
        is_looked_up = is_result and any(
            e.position == len(evidence.turns) for e in evidence.lookups
        )
        message = Message.of(evidence.turns)
        return Findings(
            list(dict.fromkeys(reasons))[:4],
            list(dict.fromkeys(piece.text for piece, is_value in strange if is_value)),
            coverage,
            sum(gram not in self.wording.trigrams for gram in grams) / max(1, len(grams)),
            new_fields,
            is_new and len(set(values)) < len(values),
            is_result or not self.conditions.needs_of.keys().isdisjoint(parts),
            not self.has_set_sentences or self.cues.call_for(whole, message, is_looked_up),
        )

    def unmet(self, reply: str, evidence: Evidence) -> list[str]:
        """Of a text that the team has written: only what the logs know of its very sentences."""
        read = sentences(reply, evidence, self.capitals)
        unmet = self.conditions.unmet(sayings(read, self.own)[0], now := situation(evidence, read))
        return list(dict.fromkeys(_unmet(name, now) for name, by_meaning in unmet if by_meaning))

    def _without_source(self, sentence: Sentence) -> Iterator[tuple[Piece, bool]]:
        """What is neither given nor the team's own, and whether it stands as a value."""
        details = self.own.details(sentence)
        for at, piece in enumerate(sentence):
            if piece.is_supported:
                continue
            if piece.is_value:
                yield from [] if self.own.is_constant(sentence, at) else [(piece, True)]
            elif at in details or not self.own.has(piece.key):
                yield piece, at in details

    def _breaches(
        self, sentence: Sentence, words: list[str], now: Situation, new_fields: bool
    ) -> Iterator[tuple[str, bool]]:
        """Each rule of the logs that a sentence breaks, and whether it holds for free text too.
        There, a new kind of lookup may have other names for the same fields."""
        whole, parts = sayings([sentence], self.own)
        for keys in (whole, parts) if whole.isdisjoint(self.conditions.well_known) else [whole]:
            for name, by_meaning in self.conditions.unmet(
                keys, now, () if keys is whole else whole
            ):
                is_sure = by_meaning and (name in now or name == LOOKUP or not new_fields)
                yield _unmet(name, now), is_sure
        for is_exact in self.wording.misplaced(sentence, words):
            yield MISPLACED, is_exact and not new_fields

    def to_bytes(self) -> bytes:
        heading = {"format": "pcvae-checks", "format_version": FORMAT_VERSION}
        content = heading | _adapter().dump_python(self)
        return json.dumps(content, separators=(",", ":"), sort_keys=True, default=sorted).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Checks":
        stored = json.loads(content)
        if stored["format_version"] > FORMAT_VERSION:
            raise NewerError("The run's checks were written by a newer pcvae. Upgrade pcvae.")
        return _adapter().validate_python(stored)


@cache
def _adapter() -> TypeAdapter[Checks]:
    return TypeAdapter(Checks)


def _quoted(reply: list[Sentence]) -> set[str]:
    return {name for each in reply for piece in each if piece.is_value for name in piece.sources}


def _unmet(name: str, now: Situation) -> str:
    if LOOKUP not in now:
        return NO_LOOKUP
    if any(state.value == "failed" for state in now[LOOKUP]):
        return FAILED_LOOKUP
    if name == LOOKUP:
        return NO_RESULT
    which = f'the field "{name}"' if name else "the text of the facts"
    if name in now:
        return f"The logs do not say this when {which} has such a value."
    return f"The logs say this only with {which}, which is missing or empty."
