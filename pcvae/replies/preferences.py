"""How much more or less often than usual agents send each wording that they are offered."""

from collections import Counter
from collections.abc import Callable, Iterable

from scipy.special import gammaincinv

from data_prep.feedback import Feedback, is_same
from pcvae.grounding.pieces import digest
from pcvae.plans.terms import masked

_DOUBT = 0.1  # the chance, each way, that a wording like any other gets a ratio
_MOST = 4.0


def wording_key(text: str) -> str:
    return f"{digest(*masked(text)):08x}"


def send_ratios(
    feedback: Iterable[Feedback], is_outdated: Callable[[str], bool]
) -> dict[str, float]:
    """By wording: the times that it was sent, over the times that one in its places in the list
    would have been. Of the ratios that the counts allow, it is the nearest to 1."""
    offers: Counter[tuple[str, int]] = Counter()
    sent: Counter[tuple[str, int]] = Counter()
    for each in feedback:
        if any(map(is_outdated, each.offered[:1])):  # its place has been given to another
            continue
        for place, text in enumerate(each.offered):
            offers[key := wording_key(text), place] += 1
            sent[key, place] += is_same(text, each.sent)
    usual: Counter[int] = Counter()
    shown: Counter[int] = Counter()
    for (key, place), count in offers.items():
        usual[place] += sent[key, place]
        shown[place] += count
    totals: dict[str, list[float]] = {}
    for (key, place), count in sorted(offers.items()):
        own = totals.setdefault(key, [0, 0])
        own[0] += sent[key, place]
        own[1] += count * usual[place] / shown[place]
    return {key: _ratio(*own) for key, own in totals.items() if own[1]}


def _ratio(sent: float, expected: float) -> float:
    """From the exact interval of a Poisson rate."""
    least = gammaincinv(sent, _DOUBT) if sent else 0.0
    most = gammaincinv(sent + 1, 1 - _DOUBT)
    return round(float(min(_MOST, most / expected, max(1.0, least / expected))), 3)
