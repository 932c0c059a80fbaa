"""One system's replies to an evaluation set, scored whole or in groups, or written out."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from data_prep.tokenizer import tokenize
from pcvae.evaluation.eval_set import EvalSet, Scores
from pcvae.evaluation.values import unsupported_rate, value_scores
from pcvae.metrics.bleu import bleu_from_statistics, bleu_statistics
from pcvae.metrics.diversity import distinct


class Answers:
    """A place is an index into `texts`, and so into the evaluation set's `numbers`."""

    def __init__(self, eval_set: EvalSet, texts: Sequence[str]) -> None:
        self.eval_set, self.texts = eval_set, texts
        self._found = eval_set.check_values(texts)

    def scores(self) -> Scores:
        return self.eval_set.score(self.texts) | self._values(range(len(self.texts)))

    def by(self, groups: Mapping[str, Sequence[int]]) -> dict[str, Scores]:
        return {name: self._main_scores(places) for name, places in groups.items()}

    def records(self) -> Iterator[dict[str, Any]]:
        """Each reply, with all that a reader needs to judge it."""
        eval_set = self.eval_set
        for place, number in enumerate(eval_set.numbers):
            context, found = eval_set.split.context(number), self._found[place]
            values = eval_set.expected[place].values
            yield {
                "example": number,
                "reply": self.texts[place],
                "unsupported": found.unsupported,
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
        }

    def _values(self, places: Sequence[int]) -> Scores:
        true_rate = unsupported_rate([self.eval_set.expected[place] for place in places])
        found = [self._found[place] for place in places]
        return value_scores(found) | {"true_unsupported_rate": true_rate}

    @cached_property
    def _bleu_statistics(self) -> np.ndarray:
        return bleu_statistics(self.texts, self.eval_set.references)

    @cached_property
    def _tokens(self) -> list[list[str]]:
        return [tokenize(text) for text in self.texts]
