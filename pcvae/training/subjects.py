"""Whether new conversations are about the same thing as those in which the team used a wording.
A reply that was offered for another subject has been neither replaced nor refused."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from math import comb

from data_prep.context import Context
from data_prep.dataset import Split
from data_prep.feedback import Feedback, outcome
from pcvae.grounding.english import COMMON
from pcvae.grounding.evidence import customer_turns
from pcvae.macros.macro import Macro
from pcvae.macros.template import squeezed
from pcvae.plans.terms import masked
from pcvae.replies.preferences import wording_key

_MOST_REPLIES = 60_000  # the latest of each split
_MOST_CONTEXTS = 30
_CHANCE = 0.002


class Subjects:
    def __init__(self, earlier: Sequence[Split]) -> None:
        self._earlier = earlier

    def is_replaceable(self, old: Macro, new: Macro, contexts: Sequence[Context]) -> bool:
        """`contexts` are those of the new macro."""
        uses = (use for use, text in self._replies if old.template.may_match(squeezed(text)))
        return not self._differ(old.text, new.text, uses, contexts)

    def on_subject(self, feedback: Iterable[Feedback]) -> list[Feedback]:
        """Without the pieces whose first suggestion was meant for another subject."""
        groups: dict[tuple[str, ...], list[Feedback]] = defaultdict(list)
        for each in feedback:
            groups[tuple(map(wording_key, [*each.offered[:1], each.sent or ""]))].append(each)
        return [
            each for keys, own in groups.items() if not self._is_astray(keys, own) for each in own
        ]

    def _is_astray(self, keys: tuple[str, ...], pieces: Sequence[Feedback]) -> bool:
        if len(set(keys)) < 2:
            return False
        contexts, (_, offered, sent) = [each.context for each in pieces], pieces[0]
        return self._differ(offered[0], sent or "", self._uses.get(keys[0], ()), contexts)

    def _differ(
        self, old: str, new: str, uses: Iterable[tuple[Split, int]], contexts: Sequence[Context]
    ) -> bool:
        now = list(map(_asked, contexts[:_MOST_CONTEXTS]))
        before = [_asked(split.context(n)) for split, n in islice(uses, _MOST_CONTEXTS)]
        if before:
            return _has_own_word(before, now) or _has_own_word(now, before)
        return _names_another(old, new, now)

    @cached_property
    def _replies(self) -> list[tuple[tuple[Split, int], str]]:
        return [
            ((split, number), split.text(split.window(number).reply))
            for split in self._earlier[::-1]
            for number in range(len(split))[: -_MOST_REPLIES - 1 : -1]
        ]

    @cached_property
    def _uses(self) -> dict[str, list[tuple[Split, int]]]:
        uses = defaultdict(list)
        for use, text in self._replies:
            uses[wording_key(text)].append(use)
        return uses


def _asked(context: Context) -> set[str]:
    words = (word for turn in customer_turns(context) for word in masked(turn))
    return {word for word in words if word.isalpha() and word not in COMMON}


def _has_own_word(these: Sequence[set[str]], those: Sequence[set[str]]) -> bool:
    """Whether half of these have a word that none of those has, by Fisher's exact test."""
    counts = Counter(word for words in these for word in words)
    most = max((counts[word] for word in counts.keys() - set().union(*those)), default=0)
    chance = comb(len(these), most) / comb(len(these) + len(those), most)
    return 2 * most >= len(these) and chance < _CHANCE


def _names_another(old: str, new: str, asked: Sequence[set[str]]) -> bool:
    """With no earlier data: the replies are alike, but one has the customers' word in the place
    of a word that they never use."""
    before, after = masked(old), masked(new)
    counts = Counter(word for words in asked for word in words)
    return outcome([old], new) == "edited" and any(
        change == "replace"
        and any(2 * counts[word] > len(asked) for word in after[c:d])
        and not any(counts[word] for word in before[a:b])
        for change, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes()
    )
