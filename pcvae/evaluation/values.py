"""Whether replies state the true reply's values, and no others that their context lacks."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from data_prep.dataset import Split
from pcvae.grounding.evidence import Evidence, mentions


class Expected(NamedTuple):
    values: list[str]  # those of the true reply
    unsupported: list[str]  # what the check flags in the true reply


class Found(NamedTuple):
    recalled: list[bool]  # for each expected value
    unsupported: list[str]


def expected_values(split: Split, example: int) -> Expected:
    """The corpus's `values` label, or else the true reply's values that its context supports."""
    evidence, reply = Evidence(split.context(example)), split.references(example)[0]
    label = split.labels(example).get("values")
    values = map(str, label) if isinstance(label, list) else evidence.supported(reply)
    return Expected(list(dict.fromkeys(values)), evidence.unsupported(reply))


def found_values(split: Split, example: int, reply: str, expected: Expected) -> Found:
    recalled = [mentions(reply, value) for value in expected.values]
    return Found(recalled, Evidence(split.context(example)).unsupported(reply))


def value_scores(found: Sequence[Found]) -> dict[str, float | None]:
    recalled = [hit for one in found for hit in one.recalled]
    return {
        "value_recall": fmean(recalled) if recalled else None,
        "unsupported_rate": unsupported_rate(found),
    }


def unsupported_rate(replies: Sequence[Found | Expected]) -> float:
    return fmean(bool(reply.unsupported) for reply in replies)
