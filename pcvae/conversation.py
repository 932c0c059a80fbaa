"""The forms in which a caller may give a conversation."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from pcvae.errors import ConversationError

Conversation = str | Sequence[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any]

MAX_TURN_CHARACTERS = 100_000
_NOT_TURNS = ("system", "developer", "tool", "function")


def read_turns(conversation: Conversation) -> list[str]:
    """One text, a list of turns, or `messages`, to its non-empty turns, oldest first."""
    items: Any = conversation
    if isinstance(items, Mapping):
        items = items.get("messages")
    if isinstance(items, str):
        items = [items]
    if not isinstance(items, Sequence):
        raise ConversationError("Give a text, a list of turns, or a list of role/content messages.")
    if all(isinstance(item, str) for item in items):
        turns = [item for item in items if item.strip()]
    else:
        spoken = [(role, text) for role, text in map(_message, items) if role not in _NOT_TURNS]
        by_speaker = groupby((m for m in spoken if m[1].strip()), key=lambda message: message[0])
        turns = [" ".join(text for _, text in messages) for _, messages in by_speaker]
    if not turns:
        raise ConversationError("The conversation is empty. Give at least one turn with text.")
    if max(map(len, turns)) > MAX_TURN_CHARACTERS:
        raise ConversationError(f"A turn is over {MAX_TURN_CHARACTERS:,} characters. Shorten it.")
    return turns


def _message(item: Any) -> tuple[str, str]:
    if isinstance(item, Mapping) and isinstance(item.get("role"), str):
        role, content = item["role"].lower(), item.get("content") or ""
        if isinstance(content, list):
            texts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
            content = " ".join(text for text in texts if isinstance(text, str))
        if isinstance(content, str):
            return role, content
    raise ConversationError(
        "The turns must be all texts, or all messages with a role and content. "
        "For several conversations at once, call reply_batch."
    )
