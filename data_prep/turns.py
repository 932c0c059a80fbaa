"""From a reader's messages to turns and facts, and which of those are replies to learn."""

import json
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from data_prep.context import Facts, FactsValue, SystemText
from data_prep.dialogue import Broken, Dialogue, Message, checked
from data_prep.facts import read_facts, read_result
from data_prep.markup import as_written, cleaned
from data_prep.options import PrepareOptions
from data_prep.personal import Redactor, may_be_personal, shown
from data_prep.readers.fields import (
    ASSISTANT_ROLES,
    RESULT_ROLES,
    SURE_ROLES,
    SYSTEM_ROLES,
    USER_ROLES,
)
from data_prep.tally import REASONS, Tally
from data_prep.text import stream_safe
from data_prep.tokenizer import cased_tokens

NOT_TURNS = {
    **dict.fromkeys(SYSTEM_ROLES, "system_prompt"),
    **dict.fromkeys([*RESULT_ROLES, "tool_call", "function_call"], "tool_message"),
}


@dataclass(frozen=True)
class Rules:
    """What a corpus says about its own messages."""

    # True where each message is a turn as it stands, so that an empty one leaves a gap.
    ready_turns: bool = False
    assistant: str | None = None
    max_reply_words: int | None = None
    # Gives the reason to drop a turn, if it has one.
    screen: Callable[[str], str | None] | None = None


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
    dropped: list[str]  # the reason for each message that gave neither words nor facts
    as_facts: list[str]  # what each that gave only facts would be dropped as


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
    joined = Joined([], [], [], [])
    waiting: list[FactsValue] = []
    given: tuple[object, ...] = ()
    last = ""
    for message in messages:
        if message.left_out:
            joined.dropped.append(message.left_out)
            continue
        role = fold(message.speaker)
        is_role = role in NOT_TURNS and role not in speakers and not ready_turns
        found = []
        if with_facts and (is_role or message.facts or message.results):
            said = [message.text] if is_role and role in (*SYSTEM_ROLES, *RESULT_ROLES) else []
            # Each row of a table may repeat its conversation's facts.
            new = [value for value in message.facts if value not in given]
            given = message.facts or given
            values = [*map(read_facts, new), *map(read_result, [*message.results, *said])]
            if role in SYSTEM_ROLES and said and isinstance(text := values[-1], str):
                values[-1] = SystemText(text)
            found = [value for value in values if value is not None]
            waiting += found
        if is_role:
            (joined.as_facts if found else joined.dropped).append(NOT_TURNS[role])
        elif role and not ready_turns and not message.text.strip():
            joined.dropped.append("empty_message")  # with no speaker, it stays and leaves a gap
        else:
            if ready_turns or not role or role != last:
                joined.runs.append([])
            joined.runs[-1].append(message)
            if waiting:
                joined.facts.extend(Facts(len(joined.runs) - 1, value) for value in waiting)
            waiting, last = [], role
    joined.facts.extend(Facts(len(joined.runs), value) for value in waiting)
    return joined


def run_text(run: list[Message]) -> str:
    return stream_safe(" ".join([message.text.strip() for message in run]))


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
        messages, is_ready = dialogue.messages, self._rules.ready_turns
        if not is_ready:
            messages = as_written(list(map(cleaned, messages)))
        joined = join_turns(messages, self._named, is_ready, with_facts)
        given = map(read_facts, dialogue.facts if with_facts else ())
        facts = [*(Facts(0, value) for value in given if value is not None), *joined.facts]
        texts = list(map(run_text, joined.runs))
        if facts and len(checked(json.dumps(facts, ensure_ascii=False))) * texts.count("") > 2**26:
            raise Broken("its facts are too large to repeat after each of its empty messages")
        self._count_read(messages, joined)
        side = self._replying_side([run[0] for run in joined.runs])
        if facts or self._options.redacts or may_be_personal("\n".join(texts)):
            texts, facts = self._redacted(texts, facts)
        turns = [self._turn(*each, dialogue) for each in zip(joined.runs, texts, strict=True)]

        pieces, starts = [Piece([], [], [])], [0]
        for position, (turn, run) in enumerate(zip(turns, joined.runs, strict=True)):
            is_reply = position > 0 and (
                side is None or fold(run[0].speaker) in side or fold(run[0].side) in self._named
            )
            if is_reply and self._is_learnt(turn, after=turns[position - 1]):
                pieces[-1].replies.append(len(pieces[-1].turns))
            if turn:
                pieces[-1].turns.append(turn)
            else:
                pieces.append(Piece([], [], []))
                starts.append(position + 1)

        kept = []
        for piece, start in zip(pieces, starts, strict=True):
            if piece.replies or any(turn.message.offered for turn in piece.turns):
                known = (each for each in facts if each.position <= start + len(piece.turns))
                piece.facts.extend(Facts(max(0, at - start), value) for at, value in known)
                kept.append(piece)
            else:
                tally.dropped["message_without_reply"] += sum(t.messages for t in piece.turns)
        if kept:
            tally.sides["all" if side is None else "assistant"] += 1
            tally.turns["messages"] += len(joined.as_facts)
        else:
            tally.dropped["dialogue_without_reply"] += 1
            tally.dropped.update(joined.as_facts)
        return kept

    def _redacted(self, texts: list[str], facts: list[Facts]) -> tuple[list[str], list[Facts]]:
        """Personal details are counted in any case, and replaced if that was asked for."""
        redactor = Redactor(texts, [each.value for each in facts], self._options.redact_pattern)
        if self._options.redacts or not self._rules.screen:
            self._tally.personal.update(redactor.found)
        if not self._options.redacts:
            return texts, facts
        return redactor.turns(), [Facts(at, redactor.facts(value)) for at, value in facts]

    def _count_read(self, messages: list[Message], joined: Joined) -> None:
        tally = self._tally
        tally.read["dialogues"] += 1
        tally.read["messages"] += len(messages)
        tally.speakers.update([m.speaker for m in messages if m.speaker and not m.left_out])
        if not self._rules.ready_turns:
            tally.sides_named.update(message.side for message in messages if message.side)
            tally.bots.update(m.speaker for m in messages if m.side == "bot" and m.speaker)
            tally.dropped["reasoning"] += sum(message.reasoning for message in messages)
        for reason in joined.dropped:
            tally.dropped[reason] += 1
            tally.read["messages"] -= 1  # it may count as another unit
            tally.read[REASONS[reason].unit] += 1

    def _replying_side(self, messages: list[Message]) -> frozenset[str] | None:
        """The speakers to learn; None for everybody."""
        if self._options.respond == "all":
            return None
        if self._named:
            return self._named
        roles = {fold(m.speaker) for m in messages if m.speaker or m.text.strip()}
        has_roles = roles & SURE_ROLES or roles <= ASSISTANT_ROLES | USER_ROLES
        return ASSISTANT_ROLES if has_roles or self._options.respond == "assistant" else None

    def _turn(self, run: list[Message], text: str, dialogue: Dialogue) -> Turn | None:
        message, options, screen = run[0], self._options, self._rules.screen
        tokens = cased_tokens(text)
        if reason := (screen and screen(run_text(run))) if tokens else "empty_message":
            self._tally.dropped[reason] += len(run)
            return None
        if len(run) > 1:
            reasons = (each.context_only for each in run if each.context_only)
            offers = (each.offered for each in run if each.offered is not None)
            message = message._replace(context_only=next(reasons, None), offered=next(offers, None))
        if message.context_only == "unreviewed" and options.learn_unreviewed:
            message = message._replace(context_only=None)
        if dialogue.labels:
            message = message._replace(labels=dialogue.labels | (message.labels or {}))
        if options.redacts:
            personal = ("speaker", "references", "labels", "offered")
            message = message._replace(**{n: shown(getattr(message, n), options) for n in personal})
        return Turn(
            message if text == message.text else message._replace(text=text), tokens, len(run)
        )

    def _is_learnt(self, reply: Turn | None, after: Turn | None) -> bool:
        self._tally.read["examples"] += 1
        if reply is None or after is None:
            self._tally.dropped["beside_dropped_turn"] += 1
            return False
        if reply.message.context_only:
            self._tally.dropped[reply.message.context_only] += 1
            return False
        if self._max_words and len(reply.message.text.split()) > self._max_words:
            self._tally.dropped["long_reply"] += 1
            return False
        return True


@lru_cache(maxsize=1024)
def fold(speaker: str | None) -> str:
    """The form in which speakers' names are compared."""
    return unicodedata.normalize("NFKC", speaker).strip().casefold() if speaker else ""
