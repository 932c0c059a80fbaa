"""The words of a message that call for a set sentence. A small model is sure of some reply to any
message, such as "You're welcome" to "My cat collapsed"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from pcvae.grounding import english
from pcvae.grounding.pieces import digest
from pcvae.grounding.tokens import tokens

_USES, _RECURRING = 8, 2  # of a sentence, and of a word before it
_LIFT = 2  # how much commoner a cue is before its sentence than before any
# The share of messages that may lack a cue. Only their words can explain the answer to first
# messages, where a later sentence may just be the next step.
_MISSES, _FIRST_MISSES = 0.03, 0.3
_HABIT, _HABIT_SHARE = 3, 0.05  # of a sentence's messages, from which their words call for it
_LONGEST = 2000  # characters
_UNTELLING = english.FILLERS | english.QUESTION_WORDS


class Message(NamedTuple):
    words: set[int]  # with those of the turn that it answers
    is_first: bool

    @classmethod
    def of(cls, turns: Sequence[str]) -> Self:
        words = {
            digest(age, token.needs[0] if token.is_word else token.kind)
            for age, text in enumerate(turns[:-3:-1])
            for token in tokens(text[-_LONGEST:])
            if token.needs[0] not in _UNTELLING
        }
        return cls(words, len(turns) == 1)


Exchange = tuple[Message, set[int]]  # with the sentences of its reply


@dataclass(frozen=True)
class Cues:
    """Only for the sentences that mostly follow one."""

    words: dict[int, frozenset[int]] = field(default_factory=dict)

    @classmethod
    def learn(cls, exchanges: Sequence[Exchange]) -> Self:
        overall = Counter(word for message, _ in exchanges for word in message.words)
        found = {}
        for sentence, messages in _by_sentence(exchanges).items():
            counts = Counter(word for message in messages for word in message.words)
            least = _LIFT * len(messages) / len(exchanges)
            cues = {w for w, n in counts.items() if n >= max(_RECURRING, least * overall[w])}
            # Each message is held out in turn, as a new one would be.
            misses = sum(all(counts[w] == _RECURRING for w in m.words & cues) for m in messages)
            is_first = 2 * sum(message.is_first for message in messages) > len(messages)
            most = (_FIRST_MISSES if is_first else _MISSES) * len(messages)
            if len(messages) >= _USES and misses <= most:
                # "Where is my order?" has only words that are common before every sentence.
                habit = max(_HABIT, _HABIT_SHARE * len(messages))
                found[sentence] = _widened(frozenset(cues), messages, habit)
        return cls(_pooled(found))

    def with_newer(self, exchanges: Sequence[Exchange], novel: set[int]) -> Self:
        found = self.words | {k: v for k, v in self.learn(exchanges).words.items() if k in novel}
        for sentence, messages in _by_sentence(exchanges).items():
            if cues := self.words.get(sentence):
                found[sentence] = _widened(cues, messages, _RECURRING)
        return type(self)(found)

    def call_for(self, sentences: Iterable[int], message: Message, is_looked_up: bool) -> bool:
        """A lookup speaks for its result, unless a first message has another sentence's cue."""
        if is_looked_up and not (message.is_first and message.words & self._all):
            return True
        wanted = (self.words[each] for each in sentences if each in self.words)
        return not (message.words and any(map(message.words.isdisjoint, wanted)))

    @cached_property
    def _all(self) -> frozenset[int]:
        return frozenset().union(*self.words.values())


def _widened(cues: frozenset[int], messages: Sequence[Message], least: float) -> frozenset[int]:
    """With the words that recur in the messages which they miss."""
    missed = Counter(word for m in messages if cues.isdisjoint(m.words) for word in m.words)
    return cues | {word for word, count in missed.items() if count >= least}


def _pooled(cues: dict[int, frozenset[int]]) -> dict[int, frozenset[int]]:
    """Sentences with half of their cues in common word one answer, and share the rest."""
    having = defaultdict(list)
    for sentence, words in cues.items():
        for word in words:
            having[word].append(sentence)
    found = {}
    for sentence, words in cues.items():
        shared = Counter(other for word in words for other in having[word])
        alike = (k for k, n in shared.items() if 2 * n >= max(4, min(len(words), len(cues[k]))))
        found[sentence] = words.union(*(cues[other] for other in alike))
    return found


def _by_sentence(exchanges: Sequence[Exchange]) -> dict[int, list[Message]]:
    messages = defaultdict(list)
    for message, sentences in exchanges:
        for sentence in sentences if message.words else ():
            messages[sentence].append(message)
    return messages
