"""A plan is named by the phrase that best tells its replies from the others."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from pcvae.grounding.english import FILLERS
from pcvae.plans.terms import masked
from pcvae.text.tokens import SENTENCE_ENDS, is_word

_LENGTH_WEIGHTS = {1: 0.3, 2: 0.55, 3: 0.85, 4: 1.15, 5: 1.3}  # a longer phrase says more
_RARELY = 0.01
_MOST_NAMES = 400


def name_plans(
    groups: Sequence[Sequence[str]], may_name: Callable[[str], bool] = bool
) -> list[list[str]]:
    """For each group of replies, names that no other has, such as "have-a-great-day". The best
    comes first, and the rest are for replies that lack its words."""
    counts = [Counter(phrase for text in group for phrase in _phrases(text)) for group in groups]
    everywhere: Counter[tuple[str, ...]] = Counter()
    for own in counts:
        everywhere.update(own)
    ends = Counter(before for group in groups for text in group for before in _last_words(text))

    def merit(phrase: tuple[str, ...], count: int, size: int) -> float:
        precision, recall = count / (everywhere[phrase] + 1), count / size
        dangles = ends[phrase[-1]] < _RARELY * everywhere[phrase[-1:]]  # as "the" or "of" would
        return _LENGTH_WEIGHTS[len(phrase)] * precision * recall**0.7 * (0.5 if dangles else 1)

    offers = sorted(
        (-merit(phrase, count, len(group)), plan, phrase)
        for plan, (group, own) in enumerate(zip(groups, counts, strict=True))
        for phrase, count in own.items()
        if all(map(may_name, phrase))
    )
    names: list[list[str]] = [[] for _ in groups]
    taken: set[str] = set()
    for most in 1, _MOST_NAMES:
        for _, plan, phrase in offers:
            is_apt = most == 1 or (counts[plan][phrase] > 1 and _is_telling(phrase[-1]))
            if len(names[plan]) < most and is_apt and (name := _written(phrase)) not in taken:
                names[plan].append(name)
                taken.add(name)
    return [own or [f"plan-{plan}"] for plan, own in enumerate(names)]


def names_in(text: str) -> dict[str, int]:
    """Each name that a text has, with its number of telling words."""
    return {_written(phrase): sum(map(_is_telling, phrase)) for phrase in _phrases(text)}


def telling_words(text: str) -> list[str]:
    words = (word for word in masked(text) if word.isalpha() and _is_telling(word))
    return list(dict.fromkeys(words))


def _is_telling(word: str) -> bool:
    return word.split("'")[0] not in FILLERS


def _phrases(text: str) -> set[tuple[str, ...]]:
    """Runs of words, with no value or punctuation inside."""
    words = masked(text)
    runs = (tuple(words[at : at + n]) for n in _LENGTH_WEIGHTS for at in range(len(words) - n + 1))
    return {run for run in runs if all(map(is_word, run)) and run[0] != "'s"}


def _last_words(text: str) -> list[str]:
    """Those that close a sentence."""
    return [word for word, after in pairwise([*masked(text), "."]) if after in SENTENCE_ENDS]


def _written(phrase: tuple[str, ...]) -> str:
    return "-".join(phrase).replace("-'", "").replace("'", "")
