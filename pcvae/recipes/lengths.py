"""How long the logs' replies are, so that none that the team repeats is cut."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_prep.dataset import PreparedData, Split
from pcvae.cache import cached_json
from pcvae.text.tokens import split_lines

MOST_TOKENS = 1000
_LEAST_TOKENS, _LEAST_NGRAM = 60, 6
_SAMPLE, _SCANNED = 2000, 200_000  # replies
_SHORT = 40  # characters, in which no reply is cut or repeats a long phrase
_VALUE = re.compile(r"\b[\dA-Z]\S*|\s+")


class Lengths(NamedTuple):
    usual: int  # tokens that hold nearly every reply
    recurring: int  # tokens that also hold every reply that recurs, with longer values
    ngram: int  # the shortest phrase that no recurring reply has twice


def reply_lengths(data: PreparedData) -> Lengths:
    return Lengths(*cached_json("lengths", data.key, lambda: _measured(data.split("train"))))


def _measured(train: Split) -> Lengths:
    def replies(most: int) -> list[str]:
        sample = np.linspace(0, len(train) - 1, min(len(train), most)).astype(int)
        return [train.text(train.window(example).reply) for example in sample.tolist()]

    lengths = [len(split_lines(text)) for text in replies(_SAMPLE)]
    usual = int(np.clip(1.5 * np.percentile(lengths, 99), _LEAST_TOKENS, 300))
    uses: Counter[int] = Counter()
    recurring: dict[int, tuple[str, ...]] = {}
    for text in (text for text in replies(_SCANNED) if len(text) > _SHORT):
        uses[key := hash(_VALUE.sub("", text))] += 1
        if uses[key] == 2 and len(tokens := split_lines(text)) <= MOST_TOKENS:
            recurring[key] = tokens
    longest = max((len(tokens) * 5 // 4 + 8 for tokens in recurring.values()), default=0)
    ngram = _LEAST_NGRAM
    for tokens in recurring.values():
        while _repeats(tokens, ngram):
            ngram += 1
    return Lengths(usual, min(MOST_TOKENS, max(usual, longest)), ngram)


def _repeats(tokens: Sequence[str], n: int) -> bool:
    grams = [tuple(tokens[at : at + n]) for at in range(len(tokens) - n + 1)]
    return len(set(grams)) < len(grams)
