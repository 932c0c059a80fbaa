"""The forms in which a caller may give a conversation. `prepare` reads files by the same rules."""

from collections.abc import Mapping, Sequence
from typing import Any

from data_prep.context import Context, Facts
from data_prep.dialogue import Broken, Message
from data_prep.facts import read_facts
from data_prep.mail import without_quotes
from data_prep.markup import cleaned
from data_prep.readers.fields import ASSISTANT_ROLES
from data_prep.readers.messages import NoText, parse_message
from data_prep.readers.nested import message_list
from data_prep.turns import fold, join_turns, run_text
from pcvae.errors import ConversationError

Conversation = str | Sequence[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any] | Context

MAX_TURN_CHARACTERS = 100_000


def read_context(conversation: Conversation, facts: Any = None) -> Context:
    """A text, a list of turns or messages, or a record with `messages` and perhaps `facts`."""
    try:
        given = [conversation.get("facts") if isinstance(conversation, Mapping) else None, facts]
        first = [Facts(0, value) for value in map(read_facts, given) if value is not None]
        context = conversation if isinstance(conversation, Context) else _read(conversation)
    except Broken as cause:
        raise ConversationError(f"The conversation cannot be read: {cause}.") from None
    return context._replace(facts=(*first, *context.facts)) if first else context


def _read(items: Any) -> Context:
    if isinstance(items, Mapping):
        items = items.get("messages") or message_list(dict(items))
    if isinstance(items, str):
        items = [items]
    if not isinstance(items, Sequence):
        raise ConversationError("Give a text, a list of turns, or a list of role/content messages.")
    if not any(all(isinstance(item, kind) for item in items) for kind in (str, Mapping)):
        raise ConversationError(
            "The turns must be all texts, or all messages with a role and content. "
            "For several conversations at once, call reply_batch."
        )
    messages = (_message(item, number) for number, item in enumerate(items, 1))
    # What a user typed stays as it is, even if it looks like a marker or a placeholder.
    said = (
        cleaned(m)
        if fold(m.speaker) in ASSISTANT_ROLES
        else m._replace(text=without_quotes(m.text))
        for m in messages
    )
    runs, facts, *_ = join_turns(m for m in said if m.speaker or m.text.strip() or m.facts)
    # Words before a tool call are the start of the reply that is asked for, as in the logs.
    is_looked_up = facts and facts[-1].position == len(runs) > 1
    if is_looked_up and fold(runs[-1][0].speaker) in ASSISTANT_ROLES:
        del runs[-1]
        facts = [each._replace(position=min(each.position, len(runs))) for each in facts]
    turns = tuple(map(run_text, runs))
    if not any(turns):
        raise ConversationError("The conversation is empty. Give at least one turn with text.")
    if max(map(len, turns)) > MAX_TURN_CHARACTERS:
        raise ConversationError(f"A turn is over {MAX_TURN_CHARACTERS:,} characters. Shorten it.")
    return Context(turns, tuple(run[0].speaker for run in runs), tuple(facts))


def _message(item: str | Mapping[str, Any], number: int) -> Message:
    if isinstance(item, str):
        return parse_message(item, number)
    try:
        return parse_message(dict(item), number)
    except NoText:
        if "role" not in item:
            raise
        return parse_message({**item, "content": None}, number)
