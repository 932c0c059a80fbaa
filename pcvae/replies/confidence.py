"""The chance that a reply can be sent as it is."""

import base64
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from statistics import fmean
from typing import Self

import numpy as np

from data_prep.context import Context
from data_prep.feedback import Feedback
from pcvae.grounding.checks import Findings
from pcvae.grounding.english import COMMON, PARTICLES
from pcvae.plans.terms import hashed, masked, word_pairs
from pcvae.replies.candidate import Candidate
from pcvae.replies.preferences import send_ratios
from pcvae.text.tokens import is_word

_BITS = 2**20
_UNTELLING = COMMON | PARTICLES | {""}
_FAMILIAR = 0.5  # a turn with this share of known words is never held to be strange
_OPENING = 0.2
_UNLEARNT = 0.1  # the threshold of a stored run with no checks, which may be an open-ended chat
# From free text to set sentences: the logs' coverage, the threshold, and how much of an open-ended
# chat may go unanswered.
_COVERAGES, _THRESHOLDS, _SILENCES = (0.4, 0.6), (0.56, 0.65), (0.02, 0.5)
# In free text about facts, most false suggestions are a second or third that barely passes.
_ALTERNATIVES = 0.7


def chance(reply: Candidate, findings: Findings) -> float:
    """A logistic regression, fitted to model-labelled suggestions for STAR and SGD. The plan's
    probability tells most where a plan is one set sentence."""
    surprise = -sum(min(0, max(score, -12)) for score in reply.log_probabilities)
    plan = 1.0 if reply.probability is None else max(reply.probability, 1e-6)
    logit = (
        3.25
        - 0.84 * math.sqrt(surprise)
        + 0.8 * findings.coverage**2 * math.log(plan)
        - 1.4 * findings.new_phrases
        - 0.43 * findings.new_fields
        - 2.1 * findings.repeats
    )
    return 0.5 + math.tanh(logit / 2) / 2


@dataclass(frozen=True)
class Confidence:
    """What confidence needs of a run's own data."""

    seen_pairs: str  # a bit for each hashed word, and pair of words, that answered turns repeat
    usual: float = 1.0  # the familiarity below which `factor` falls
    threshold: float = _THRESHOLDS[-1]  # below which a reply is withheld
    ratios: dict[str, float] = field(default_factory=dict)  # see `send_ratios`
    alternatives: float = 0.0  # the threshold for every suggestion after the first

    @classmethod
    def learn(cls, turns: Iterable[str], held_out: Iterable[str]) -> Self:
        counts = Counter(t for words in map(masked, turns) for t in {*words, *word_pairs(words)})
        bits = np.zeros(_BITS, bool)
        bits[hashed((term for term, count in counts.items() if count > 1), _BITS)] = True
        known = cls(base64.b64encode(np.packbits(bits).tobytes()).decode())
        familiar = list(map(known.familiarity, held_out))
        return replace(known, usual=float(np.percentile(familiar, 2)))

    def with_newer(self, newer: Self) -> Self:
        bits = np.packbits(self._bits | newer._bits).tobytes()
        return replace(self, seen_pairs=base64.b64encode(bits).decode())

    def with_feedback(
        self, feedback: Iterable[Feedback], is_outdated: Callable[[str], bool]
    ) -> Self:
        ratios = self.ratios | send_ratios(feedback, is_outdated)
        return replace(self, ratios={key: ratio for key, ratio in ratios.items() if ratio != 1})

    def for_logs(self, coverage: float, has_facts: bool, surest: Sequence[float]) -> Self:
        """With no facts and few set sentences, many replies fit and none is likely. The threshold
        then follows `surest`: each validation context's highest confidence."""
        threshold = np.interp(coverage, _COVERAGES, _THRESHOLDS)
        is_free = coverage < _COVERAGES[-1]
        if is_free and not has_facts and any(surest):
            silence = np.interp(coverage, _COVERAGES, _SILENCES)
            threshold = min(threshold, np.quantile([each for each in surest if each], silence))
        alternatives = _ALTERNATIVES if is_free and has_facts else 0.0
        return replace(self, threshold=float(threshold), alternatives=alternatives)

    def factor(self, context: Context, has_set_sentences: bool) -> float:
        """Falls to 0 for a turn unlike any in training, where the model's own odds mean little."""
        *earlier, turn = context.turns
        if earlier and earlier[-1].endswith("?") and turn.istitle() and len(turn.split()) <= 3:
            return 1.0  # a name, in answer to a question
        # Typing errors make `usual` 0, but only its words can tell what a first message is about.
        usual = min(max(self.usual, _OPENING * (has_set_sentences and not earlier)), _FAMILIAR)
        return min(1, (self.familiarity(turn) + 0.1) / (usual + 0.1)) ** 3

    def familiarity(self, turn: str) -> float:
        """The share of its telling words that training had, or of all if none is telling."""
        words = masked(turn)
        pairs = [*word_pairs(words), ""]
        places = [at for at, word in enumerate(words) if is_word(word)]
        telling = [at for at in places if words[at].partition("'")[0] not in _UNTELLING]
        known = [
            self._bits[hashed(filter(None, [words[at], *pairs[at : at + 2]]), _BITS)].any()
            for at in telling or places
        ]
        return fmean(known) if known else 1.0

    @cached_property
    def _bits(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.seen_pairs), np.uint8))

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = {"threshold": _UNLEARNT} | json.loads(content)
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})
