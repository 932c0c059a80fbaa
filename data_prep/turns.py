"""From a reader's messages to turns, and which of those are replies to learn."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from data_prep.dialogue import HEADING, Message
from data_prep.options import PrepareOptions
from data_prep.personal import redact, shown
from data_prep.tally import Tally
from data_prep.tokenizer import cased_tokens

# The first kind is a role beside any speaker; the second only beside other roles.
_SURE_ROLES = frozenset(["assistant", "gpt", "chatgpt"])
ASSISTANT_ROLES = _SURE_ROLES | {"model", "bot", "ai", "bing", "bard"}
USER_ROLES = frozenset(["user", "human", "prompter"])
_TOOL_ROLES = ("tool", "function", "tool_call", "function_call", "tool_response", "observation")
NOT_TURNS = {
    **dict.fromkeys(["system", "developer"], "system_prompt"),
    **dict.fromkeys([*_TOOL_ROLES, "ipython"], "tool_message"),
    HEADING: "heading",
}


@dataclass(frozen=True)
class Rules:
    """What a corpus says about its own messages."""

    # True where each message is a turn as it stands, so that an empty one leaves a gap.
    ready_turns: bool = False
    assistant: str | None = None
    max_reply_words: int | None = None
    # Turns that match this, or hold personal details, are dropped.
    screen: re.Pattern[str] | None = None


class Turn(NamedTuple):
    message: Message
    tokens: list[str]  # in their own case
    messages: int  # how many were joined to make it


class Piece(NamedTuple):
    """Turns that were adjacent, to be stored as one dialogue."""

    turns: list[Turn]
    replies: list[int]


class TurnMaker:
    def __init__(self, options: PrepareOptions, rules: Rules, tally: Tally) -> None:
        self._options, self._rules, self._tally = options, rules, tally
        names = options.assistant or ([rules.assistant] if rules.assistant else [])
        self._named = frozenset(map(fold, names))
        limit = options.max_reply_words
        self._max_words = rules.max_reply_words if limit is None else limit

    def pieces(self, messages: list[Message]) -> list[Piece]:
        """The dialogue, cut wherever a turn is dropped, so that no strangers become neighbours."""
        tally = self._tally
        tally.read.update(dialogues=1, messages=len(messages))
        tally.speakers.update(message.speaker for message in messages if message.speaker)
        joined = self._joined([message for message in messages if self._is_speech(message)])
        side = self._replying_side([message for message, _ in joined])
        replies = [side is None or fold(message.speaker) in side for message, _ in joined]
        turns = [self._turn(message, count) for message, count in joined]

        pieces = [Piece([], [])]
        for position, (turn, is_reply) in enumerate(zip(turns, replies, strict=True)):
            if is_reply and position > 0 and self._is_learnt(turn, after=turns[position - 1]):
                pieces[-1].replies.append(len(pieces[-1].turns))
            if turn:
                pieces[-1].turns.append(turn)
            else:
                pieces.append(Piece([], []))

        for piece in pieces:
            if not piece.replies:
                tally.dropped["message_without_reply"] += sum(t.messages for t in piece.turns)
        kept = [piece for piece in pieces if piece.replies]
        if kept:
            tally.sides["all" if side is None else "assistant"] += 1
        else:
            tally.dropped["dialogue_without_reply"] += 1
        return kept

    def _is_speech(self, message: Message) -> bool:
        if self._rules.ready_turns:
            return True
        role = fold(message.speaker)
        if role in NOT_TURNS and role not in self._named:
            self._tally.dropped[NOT_TURNS[role]] += 1
            return False
        if role and not message.text.strip():  # with no speaker, it stays and leaves a gap
            self._tally.dropped["empty_message"] += 1
            return False
        return True

    def _joined(self, messages: list[Message]) -> list[tuple[Message, int]]:
        """Make one message of each speaker's run, with the number that it replaces."""
        if self._rules.ready_turns:
            return [(message, 1) for message in messages]
        joined = []
        for _, group in groupby(messages, key=lambda message: fold(message.speaker) or object()):
            run = list(group)
            text = " ".join(message.text.strip() for message in run)
            is_learnt = all(message.is_learnt for message in run)
            joined.append((run[0]._replace(text=text, is_learnt=is_learnt), len(run)))
        return joined

    def _replying_side(self, messages: list[Message]) -> frozenset[str] | None:
        """The speakers to learn; None for everybody."""
        if self._options.respond == "all":
            return None
        if self._named:
            return self._named
        roles = {fold(message.speaker) for message in messages}
        has_roles = roles & _SURE_ROLES or roles <= ASSISTANT_ROLES | USER_ROLES
        return ASSISTANT_ROLES if has_roles or self._options.respond == "assistant" else None

    def _turn(self, message: Message, count: int) -> Turn | None:
        details: Counter[str] = Counter()
        text = message.text.strip()
        redacted = redact(text, details, self._options.redact_pattern)
        if self._options.redacts:
            text = redacted
            message = message._replace(
                speaker=message.speaker and shown(message.speaker, self._options),
                references=tuple(shown(other, self._options) for other in message.references),
            )
        if not (tokens := cased_tokens(text)):
            reason = "empty_message"
        elif self._rules.screen and details:
            reason = "personal_details"
        elif self._rules.screen and self._rules.screen.search(text):
            reason = "offensive_word"
        else:
            if details:
                self._tally.personal.update(details)
            return Turn(message._replace(text=text), tokens, count)
        self._tally.dropped[reason] += count
        return None

    def _is_learnt(self, reply: Turn | None, after: Turn | None) -> bool:
        self._tally.read["examples"] += 1
        if reply is None or after is None:
            self._tally.dropped["beside_dropped_turn"] += 1
            return False
        if not reply.message.is_learnt:
            self._tally.dropped["zero_weight"] += 1
            return False
        if self._max_words and len(reply.message.text.split()) > self._max_words:
            self._tally.dropped["long_reply"] += 1
            return False
        return True


def fold(speaker: str | None) -> str:
    """The form in which speakers' names are compared."""
    return unicodedata.normalize("NFKC", speaker).strip().casefold() if speaker else ""
