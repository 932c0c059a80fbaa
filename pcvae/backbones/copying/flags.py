"""A field that is yes, no or blank. A reply copies it, unseen, just before the clause that speaks
of it, so the model has that very field in hand when it chooses between "has" and "has no"."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Self

from data_prep.context import Field
from pcvae.grounding import english
from pcvae.text.tokens import SENTENCE_ENDS, folded, is_word

_STEM = 4  # letters
_AFFIXES = re.compile(r"^(?:un|non)-?(?=.{5})|-|(?<=...)s$")
_CLAUSE_ENDS = SENTENCE_ENDS | {",", ";", "and", "but"}
_OPENERS = english.COMMON | {"sadly"}


class Flag(str):
    state: str  # "true", "false" or "blank"
    stems: frozenset[str]

    @classmethod
    def of(cls, field: Field) -> Self | None:
        state = english.FLAGS.get(field.value.strip().lower()) if field.value else "blank"
        return cls._of(field.name, state) if field.name and state else None

    @classmethod
    @lru_cache(maxsize=2**12)
    def _of(cls, name: str, state: str) -> Self:
        flag = cls(f"<{name}: {state}>")
        flag.state, flag.stems = state, name_stems(name)
        return flag


@lru_cache(maxsize=2**16)
def stem(token: str) -> str:
    """What "pets" shares with "pet", and "furnished" with "unfurnished"."""
    return _AFFIXES.sub("", folded(token))[:_STEM]


@lru_cache(maxsize=2**12)
def name_stems(name: str) -> frozenset[str]:
    words = name.split()
    return frozenset(
        map(stem, [word for word in words if word not in english.COMMON] or words[-1:])
    )


def with_flags(reply: Sequence[str], flags: Iterable[Flag], question: Iterable[str]) -> list[str]:
    """A bare yes or no answers the one flag that the question speaks of."""
    stems, asked = list(map(stem, reply)), set(map(stem, question))
    places: dict[int, list[str]] = {}
    flags = list(flags)
    for flag in flags:
        if spoken := [at for at, each in enumerate(stems) if each in flag.stems]:
            places.setdefault(_clause_start(reply, spoken[0]), []).append(flag)
    answers = [at for at, token in enumerate(reply) if folded(token) in ("yes", "no", "not")]
    meant = [flag for flag in flags if not flag.stems.isdisjoint(asked)]
    if answers and len(meant) == 1 and not places:
        places[_clause_start(reply, answers[0])] = [*meant]
    return [each for at, token in enumerate(reply) for each in (*places.get(at, ()), token)]


def _clause_start(reply: Sequence[str], at: int) -> int:
    """With a "Yes," or a "No." before it."""
    while at and not _ends_clause(reply[at - 1]):
        at -= 1
    while at >= 2 and not is_word(reply[at - 1]) and folded(reply[at - 2]) in _OPENERS:
        if at > 2 and not _ends_clause(reply[at - 3]):
            break
        at -= 2
    return at


def _ends_clause(token: str) -> bool:
    return token in _CLAUSE_ENDS or token.isspace()
