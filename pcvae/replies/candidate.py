"""What passes from one stage to the next, and what a caller gets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self


@dataclass(frozen=True)
class Candidate:
    text: str
    codes: tuple[int, ...] = ()  # one for each codebook; empty for a model without codes
    code_probabilities: tuple[float, ...] = ()  # the planner's, each given the codes before it
    agreement: float = 0.0  # mean n-gram F1 against the other candidates
    unsupported: list[str] = field(default_factory=list, hash=False)  # values with no source
    plan: str | None = None  # these three are None for a model that has none
    probability: float | None = None  # of the plan
    confidence: float | None = None
    weight: float = 1.0  # how much it counts among the candidates
    tokens: int = 0  # that the model wrote; as many as `max_reply_tokens` if it was cut
    log_probabilities: tuple[float, ...] = ()  # of each token, and of the end if it was reached
    reasons: list[str] = field(default_factory=list, hash=False)  # why it does not pass
    abstained: bool = False  # `text` is then the fallback, and `reasons` are those for silence
    macro: str | None = None  # its name, if the text is one
    is_barred: bool = False  # by the team's file, so that no setting shows it


class Suggestion(NamedTuple):
    reply: str
    plan: str | None
    probability: float  # its part of its plan's; with no plans, the share of candidates nearest it
    unsupported: list[str]
    confidence: float | None
    macro: str | None = None

    @classmethod
    def all_of(cls, selected: Iterable[Candidate]) -> list[Self]:
        return [
            cls(c.text, c.plan, c.probability or 0.0, c.unsupported, c.confidence, c.macro)
            for c in selected
            if not c.abstained
        ]


class Verdict(NamedTuple):
    passed: bool
    reasons: list[str]
    confidence: float | None
    unsupported: list[str]
