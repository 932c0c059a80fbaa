"""Two models on the same contexts: a verdict, the replies that changed, and the failed cases."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from data_prep.context import Context
from data_prep.dataset import PreparedData
from pcvae.evaluation.cases import Case
from pcvae.evaluation.paired import match, paired_test
from pcvae.inputs.order import fixed_sample
from pcvae.replies.responder import Responder

Record = dict[str, Any]


class _Pair(NamedTuple):
    conversation: tuple[str, int]  # its data, and its first turn there
    context: Context
    true: str
    replies: tuple[str | None, str | None]  # the old and the new; None is silence
    points: tuple[float, float]
    is_retired: bool


def compare(
    old: Responder,
    new: Responder,
    datasets: Sequence[PreparedData],
    split: str,
    limit: int,
    cases: Sequence[Case],
) -> Record:
    """It is worse if it is so on any one of the datasets, and better only if on all together."""
    groups = {str(data.location): [*_pairs(old, new, data, split, limit)] for data in datasets}
    # A true reply in a wording that the team has since given up judges neither.
    retired = [pair for group in groups.values() for pair in group if pair.is_retired]
    groups = {name: [p for p in group if not p.is_retired] for name, group in groups.items()}
    pairs = [pair for group in groups.values() for pair in group]
    whole, by_data = _summary(pairs), {name: _summary(own) for name, own in groups.items() if own}
    if any(each["verdict"] == "worse" for each in by_data.values()):
        whole["verdict"] = "worse"
    changed = sorted(
        (pair for pair in pairs if pair.replies[0] != pair.replies[1]),
        key=lambda pair: pair.points[1] - pair.points[0],
    )
    return whole | {
        "by_data": by_data,
        "changed": list(map(_side_by_side, changed)),
        "retired": list(map(_side_by_side, retired)),
        "cases": len(cases),
        "failed_cases": list(_failed(old, new, cases)),
    }


def _pairs(
    old: Responder, new: Responder, data: PreparedData, name: str, limit: int
) -> Iterator[_Pair]:
    split = data.split(name)
    true = {n: split.references(n)[0] for n in fixed_sample(len(split), limit)}
    numbers = list(true)
    contexts = list(map(split.context, numbers))
    shown = ([None if c.abstained else c.text for c in m.best(contexts, 0)] for m in (old, new))
    for number, context, replies in zip(numbers, contexts, zip(*shown, strict=True), strict=True):
        points = match(replies[0], true[number]), match(replies[1], true[number])
        conversation = data.fingerprint, split.window(number).first
        is_retired = new.book.learnt.is_outdated(true[number])
        yield _Pair(conversation, context, true[number], replies, points, is_retired)


def _summary(pairs: Sequence[_Pair]) -> Record:
    conversations = [pair.conversation for pair in pairs]
    scores = ([pair.points[side] for pair in pairs] for side in (0, 1))
    found = paired_test(next(scores), next(scores), conversations)
    summary: Record = {
        "verdict": found.verdict,
        "difference": found.points,
        "p_value": found.p_value,
    }
    summary |= {"contexts": len(pairs), "conversations": len(set(conversations))}
    for side, name in enumerate(("old", "new") if pairs else ()):
        summary[name] = {
            "score": fmean(pair.points[side] for pair in pairs),
            "exact": fmean(pair.points[side] == 100 for pair in pairs),
            "answered": fmean(pair.replies[side] is not None for pair in pairs),
        }
    return summary


def _failed(old: Responder, new: Responder, cases: Sequence[Case]) -> Iterator[Record]:
    contexts = [case.context for case in cases]
    offered = ([[s.reply for s in own] for own in m.suggest_batch(contexts)] for m in (old, new))
    for case, before, after in zip(cases, next(offered), next(offered), strict=True):
        if faults := case.faults(after):
            outcome = {"faults": faults, "failed_before": bool(case.faults(before))}
            yield {
                "id": case.id,
                **_described(case.context),
                "old": before,
                "new": after,
                **outcome,
            }


def _side_by_side(pair: _Pair) -> Record:
    old, new = pair.replies
    return _described(pair.context) | {"true": pair.true, "old": old, "new": new}


def _described(context: Context) -> Record:
    return {"context": context.turns, "facts": [each._asdict() for each in context.facts]}
