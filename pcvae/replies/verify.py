"""Gives each candidate its confidence, and the reasons why it may not be shown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

from data_prep.context import Context
from pcvae.grounding.checks import Checks, Findings, plain_findings
from pcvae.grounding.evidence import Evidence
from pcvae.replies.candidate import Candidate
from pcvae.replies.confidence import Confidence, chance
from pcvae.runs.checkpoint import CHECKS, CONFIDENCE, Checkpoint
from pcvae.settings.fields import Decoding

CUT_OFF = "The reply is cut off at the limit of its length."
UNFAMILIAR = "The message is unlike those in the training logs."
UNSURE = "The model is not sure enough of the reply."
NO_CHECKS = "This run has not learnt the team's constants. Repeat its train command to add them."


@dataclass(frozen=True)
class Verifier:
    """The papers' presets have neither part. A default run of an earlier release has no checks."""

    checks: Checks | None = None
    confidence: Confidence | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        files, read = checkpoint.files, checkpoint.read
        return cls(
            Checks.from_bytes(read(CHECKS)) if CHECKS in files else None,
            Confidence.from_bytes(read(CONFIDENCE)) if CONFIDENCE in files else None,
        )

    def files(self) -> dict[str, bytes]:
        parts = {CHECKS: self.checks, CONFIDENCE: self.confidence}
        return {name: part.to_bytes() for name, part in parts.items() if part is not None}

    def checked(
        self, context: Context, candidates: Sequence[Candidate], decoding: Decoding
    ) -> Iterator[Candidate]:
        """In their order, each only when it is asked for."""
        if self.checks is None:
            findings = cache(partial(plain_findings, evidence=Evidence(context)))
        else:
            findings = cache(partial(self.checks.findings, evidence=self.checks.evidence(context)))
        ways = defaultdict(list)
        for each in candidates:
            ways[each.text].append(each)
        factor = 1.0 if self.confidence is None else self.confidence.factor(context)

        @cache
        def verdict(text: str) -> tuple[list[str], float | None]:
            found: Findings = findings(text)
            reasons = list(found.reasons)
            if not text or all(len(way.log_probabilities) == way.tokens for way in ways[text]):
                reasons.append(CUT_OFF)
            if self.confidence is None:
                return reasons, None
            if self.checks is None and found.unsupported:
                reasons.append(NO_CHECKS)
            if reasons:
                return reasons, 0.0
            sure = max(chance(way, found) for way in ways[text])
            least = decoding.min_confidence
            least = self.confidence.threshold if least is None else least
            if sure * factor < least:
                reasons.append(UNFAMILIAR if sure >= least or factor < 0.5 else UNSURE)
            return reasons, sure * factor

        for each in candidates:
            reasons, confidence = verdict(each.text)
            unsupported = findings(each.text).unsupported
            yield replace(each, reasons=reasons, confidence=confidence, unsupported=unsupported)
