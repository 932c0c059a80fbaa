"""A macro is named by its first telling words, such as "provide-date-birth"."""

from collections.abc import Container, Sequence
from itertools import chain, count

import regex

from pcvae.grounding.english import FILLERS, NEGATIONS
from pcvae.macros.macro import Macro
from pcvae.macros.template import Template
from pcvae.text.tokens import folded, split

_WORDS, _LONGEST = 4, 60
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’-]*")


def name_macros(macros: Sequence[Macro], earlier: Sequence[Macro] = ()) -> list[Macro]:
    """Those that are among the `earlier` keep their names."""
    kept = {each.template.key: each.name for each in earlier}
    taken, named = set(kept.values()), []
    for each in macros:
        taken.add(name := kept.get(each.template.key) or new_name(each.template, taken))
        named.append(each._replace(name=name, share=round(each.share or 0, 6)))
    return named


def new_name(template: Template, taken: Container[str]) -> str:
    """If that is taken, a later word is added, and then a number."""
    words = _telling(template)
    first = [*words[:_WORDS], *(word for word in words[_WORDS : 2 * _WORDS] if word in NEGATIONS)]
    name = "-".join(first)[:_LONGEST] or "macro"
    later = (word[:18] for word in reversed(words[_WORDS:]) if word not in first)
    longer = (f"{name}-{ending}" for ending in chain(later, map(str, count(2))))
    return next(each for each in chain([name], longer) if each not in taken)


def _telling(template: Template) -> list[str]:
    """With hardly any, also its fields' names, and then the words before them."""
    words: list[str] = []
    fields = [f" {slot.field} " for slot in template.slots]
    for text in " ".join(template.literals), template.with_slots(fields):
        read = (folded(token) for token in split(text) if _WORD.fullmatch(token))
        words = list(dict.fromkeys("not" if word.endswith("n't") else word for word in read))
        places = [at for at, word in enumerate(words) if word.split("'")[0] not in FILLERS]
        if len(places) > 1:
            words = [words[at] for at in places]
            break
    else:
        words = words[max(0, places[0] - 1) : places[0] + 1] if places and places[0] else words
    return [word.replace("'", "") for word in words]
