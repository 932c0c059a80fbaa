"""A wording that newer logs have given up, and the one that they use in its place."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from pcvae.macros.template import SENTENCE_GAP, Template, sentence_runs, squeezed

_STRAGGLERS = 0.1  # of the new wording's uses


class Rewording(NamedTuple):
    """Both are texts of macros, or some of their sentences."""

    old: str
    new: str

    @classmethod
    def between(
        cls, old: str, new: str, in_use: Container[str], known: Container[str]
    ) -> "Rewording":
        """Only the sentences that changed, where those can be told from the ones that are still
        `in_use` and were already `known`."""
        parts = _run_outside(old, in_use), _run_outside(new, known)
        return cls(*parts) if all(parts) else cls(old, new)

    def outdates(self, reply: str) -> bool:
        """A reply that fits both wordings is in the one with more fixed words."""
        if not says(reply, self.old):
            return False
        old, new = (len("".join(Template.of(text).fixed)) for text in self)
        return old > new or not says(reply, self.new)

    def leads(self, replies: Sequence[str]) -> bool:
        return sum(map(self._is_new, replies)) > 2 * sum(map(self.outdates, replies))

    def _is_new(self, reply: str) -> bool:
        return says(reply, self.new) and not self.outdates(reply)

    def is_settled(self, replies: Sequence[str]) -> bool:
        """Whether logs, the oldest first, gave up the old wording when they took up the new."""
        uses = [at for at, reply in enumerate(replies) if self._is_new(reply)]
        if not (uses and self.outdates(_blank(self.old))):
            return False
        later = replies[uses[len(uses) // 10] :]
        return sum(map(self.outdates, later)) <= _STRAGGLERS * len(uses)


def says(reply: str, wording: str) -> bool:
    """Whether some of a reply's sentences have the wording's fixed words."""
    template, said = Template.of(wording), squeezed(reply)
    return all(part in said for part in template.fixed) and any(
        template.may_match(squeezed(reply[start:end])) for start, end in sentence_runs(reply)
    )


def _blank(wording: str) -> str:
    template = Template.of(wording)
    return template.with_slots(["0"] * len(template.slots))


def sentence_keys(texts: Iterable[str]) -> set[str]:
    return {Template.of(each).key for text in texts for each in SENTENCE_GAP.split(text)}


def _run_outside(text: str, keys: Container[str]) -> str:
    """From the first to the last sentence that is not among `keys`."""
    parts = re.split(f"({SENTENCE_GAP.pattern})", text)
    found = [at for at in range(0, len(parts), 2) if Template.of(parts[at]).key not in keys]
    return "".join(parts[found[0] : found[-1] + 1]) if found else ""
