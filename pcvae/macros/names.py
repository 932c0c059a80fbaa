"""A macro is named by its most telling words, such as "provide-pin"."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import count

import regex

from pcvae.grounding.english import FILLERS, NEGATIONS
from pcvae.macros.macro import Macro
from pcvae.macros.template import Template
from pcvae.text.tokens import folded, split

_WORDS, _OPENING = 4, 7
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’-]*")


def name_macros(macros: Sequence[Macro], earlier: Sequence[Macro] = ()) -> list[Macro]:
    """Those that are among the `earlier` keep their names."""
    kept = {each.template.key: each.name for each in earlier}
    uses = Counter(word for each in macros for word in set(_words(each.template)))
    taken, named = set(kept.values()), []
    for each in macros:
        taken.add(name := kept.get(each.template.key) or new_name(each.template, taken, uses))
        named.append(each._replace(name=name, share=round(each.share or 0, 6)))
    return named


def new_name(template: Template, taken: Container[str], uses: Counter[str] | None = None) -> str:
    words, uses = _words(template)[:_OPENING], uses or Counter()
    telling = sorted(words, key=lambda word: (word not in NEGATIONS, uses[word]))[:_WORDS]
    name = "-".join(word for word in words if word in telling).replace("'", "")[:60] or "macro"
    return next(each for n in count(1) if (each := f"{name}-{n}".removesuffix("-1")) not in taken)


def _words(template: Template) -> list[str]:
    """Its own telling words. With hardly any, all its words and its fields' names."""

    def read(text: str) -> list[str]:
        words = (folded(token) for token in split(text) if _WORD.fullmatch(token))
        return list(dict.fromkeys("not" if word.endswith("n't") else word for word in words))

    telling = [
        word for word in read(" ".join(template.literals)) if word.split("'")[0] not in FILLERS
    ]
    if len(telling) > 1:
        return telling
    everything = read(template.with_slots([f" {slot.field} " for slot in template.slots]))
    telling = [word for word in everything if word.split("'")[0] not in FILLERS]
    return telling if len(telling) > 1 else everything
