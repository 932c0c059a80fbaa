"""Whether a model's named plans are obeyed, and whether they follow a corpus's dialogue acts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from data_prep.context import Context
from pcvae.evaluation.eval_set import EvalSet
from pcvae.replies.responder import Responder
from pcvae.settings.fields import Decoding

_PINNED = 5


def plan_obeyed(
    responder: Responder, contexts: Sequence[Context], decoding: Decoding, seed: int
) -> float:
    """Pin each context's likeliest plans in turn: the share of replies that the model's own
    reply encoder puts back in the pinned plan."""
    asked: dict[str, list[Context]] = defaultdict(list)
    for context in contexts:
        for plan in list(responder.plan_probabilities(context))[:_PINNED]:
            asked[plan].append(context)
    obeyed = []
    for plan, group in asked.items():
        replies = responder.best(group, seed, plan=plan, **decoding.model_dump())
        obeyed += [found == plan for found in responder.plans_of([r.text for r in replies])]
    return fmean(obeyed)


def plan_purity(responder: Responder, eval_set: EvalSet) -> float | None:
    """Over the true replies that have an act; None if none has."""
    split = eval_set.split
    turns = [split.window(number).reply for number in eval_set.numbers]
    acts = {turn: act for turn in turns if (act := split.act(turn)) is not None}
    if not acts:
        return None
    return purity(responder.plans_of(list(map(split.text, acts))), list(acts.values()))


def purity(clusters: Sequence[str], labels: Sequence[str]) -> float:
    """The share of items whose label is the commonest in their cluster."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for cluster, label in zip(clusters, labels, strict=True):
        counts[cluster][label] += 1
    return sum(max(count.values()) for count in counts.values()) / len(labels)
