"""From a reader's messages to turns and facts, and which of those are replies to learn."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from data_prep.context import Facts, FactsValue
from data_prep.dialogue import HEADING, Dialogue, Message, checked
from data_prep.facts import read_facts, read_result
from data_prep.options import PrepareOptions
from data_prep.personal import redact, redact_facts, shown
from data_prep.readers.messages import RESULT_ROLES, SYSTEM_ROLES
from data_prep.tally import Tally
from data_prep.tokenizer import cased_tokens

# The first kind is a role beside any speaker; the second only beside other roles.
_SURE_ROLES = frozenset(["assistant", "gpt", "chatgpt"])
ASSISTANT_ROLES = _SURE_ROLES | {"model", "bot", "ai", "bing", "bard"}
USER_ROLES = frozenset(["user", "human", "prompter"])
NOT_TURNS = {
    **dict.fromkeys(SYSTEM_ROLES, "system_prompt"),
    **dict.fromkeys([*RESULT_ROLES, "tool_call", "function_call"], "tool_message"),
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
    facts: list[Facts]


class Joined(NamedTuple):
    runs: list[list[Message]]  # each makes one turn
    facts: list[Facts]
    dropped: Counter[str]  # messages that are no part of a turn, by reason
    as_facts: Counter[str]  # those of them that gave facts


def join_turns(
    messages: Iterable[Message],
    speakers: Collection[str] = (),
    ready_turns: bool = False,
    with_facts: bool = True,
) -> Joined:
    """The turn rules, in training and in use: a speaker's run is a turn, and tools give facts.

    `speakers` are people even if they are named like a role. Facts that arrive in the middle of a
    run hold from its start, since the rest of that turn may use them.
    """
    joined = Joined([], [], Counter(), Counter())
    waiting, last = [], ""
    for message in messages:
        role = fold(message.speaker)
        is_role = role in NOT_TURNS and role not in speakers and not ready_turns
        found = []
        if with_facts and (is_role or message.facts or message.results):
            said = [message.text] if is_role and role in (*SYSTEM_ROLES, *RESULT_ROLES) else []
            values = [*map(read_facts, message.facts), *map(read_result, [*message.results, *said])]
            found = [value for value in values if value is not None]
            waiting += found
        if is_role:
            joined.dropped[NOT_TURNS[role]] += 1
            joined.as_facts[NOT_TURNS[role]] += bool(found)
        elif role and not ready_turns and not message.text.strip():
            joined.dropped["empty_message"] += 1  # with no speaker, it stays and leaves a gap
        else:
            if ready_turns or not role or role != last:
                joined.runs.append([])
            joined.runs[-1].append(message)
            joined.facts.extend(Facts(len(joined.runs) - 1, value) for value in waiting)
            waiting, last = [], role
    joined.facts.extend(Facts(len(joined.runs), value) for value in waiting)
    return joined


def run_text(run: list[Message]) -> str:
    return " ".join(message.text.strip() for message in run)


class TurnMaker:
    def __init__(self, options: PrepareOptions, rules: Rules, tally: Tally) -> None:
        self._options, self._rules, self._tally = options, rules, tally
        names = options.assistant or ([rules.assistant] if rules.assistant else [])
        self._named = frozenset(map(fold, names))
        limit = options.max_reply_words
        self._max_words = rules.max_reply_words if limit is None else limit

    def pieces(self, dialogue: Dialogue) -> list[Piece]:
        """The dialogue, cut wherever a turn is dropped, so that no strangers become neighbours."""
        tally, with_facts = self._tally, not self._options.no_facts
        joined = join_turns(dialogue.messages, self._named, self._rules.ready_turns, with_facts)
        given = map(read_facts, dialogue.facts if with_facts else ())
        facts = [*(Facts(0, value) for value in given if value is not None), *joined.facts]
        if facts:
            checked(json.dumps(facts, ensure_ascii=False))
        tally.read.update(dialogues=1, messages=len(dialogue.messages))
        tally.speakers.update(message.speaker for message in dialogue.messages if message.speaker)
        side = self._replying_side([run[0] for run in joined.runs])
        turns = [self._turn(run, dialogue) for run in joined.runs]
        facts = [each._replace(value=self._redacted(each.value)) for each in facts]

        pieces, starts = [Piece([], [], [])], [0]
        for position, (turn, run) in enumerate(zip(turns, joined.runs, strict=True)):
            is_reply = position > 0 and (side is None or fold(run[0].speaker) in side)
            if is_reply and self._is_learnt(turn, after=turns[position - 1]):
                pieces[-1].replies.append(len(pieces[-1].turns))
            if turn:
                pieces[-1].turns.append(turn)
            else:
                pieces.append(Piece([], [], []))
                starts.append(position + 1)

        kept = []
        for piece, start in zip(pieces, starts, strict=True):
            if piece.replies:
                known = (each for each in facts if each.position <= start + len(piece.turns))
                piece.facts.extend(Facts(max(0, at - start), value) for at, value in known)
                kept.append(piece)
            else:
                tally.dropped["message_without_reply"] += sum(t.messages for t in piece.turns)
        if kept:
            tally.sides["all" if side is None else "assistant"] += 1
            tally.turns["messages"] += joined.as_facts.total()
            joined.dropped.subtract(joined.as_facts)
        else:
            tally.dropped["dialogue_without_reply"] += 1
        tally.dropped.update(joined.dropped)
        return kept

    def _redacted(self, value: FactsValue) -> FactsValue:
        redacted = redact_facts(value, self._tally.personal, self._options.redact_pattern)
        return redacted if self._options.redacts else value

    def _replying_side(self, messages: list[Message]) -> frozenset[str] | None:
        """The speakers to learn; None for everybody."""
        if self._options.respond == "all":
            return None
        if self._named:
            return self._named
        roles = {fold(message.speaker) for message in messages}
        has_roles = roles & _SURE_ROLES or roles <= ASSISTANT_ROLES | USER_ROLES
        return ASSISTANT_ROLES if has_roles or self._options.respond == "assistant" else None

    def _turn(self, run: list[Message], dialogue: Dialogue) -> Turn | None:
        message, count = run[0], len(run)
        details: Counter[str] = Counter()
        text = run_text(run)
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
            is_learnt = all(each.is_learnt for each in run)
            labels = {**(dialogue.labels or {}), **(message.labels or {})}
            if self._options.redacts:
                labels = redact_facts(labels, Counter(), self._options.redact_pattern)
            message = message._replace(text=text, is_learnt=is_learnt, labels=labels)
            return Turn(message, tokens, count)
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
