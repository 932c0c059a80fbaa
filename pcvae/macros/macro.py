"""A macro, and all that a run has learnt of them."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from data_prep.context import field_words
from pcvae.errors import NewerError
from pcvae.grounding.english import FLAGS
from pcvae.grounding.forms import forms
from pcvae.macros.rewording import Rewording
from pcvae.macros.template import Row, Template

FORMAT_VERSION = 1
_AMOUNT = re.compile(r"[$€£¥]\d+(?:[.,]\d+)*|\d+(?:[.,]\d+)* ?(?:[$€£¥%]|[a-z]+)")
_PAIRS = ("rewordings", "faded")


class Macro(NamedTuple):
    name: str
    text: str
    when: dict[str, Any]  # each field's value, a list of values, or None if it must be blank
    share: float | None = None  # of the training replies; None if it was not learnt
    examples: Sequence[str] = ()  # messages that it answers
    replaces: Sequence[str] = ()  # the texts that it stands for

    @property
    def template(self) -> Template:
        return Template.of(self.text)

    @property
    def answers_facts(self) -> bool:
        """Whether its `when` alone calls for it. A blank field says nothing of the subject."""
        is_new = self.share is None and not (self.examples or self.replaces)
        return is_new and any(wanted is not None for wanted in self.when.values())

    def holds(self, row: Row) -> bool:
        def allows(name: str, wanted: Any) -> bool:
            given = set(map(plain_value, row.get(field_words(name), [None])))
            return not given.isdisjoint(map(plain_value, listed(wanted)))

        return all(allows(*pair) for pair in self.when.items())

    def summary(self) -> dict[str, Any]:
        return {"name": self.name, "text": self.text, "when": self.when, "share": self.share or 0.0}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def plain_value(value: Any) -> str | None:
    """So that yes is true, and 5.0 is 5."""
    if value is None:
        return None
    text = " ".join(str(value).casefold().split())
    return FLAGS.get(text) or forms(text)[1].get("1000", text)


@dataclass(frozen=True)
class Learnt:
    macros: list[Macro] = field(default_factory=list)  # the commonest first
    fields: dict[str, str] = field(default_factory=dict)  # how the logs spell each
    messages: list[str] = field(default_factory=list)  # usual ones, without their values
    rewordings: list[Rewording] = field(default_factory=list)  # the oldest first
    faded: list[Rewording] = field(default_factory=list)  # whose old wording is only rarer now

    def is_faded(self, reply: str) -> bool:
        return any(each.outdates(reply) for each in (*self.rewordings, *self.faded))

    def is_outdated(self, reply: str) -> bool:
        return any(each.outdates(reply) for each in self.rewordings)

    def left_behind(self, rewording: Rewording) -> list[Macro]:
        """The macros in use that still give an amount which it has changed."""
        old, new = (set(_AMOUNT.findall(text)) for text in rewording)
        return [m for m in self.macros if m.share and (old - new) & set(_AMOUNT.findall(m.text))]

    def shareable(self, may_keep: Callable[[str], bool]) -> Self:
        kept = (" ".join(filter(may_keep, message.split())) for message in self.messages)
        return replace(self, messages=list(filter(None, dict.fromkeys(kept))))

    def to_bytes(self) -> bytes:
        heading = {"format": "pcvae-macros", "format_version": FORMAT_VERSION}
        macros = [each.summary() for each in self.macros]
        content = {"macros": macros, "fields": self.fields, "messages": self.messages}
        content |= {name: pairs for name in _PAIRS if (pairs := getattr(self, name))}
        return json.dumps(heading | content, indent=1).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = json.loads(content)
        if stored["format_version"] > FORMAT_VERSION:
            raise NewerError("The run's macros were written by a newer pcvae. Upgrade pcvae.")
        macros = [Macro(**each) for each in stored["macros"]]
        pairs = ([Rewording(*pair) for pair in stored.get(name, ())] for name in _PAIRS)
        return cls(macros, stored["fields"], stored["messages"], *pairs)
