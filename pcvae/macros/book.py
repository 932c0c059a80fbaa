"""A run's learnt macros together with a team's file, ready to be looked up."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pcvae.macros.bans import Bans
from pcvae.macros.examples import Examples
from pcvae.macros.file import MacroFile
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.template import FROM_MESSAGE, Template, squeezed
from pcvae.plans.terms import BUCKETS, is_bad_news, reply_terms

_OPENING = 4  # characters, by which wordings are filed
_ALIKE = 0.6
_NEAREST = 12


class Wording(NamedTuple):
    """A text that a model may write, and the macro that is shown for it."""

    template: Template
    macro: Macro
    is_listed: bool  # in the file

    @property
    def is_replaced(self) -> bool:
        return self.template.key != self.macro.template.key


class Book:
    def __init__(self, learnt: Learnt, file: MacroFile, earlier: "Book | None" = None) -> None:
        self.learnt, self.file, self.bans = learnt, file, Bans(file.banned)
        self.macros = file.with_learnt(learnt)
        self.listed = {each.name for each in file.macros}
        self.originals = {each.template.key: each for each in learnt.macros}
        self._wordings: dict[str, list[Wording]] = defaultdict(list)  # by key
        for each in file.macros:
            for text in each.replaces:
                self._wordings[Template.of(text).key].append(Wording(Template.of(text), each, True))
        self.replaced = [wording for each in self._wordings.values() for wording in each]
        for each in file.macros:
            self._wordings[each.template.key].append(Wording(each.template, each, True))
        for key, each in self.originals.items():
            self._wordings.setdefault(key, [Wording(each.template, each, False)])
        shown = ((each.name, self._wordings[key][0]) for key, each in self.originals.items())
        self.by_name = {name: own.macro for name, own in shown if own.is_listed or not file.only}
        self.by_name |= {each.name: each for each in file.macros}
        self._filed: dict[str, list[list[Wording]]] = defaultdict(list)
        for wordings in self._wordings.values():
            template = wordings[0].template
            if any(template.fixed) or any(slot.field != FROM_MESSAGE for slot in template.slots):
                self._filed[template.fixed[0][:_OPENING]].append(wordings)
        # The file has the last word on a wording that it lists.
        texts = [text for each in file.macros for text in (each.text, *each.replaces)]
        self.outdated = [
            Wording(Template.of(each.old), Macro("", each.new, {}), False)
            for each in learnt.rewordings
            if not any(map(each.outdates, texts))
        ]
        self.by_facts = [each for each in file.macros if each.answers_facts]
        self.examples: Examples | None = None
        if asked := [each for each in file.macros if each.examples]:
            before = earlier.examples if earlier else None
            self.examples = Examples(asked, learnt.messages, file.encoder, before)

    def fitting(self, text: str) -> list[list[Wording]]:
        """Those whose fixed words the text has, the fullest first. One text may have several
        macros, for different facts."""
        said = squeezed(text)
        openings = {said[:size] for size in range(_OPENING + 1)}
        filed = (each for opening in sorted(openings) for each in self._filed.get(opening, ()))
        found = [each for each in filed if each[0].template.may_match(said)]
        return sorted(found, key=lambda each: -sum(map(len, each[0].template.fixed)))

    def nearest(self, text: str) -> Iterator[tuple[Macro, float]]:
        """The learnt macros that say much the same, each with its likeness."""
        if not self.learnt.macros:
            return
        (matrix, idf), terms = self._index, reply_terms(text)
        likeness = idf[terms] @ matrix[terms] / np.linalg.norm(idf[terms]).clip(1e-9)
        for number in np.argsort(-likeness, kind="stable")[:_NEAREST]:
            macro = self.learnt.macros[number]
            if likeness[number] >= _ALIKE and is_bad_news(macro.text) == is_bad_news(text):
                yield macro, float(likeness[number])

    @cached_property
    def _index(self) -> tuple[sparse.csr_array, np.ndarray]:
        """The tf-idf of each macro as a column, and the idf."""
        templates = [each.template for each in self.learnt.macros]
        rows = [reply_terms(each.with_slots(["0"] * len(each.slots))) for each in templates]
        terms = np.concatenate(rows).astype(int)
        idf = 1 + np.log((1 + len(rows)) / (1 + np.bincount(terms, minlength=BUCKETS)))
        weights = np.concatenate([idf[row] / np.linalg.norm(idf[row]) for row in rows])
        starts = np.cumsum([0, *map(len, rows)])
        return sparse.csc_array((weights, terms, starts), (BUCKETS, len(rows))).tocsr(), idf
