"""One system's replies to an evaluation set, scored whole or in groups, or written out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from data_prep.tokenizer import tokenize
from pcvae.evaluation.eval_set import EvalSet, Scores
from pcvae.evaluation.values import unsupported_rate, value_scores
from pcvae.metrics.bleu import bleu_from_statistics, bleu_statistics
from pcvae.metrics.diversity import distinct
from pcvae.metrics.rouge import best_rouge, suggestion_scores
from pcvae.replies.candidate import Candidate, Suggestion


class Answers:
    """A place is an index into `texts`, and so into the evaluation set's `numbers`."""

    def __init__(
        self,
        eval_set: EvalSet,
        replies: Sequence[Candidate],
        suggestions: Sequence[Sequence[Candidate]] = (),
    ) -> None:
        self.eval_set, self.texts = eval_set, [reply.text for reply in replies]
        self._replies, self._suggestions = replies, suggestions
        self._suggested = [[one.text for one in group] for group in suggestions]
        self._found = eval_set.check_values(self.texts)

    def scores(self) -> Scores:
        scores = self.eval_set.score(self.texts) | self._values(range(len(self.texts)))
        if self._suggested:
            scores |= suggestion_scores(self._suggested, self.eval_set.references)
        return scores

    def answered(self) -> Scores:
        """The share of contexts that get a reply, and the scores of those replies."""
        places = [place for place, reply in enumerate(self._replies) if not reply.abstained]
        shown = self._main_scores(places) if places else {"replies": 0}
        return {"answered": len(places) / len(self.texts), "shown": shown}

    def by_confidence(self) -> Scores:
        """The two halves, and the curve: the most confident tenth, two tenths, and so on."""
        sure = {p: r.confidence for p, r in enumerate(self._replies) if r.confidence is not None}
        if len(sure) < 2:
            return {}
        order = sorted(sure, key=lambda place: -sure[place])
        half, sizes = len(order) // 2, {math.ceil(len(order) * n / 10) for n in range(1, 11)}
        halves = {"most confident half": order[:half], "the rest": order[half:]}
        curve = [
            {"coverage": size / len(order), "confidence": sure[order[size - 1]]}
            | self._main_scores(order[:size])
            for size in sorted(sizes)
        ]
        return {"by_confidence": self.by(halves), "confidence_curve": curve}

    def by(self, groups: Mapping[str, Sequence[int]]) -> dict[str, Scores]:
        return {name: self._main_scores(places) for name, places in groups.items()}

    def records(self) -> Iterator[dict[str, Any]]:
        """Each reply, with all that a reader needs to judge it."""
        eval_set = self.eval_set
        for place, number in enumerate(eval_set.numbers):
            context, found = eval_set.split.context(number), self._found[place]
            reply, values = self._replies[place], eval_set.expected[place].values
            suggested = self._suggestions[place] if self._suggestions else []
            yield {
                "example": number,
                "reply": self.texts[place],
                "abstained": reply.abstained,
                "reasons": reply.reasons if reply.abstained else [],
                "unsupported": found.unsupported,
                "plan": reply.plan,
                "macro": reply.macro,
                "confidence": reply.confidence,
                "suggestions": [one._asdict() for one in Suggestion.all_of(suggested)],
                "references": eval_set.references[place],
                "values": values,
                "missed": [v for v, hit in zip(values, found.recalled, strict=True) if not hit],
                "labels": eval_set.labels(number),
                "context": context.turns,
                "facts": [facts._asdict() for facts in context.facts],
            }

    def _main_scores(self, places: Sequence[int]) -> Scores:
        return {
            "replies": len(places),
            "bleu": bleu_from_statistics(self._bleu_statistics[list(places)].sum(0)),
            "distinct_2": distinct((self._tokens[place] for place in places), 2),
            **self._values(places),
            **({"rouge_at_3": self._rouge[list(places)].mean().item()} if self._suggested else {}),
        }

    def _values(self, places: Sequence[int]) -> Scores:
        true_rate = unsupported_rate([self.eval_set.expected[place] for place in places])
        found = [self._found[place] for place in places]
        return value_scores(found) | {"true_unsupported_rate": true_rate}

    @cached_property
    def _bleu_statistics(self) -> np.ndarray:
        return bleu_statistics(self.texts, self.eval_set.references)

    @cached_property
    def _rouge(self) -> np.ndarray:
        pairs = zip(self._suggested, self.eval_set.references, strict=True)
        return np.array([best_rouge([texts], [references]) for texts, references in pairs])

    @cached_property
    def _tokens(self) -> list[list[str]]:
        return [tokenize(text) for text in self.texts]
