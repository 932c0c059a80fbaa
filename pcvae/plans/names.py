"""A plan is named by the phrase that best tells its replies from the others."""

from collections import Counter
from collections.abc import Sequence

from pcvae.backbones.attention.tokens import is_word
from pcvae.plans.terms import masked

_LENGTH_WEIGHTS = {1: 0.35, 2: 0.7, 3: 1.0, 4: 1.25, 5: 1.35}  # a longer phrase says more


def name_plans(groups: Sequence[Sequence[str]]) -> list[str]:
    """A different name for each group of replies, such as "have-a-great-day"."""
    counts = [Counter(phrase for text in group for phrase in _phrases(text)) for group in groups]
    everywhere: Counter[tuple[str, ...]] = Counter()
    for own in counts:
        everywhere.update(own)
    offers = sorted(
        (-_LENGTH_WEIGHTS[len(phrase)] * count / (len(group) + everywhere[phrase]), plan, phrase)
        for plan, (group, own) in enumerate(zip(groups, counts, strict=True))
        for phrase, count in own.items()
    )
    names: dict[int, str] = {}
    for _, plan, phrase in offers:
        if plan not in names and (name := "-".join(phrase).replace("'", "")) not in names.values():
            names[plan] = name
    return [names.get(plan, f"plan-{plan}") for plan in range(len(groups))]


def _phrases(text: str) -> set[tuple[str, ...]]:
    """Runs of words, with no value or punctuation inside."""
    words = masked(text)
    runs = (tuple(words[at : at + n]) for n in _LENGTH_WEIGHTS for at in range(len(words) - n + 1))
    return {run for run in runs if all(map(is_word, run))}
