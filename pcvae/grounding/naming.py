"""Lists from which the customer names a row, and what the logs say when one is named or none is."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from pcvae.grounding.arrival import is_usual
from pcvae.grounding.evidence import Evidence
from pcvae.grounding.pieces import SAID, Sentence, quotes

_LEAST = 3


class Choice(NamedTuple):
    """What one reply does with its lists."""

    named: set[str]  # the fields that it takes from a row which the customer has singled out
    fitting: set[str]  # from a row that the customer's words fit, as they do every other
    unnamed: set[str]  # from any other row
    listed: set[str]  # all those of the latest lookup, if that is a list
    is_named: bool  # whether the last message names a row of it

    @classmethod
    def of(cls, reply: Sequence[Sentence], evidence: Evidence) -> Self:
        named, fitting, unnamed = set[str](), set[str](), set[str]()
        for piece, number, rows in quotes(reply):
            if len(rows) < (count := len(evidence.sound[number].rows)):
                meant = evidence.named_rows(number)
                fields = fitting if len(meant) == count else named if rows & meant else unnamed
                fields |= piece.sources - {SAID}
        if not (evidence.sound and (latest := evidence.sound[-1]).is_list):
            return cls(named, fitting, unnamed, set(), False)
        is_named = bool(latest.named_by(evidence.said[-1:]))
        return cls(named, fitting, unnamed, set(latest.states), is_named)


@dataclass(frozen=True)
class Naming:
    fields: frozenset[str] = frozenset()  # that replies take only from a named row
    for_no_row: frozenset[int] = frozenset()  # sentences such as "You do not have that one."

    def with_newer(
        self, replies: Sequence[tuple[Choice, set[int]]], new_fields: Collection[str]
    ) -> Self:
        """Each reply has its sentences."""
        hits = Counter(name for choice, _ in replies for name in choice.named)
        misses = Counter(name for choice, _ in replies for name in choice.fitting | choice.unnamed)
        fields = self.fields | {name for name in new_fields if is_usual(hits[name], misses[name])}
        uses = Counter(
            (sentence, choice.is_named or bool(choice.named))
            for choice, sentences in replies
            for sentence in (sentences if choice.listed & fields else ())
        )
        anywhere = Counter(sentence for _, sentences in replies for sentence in sentences)
        found = {
            key for key, count in anywhere.items() if uses[key, False] >= max(_LEAST, 0.9 * count)
        }
        return type(self)(
            fields, frozenset(k for k in self.for_no_row | found if not uses[k, True])
        )

    def strays(self, choice: Choice) -> bool:
        return bool(choice.unnamed & self.fields)

    def overlooks(self, choice: Choice, sentences: set[int]) -> bool:
        return choice.is_named and bool(choice.listed & self.fields and sentences & self.for_no_row)
