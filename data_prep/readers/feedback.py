"""The server's feedback. Each record repeats its conversation so far, and adds one reply."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, count
from typing import Any

from data_prep.dialogue import Broken, Dialogue, Message, Place, checked
from data_prep.feedback import FORMAT_VERSION
from data_prep.readers.messages import offered_texts, parse_message

_MOST_OPEN = 10_000  # conversations that a later record may go on with
_TELLING = 3  # messages, from which two conversations do not begin alike by chance


def is_feedback(record: Any) -> bool:
    return isinstance(record, dict) and record.keys() >= {"messages", "offered", "sent"}


@dataclass
class _Conversation:
    place: Place
    first_facts: Any
    facts: Any
    messages: list[Message] = field(default_factory=list)
    unsent: Message | None = None  # the latest suggestion, if nothing was sent
    key: int = 0

    def dialogue(self, split: str | None) -> Dialogue:
        messages = [*self.messages, *filter(None, [self.unsent])]
        return Dialogue(messages, split, place=self.place, facts=(self.first_facts,))


class FeedbackReader:
    """Joins the records of one conversation, or its customer's details would seem to recur."""

    def __init__(self, split: str | None) -> None:
        self._split, self._numbers = split, count()
        self._open: dict[int, _Conversation] = {}  # the least recent first
        self._by_key: dict[int, list[int]] = {}

    def add(self, record: dict[str, Any], place: Place) -> list[Dialogue]:
        """Those that have been left for too long to go on."""
        if str(record.get("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
            raise Broken("it is feedback from a newer pcvae")
        if not (isinstance(record["messages"], list) and isinstance(record["sent"], str | None)):
            raise Broken("its `messages` are not a list, or its `sent` is not a text or null")
        earlier = [_context(*pair) for pair in enumerate(record["messages"], 1)]
        asked = max((n for n, each in enumerate(earlier) if each.speaker == "user"), default=0)
        earlier[asked:] = [  # words before a tool call would join the reply
            each._replace(left_out="tool_message") if each.speaker == "assistant" else each
            for each in earlier[asked:]
        ]
        offered, sent = offered_texts(record["offered"]) or (), (record["sent"] or "").strip()
        reply = Message("assistant", checked(sent or "".join(offered[:1])), offered=offered)

        facts = record.get("facts")
        own = self._continued(earlier, facts) or _Conversation(place, facts, facts)
        added = earlier[len(own.messages) :]
        if own.unsent and added and added[0].speaker == "assistant":
            added[0] = added[0]._replace(offered=own.unsent.offered)
        if facts != own.facts and facts is not None:
            reply = reply._replace(facts=(facts,))
        own.messages += [*added, reply] if sent else added
        own.unsent = None if sent or not offered else reply._replace(context_only="not_sent")
        own.facts, own.key = facts if sent else own.facts, _keys(own.messages)[-1]
        self._open[number := next(self._numbers)] = own
        self._by_key.setdefault(own.key, []).append(number)
        is_full = len(self._open) > _MOST_OPEN
        return [self._take(next(iter(self._open))).dialogue(self._split)] if is_full else []

    def dialogues(self) -> Iterator[Dialogue]:
        return (each.dialogue(self._split) for each in self._open.values())

    def _continued(self, messages: list[Message], facts: Any) -> _Conversation | None:
        for length, key in reversed(list(enumerate(_keys(messages)[:-1]))):
            for number in self._by_key.get(key, [])[::-1][:32] if length else ():
                if length >= _TELLING or self._open[number].facts in (None, facts):
                    return self._take(number)
        return None

    def _take(self, number: int) -> _Conversation:
        own = self._open.pop(number)
        self._by_key[own.key].remove(number)
        if not self._by_key[own.key]:
            del self._by_key[own.key]
        return own


def _context(number: int, item: Any) -> Message:
    """Nobody is known to have reviewed it."""
    message = parse_message(item, number)
    checked(f"{message.speaker} {message.text}")
    return message._replace(context_only="in_prompt")


def _keys(messages: list[Message]) -> list[int]:
    """A hash of each start of the conversation, the empty one first."""
    said = ((each.speaker, *each.text.split()) for each in messages)
    return list(accumulate(said, lambda key, words: hash((key, words)), initial=0))
