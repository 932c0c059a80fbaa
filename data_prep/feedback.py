"""What an agent was offered and what the agent sent, and the record of that in a file."""

from collections.abc import Sequence
from typing import NamedTuple

from data_prep.context import Context

FORMAT, FORMAT_VERSION = "pcvae-feedback", 1
OUTCOMES = ("sent", "edited", "ignored", "unanswered")

_EDITED = 0.5  # the share of words in common, from which a reply was made from a suggestion


class Feedback(NamedTuple):
    context: Context
    offered: Sequence[str]  # the best first
    sent: str | None


def is_same(suggestion: str, sent: str | None) -> bool:
    return sent is not None and suggestion.split() == sent.split()


def outcome(offered: Sequence[str], sent: str | None) -> str:
    """What became of the suggestions; `unanswered` if there were none."""
    if not offered:
        return "unanswered"
    if any(is_same(text, sent) for text in offered):
        return "sent"
    words = set((sent or "").casefold().split())
    others = (set(text.casefold().split()) for text in offered)
    is_near = any(2 * len(words & own) >= _EDITED * (len(words) + len(own)) for own in others)
    return "edited" if words and is_near else "ignored"
