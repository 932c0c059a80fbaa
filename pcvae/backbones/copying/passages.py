"""The fixed stretches of long set answers. Each is one word of the vocabulary, so that an answer
which the logs have only a few times still comes back exactly."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import groupby

from data_prep.context import Context
from pcvae.text.tokens import SENTENCE_ENDS, join, split_lines

Tokens = tuple[str, ...]

_LONG_REPLY, _SHORTEST = 30, 4  # tokens
_LEAST_USES = 3  # conversations
_NEARLY_ALL = 0.9


def learn_passages(dialogues: Iterable[tuple[Context, list[int]]], own: set[str]) -> list[str]:
    """Runs of sentences that only long replies have, always with the same values and in the team's
    `own` tokens. The commonest come first."""
    long: list[set[Tokens]] = []
    in_long: Counter[Tokens] = Counter()
    anywhere: Counter[int] = Counter()
    for dialogue, numbers in dialogues:
        replies = {split_lines(dialogue.turns[number]) for number in numbers}
        long.append({each for each in replies if len(each) >= _LONG_REPLY})
        in_long.update({sentence for each in long[-1] for sentence in _sentences(each)})
        anywhere.update(map(_pattern, {s for each in replies for s in _sentences(each)}))
    fixed = {
        sentence
        for sentence, count in in_long.items()
        if count >= _LEAST_USES and own.issuperset(sentence)
        if len(sentence) < _SHORTEST or count >= _NEARLY_ALL * anywhere[_pattern(sentence)]
    }
    uses = Counter(run for each in long for run in {r for one in each for r in _runs(one, fixed)})
    return sorted((run for run in uses if uses[run] >= _LEAST_USES), key=lambda r: (-uses[r], r))


class Passages:
    def __init__(self, words: Iterable[str]) -> None:
        self._starting: dict[Tokens, list[tuple[Tokens, str]]] = {}
        for text in sorted((w for w in words if len(w.split()) > 1), key=len, reverse=True):
            tokens = split_lines(text)
            self._starting.setdefault(tokens[:2], []).append((tokens, text))

    def joined(self, tokens: Tokens) -> Sequence[str]:
        written, at = [], 0
        while self._starting and at < len(tokens):
            known = self._starting.get(tokens[at : at + 2], ())
            found = ((len(own), text) for own, text in known if tokens[at : at + len(own)] == own)
            size, token = next(found, (1, tokens[at]))
            written.append(token)
            at += size
        return written or tokens


def _runs(reply: Tokens, fixed: Container[Tokens]) -> Iterator[str]:
    """A short sentence, such as a list's number, only goes along with longer ones."""
    for is_fixed, group in groupby(_sentences(reply), fixed.__contains__):
        if is_fixed and max(map(len, run := list(group))) >= _SHORTEST:
            yield join(token for sentence in run for token in sentence).strip()


def _sentences(tokens: Tokens) -> Iterator[Tokens]:
    """A line break is one too."""
    start = 0
    for end, (token, after) in enumerate(zip(tokens, [*tokens[1:], "\n"], strict=False), 1):
        if token in SENTENCE_ENDS or token.isspace() or after.isspace():
            yield tokens[start:end]
            start = end


def _pattern(sentence: Tokens) -> int:
    return hash((sentence[0], *filter(str.isalpha, filter(str.islower, sentence[1:]))))
