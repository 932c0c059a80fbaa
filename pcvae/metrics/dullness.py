"""Dull replies, by the phrases of NEXUS (Shen et al. 2018, A.5), and the self-chat they end."""

from collections.abc import Callable, Sequence

from data_prep.tokenizer import tokenize
from pcvae.metrics.inputs import check_groups
from pcvae.metrics.ngrams import Tokens, ngrams, without_punctuation

_PHRASES = ("i know", "no problem", "lol", "don't know", "don't think", "what?", "of course", "wtf")
_DULL_ANYWHERE = [tuple(tokenize(phrase)) for phrase in _PHRASES]
_DULL_ALONE = (["no"], ["yes"], ["thanks"])

# A reply repeats a turn when they share more than this part of the larger one's distinct words.
_REPEAT_OVERLAP = 0.8


def is_dull(tokens: Tokens) -> bool:
    """Whether a reply, as `tokenize` splits it, holds a dull phrase or is a bare dull word."""
    return without_punctuation(tokens) in _DULL_ALONE or any(
        phrase in ngrams(tokens, len(phrase)) for phrase in _DULL_ANYWHERE
    )


def self_chat_lengths(
    respond: Callable[[list[list[str]]], Sequence[str]],
    contexts: Sequence[Sequence[str]],
    max_turns: int,
) -> list[int]:
    """For each context, the replies a model adds before a dull, wordless or repeated one.

    `respond` maps a batch of conversations, each a list of turns, to one reply each. It is called
    once per turn, with the conversations that are still going.
    """
    check_groups(contexts, "contexts")
    chats = [_SelfChat(context) for context in contexts]
    going = chats
    for _ in range(max_turns):
        if not going:
            break
        replies = respond([list(chat.turns) for chat in going])
        going = [chat for chat, reply in zip(going, replies, strict=True) if chat.accept(reply)]
    return [len(chat.turns) - len(context) for chat, context in zip(chats, contexts, strict=True)]


class _SelfChat:
    def __init__(self, context: Sequence[str]) -> None:
        self.turns = list(context)
        self._said = [set(without_punctuation(tokenize(turn))) for turn in context]

    def accept(self, reply: str) -> bool:
        """Add the reply, unless it ends the conversation."""
        tokens = tokenize(reply)
        words = set(without_punctuation(tokens))
        if not words or is_dull(tokens) or any(_repeats(words, turn) for turn in self._said):
            return False
        self.turns.append(reply)
        self._said.append(words)
        return True


def _repeats(words: set[str], earlier: set[str]) -> bool:
    return len(words & earlier) / max(len(words), len(earlier)) > _REPEAT_OVERLAP
