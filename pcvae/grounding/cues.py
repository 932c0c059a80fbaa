"""The words of a message that call for a set sentence. A small model is sure of some reply to any
message, such as "You're welcome" to "My cat collapsed"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from pcvae.grounding import english
from pcvae.grounding.pieces import digest
from pcvae.grounding.tokens import tokens

Exchange = tuple[set[int], set[int]]  # the words of a message, and the sentences of its reply

_USES, _RECURRING = 8, 2  # of a sentence, and of a word before it
_LIFT = 2  # how much commoner a cue is before its sentence than before any
_MISSES = 0.03
_LONGEST = 2000  # characters
_UNTELLING = english.FILLERS | english.QUESTION_WORDS


def message_words(turns: Sequence[str]) -> set[int]:
    """With those of the question that it answers, if any."""
    asked = turns[-2] if len(turns) > 1 and turns[-2].endswith("?") else ""
    return {
        digest(side, token.needs[0] if token.is_word else token.kind)
        for side, text in enumerate([*turns[-1:], asked])
        for token in tokens(text[-_LONGEST:])
        if token.needs[0] not in _UNTELLING
    }


@dataclass(frozen=True)
class Cues:
    """Only for the sentences that nearly always follow one."""

    words: dict[int, frozenset[int]] = field(default_factory=dict)

    @classmethod
    def learn(cls, exchanges: Sequence[Exchange]) -> Self:
        overall = Counter(word for message, _ in exchanges for word in message)
        found = {}
        for sentence, messages in _by_sentence(exchanges).items():
            counts = Counter(word for message in messages for word in message)
            least = _LIFT * len(messages) / len(exchanges)
            cues = {w for w, n in counts.items() if n >= max(_RECURRING, least * overall[w])}
            # Each message is held out in turn, as a new one would be.
            misses = sum(all(counts[w] == _RECURRING for w in each & cues) for each in messages)
            if len(messages) >= _USES and misses <= _MISSES * len(messages):
                found[sentence] = frozenset(cues)
        return cls(found)

    def with_newer(self, exchanges: Sequence[Exchange], novel: set[int]) -> Self:
        """A known sentence gains the words of the messages that it would have missed."""
        found = self.words | {k: v for k, v in self.learn(exchanges).words.items() if k in novel}
        for sentence, messages in _by_sentence(exchanges).items():
            if cues := self.words.get(sentence):
                missed = Counter(w for each in messages if cues.isdisjoint(each) for w in each)
                found[sentence] = cues | {w for w, count in missed.items() if count >= _RECURRING}
        return type(self)(found)

    def call_for(self, sentences: Iterable[int], message: set[int]) -> bool:
        wanted = (self.words[each] for each in sentences if each in self.words)
        return not (message and any(map(message.isdisjoint, wanted)))


def _by_sentence(exchanges: Sequence[Exchange]) -> dict[int, list[set[int]]]:
    messages = defaultdict(list)
    for message, sentences in exchanges:
        for sentence in sentences if message else ():
            messages[sentence].append(message)
    return messages
