"""Gives each candidate its confidence, and the reasons why it may not be shown."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

from data_prep.context import Context
from pcvae.grounding.checks import Checks, plain_findings
from pcvae.grounding.evidence import Evidence
from pcvae.replies.candidate import Candidate
from pcvae.replies.confidence import Confidence, chance
from pcvae.replies.preferences import wording_key
from pcvae.runs.checkpoint import CHECKS, CONFIDENCE, Checkpoint
from pcvae.settings.fields import Decoding

CUT_OFF = "The reply is cut off at the limit of its length."
UNFAMILIAR = "The message is unlike those in the training logs."
UNSURE = "The model is not sure enough of the reply."
SELDOM_SENT = "Agents seldom send this reply when it is offered."
NO_CHECKS = "This run has not learnt the team's constants. Repeat its train command to add them."

_MOST_AGREEMENT = 4.0
_UNCUED = 0.4  # of the confidence is left, where nothing in the message calls for the reply


@dataclass(frozen=True)
class Verifier:
    """The papers' presets have neither part. A default run of an earlier release has no checks."""

    checks: Checks | None = None
    confidence: Confidence | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls.read(checkpoint.files, checkpoint.read)

    @classmethod
    def read(cls, files: Container[str], read: Callable[[str], bytes]) -> Self:
        return cls(
            Checks.from_bytes(read(CHECKS)) if CHECKS in files else None,
            Confidence.from_bytes(read(CONFIDENCE)) if CONFIDENCE in files else None,
        )

    def files(self) -> dict[str, bytes]:
        parts = {CHECKS: self.checks, CONFIDENCE: self.confidence}
        return {name: part.to_bytes() for name, part in parts.items() if part is not None}


class Judge:
    """A verifier at work on one context."""

    def __init__(self, verifier: Verifier, context: Context, decoding: Decoding) -> None:
        self.checks, self.confidence = verifier.checks, verifier.confidence
        self.context, self.decoding = context, decoding
        self.evidence = self.checks.evidence(context) if self.checks else Evidence(context)
        find = self.checks.findings if self.checks else plain_findings
        self._findings = cache(partial(find, evidence=self.evidence))

    @property
    def familiarity(self) -> float:
        return self.confidence.familiarity(self.context.turns[-1]) if self.confidence else 1.0

    def checked(self, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
        """In their order, each only when it is asked for."""
        verdict = cache(lambda text: self._verdict([c for c in candidates if c.text == text]))
        for each in candidates:
            reasons, confidence = verdict(each.text)
            unsupported = self._findings(each.text).unsupported
            yield replace(each, reasons=reasons, confidence=confidence, unsupported=unsupported)

    def as_agents_choose(self, offered: Iterable[Candidate]) -> Iterable[Candidate]:
        """In the order, and with the confidence, that feedback has taught."""
        if not (ratios := self.confidence.ratios if self.confidence else {}):
            return offered
        pairs = [(each, ratios.get(wording_key(each.text), 1.0)) for each in offered]
        # A macro that the message asks for has no agreement, and stands first.
        pairs.sort(key=lambda pair: -pair[1] * (pair[0].agreement or _MOST_AGREEMENT))
        return [self._preferred(*pair) for pair in pairs]

    def _preferred(self, reply: Candidate, ratio: float) -> Candidate:
        if ratio == 1 or not (before := reply.confidence):
            return reply
        after, reasons = before * ratio if ratio < 1 else 1 - (1 - before) / ratio, reply.reasons
        if after < self._least and ratio < 1 and not reasons:
            reasons = [SELDOM_SENT]
        elif before < self._least <= after and reasons == [UNSURE]:
            reasons = []
        elif reasons:
            after = min(before, after)
        return replace(reply, confidence=after, reasons=reasons)

    def reasons(self, text: str) -> list[str]:
        return self._findings(text).reasons

    def unmet(self, text: str) -> list[str]:
        return self.checks.unmet(text, self.evidence) if self.checks else []

    @cached_property
    def _least(self) -> float:
        own = self.confidence.threshold if self.confidence else 0.0
        return own if self.decoding.min_confidence is None else self.decoding.min_confidence

    @cached_property
    def _factor(self) -> float:
        is_set = self.checks is not None and self.checks.has_set_sentences
        return self.confidence.factor(self.context, is_set) if self.confidence else 1.0

    def _verdict(self, ways: Sequence[Candidate]) -> tuple[list[str], float | None]:
        """From each way in which the model wrote one text."""
        found = self._findings(text := ways[0].text)
        reasons = list(found.reasons)
        if not text or all(len(way.log_probabilities) == way.tokens for way in ways):
            reasons.append(CUT_OFF)
        if self.confidence is None:
            return reasons, None
        if self.checks is None and found.unsupported:
            reasons.append(NO_CHECKS)
        if reasons:
            return reasons, 0.0
        # A lookup after the turn shows that it was understood, which vouches for a result alone.
        turns, _, facts = self.context
        is_vouched = found.is_result and facts and facts[-1].position == len(turns)
        sure, factor = max(chance(way, found) for way in ways), 1 if is_vouched else self._factor
        factor *= 1 if found.is_cued else _UNCUED
        if sure * factor < self._least:
            reasons.append(UNFAMILIAR if sure >= self._least or factor < 0.5 else UNSURE)
        return reasons, sure * factor
