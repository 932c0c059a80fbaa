"""Dialogues given as lists: role/content messages, ShareGPT's from/value, or plain strings."""

import re
from functools import lru_cache
from typing import Any

from data_prep.dialogue import Broken, Message, checked

# Names are compared in lower case, without spaces or punctuation; earlier ones are preferred.
SPEAKER_NAMES = (
    *("role", "speaker", "from"),
    *(who + what for what in ("role", "type") for who in ("speaker", "sender", "author", "user")),
    *("sender", "author", "speakername", "sendername", "authorname", "sentby"),
    *("speakerid", "senderid", "authorid", "participant", "character", "who", "username", "name"),
)
TEXT_NAMES = (
    *("content", "text", "value", "utterance", "messagetext", "messagebody", "messagecontent"),
    *("message", "plainbody", "bodytext", "body", "commenttext", "commentbody", "comment", "parts"),
)
DIALOGUE_NAMES = (
    *("messages", "conversations", "conversation", "dialogue", "dialog"),
    *("turns", "utterances", "chat", "transcript"),
)
_TOOL_PART = re.compile("tool|function|reasoning")


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """ "Conversation ID", "conversation_id" and "conversationId" are one name."""
    return re.sub(r"[\W_]", "", name.casefold())


def message_list(record: Any) -> list[Any] | None:
    """The list of messages that a record is or holds."""
    if isinstance(record, dict):
        lists = {plain_name(key): v for key, v in record.items() if isinstance(v, list)}
        return next((lists[name] for name in DIALOGUE_NAMES if name in lists), None)
    return record if isinstance(record, list) else None


def parse_message(item: Any, number: int) -> Message:
    if item is None or isinstance(item, str):
        return Message(None, checked(item or ""))
    if not isinstance(item, dict):
        raise Broken(f"message {number} is neither a string nor an object")
    fields = {plain_name(key): value for key, value in item.items()}
    speaker = next((fields[name] for name in SPEAKER_NAMES if fields.get(name) is not None), None)
    name = next((name for name in TEXT_NAMES if name in fields), None)
    content = fields.get(name or "")
    if _is_tool_use(fields, speaker, content):
        return Message("tool", "")
    if name is None:
        raise Broken(f'message {number} has no "content", "text" or "value"')
    text = parse_text(content, f"message {number}")
    # OpenAI's fine-tuning files mark the replies that are not to be learnt.
    is_learnt = fields.get("weight") not in (0, "0", "0.0")
    return Message(parse_speaker(speaker), text, is_learnt=is_learnt)


def parse_speaker(speaker: Any) -> str | None:
    if isinstance(speaker, dict):
        speaker = speaker.get("role") or speaker.get("name") or speaker.get("id")
    return None if speaker is None else checked(str(speaker)).strip() or None


def parse_text(content: Any, what: str) -> str:
    """The words in a string or in content parts; images, sounds and tool results have none."""
    if content is None or isinstance(content, str):
        return checked(content or "").replace("\r\n", "\n")
    if isinstance(content, int | float) and not isinstance(content, bool):  # Parquet's numbers
        return str(content)
    if isinstance(content, dict) and ("parts" in content or "text" in content):
        content = content.get("parts", [content])
    if not isinstance(content, list):
        raise Broken(f"the text of {what} is neither a string nor a list of parts")
    texts = (part.get("text") if isinstance(part, dict) else part for part in _spoken(content))
    return " ".join(parse_text(text, what).strip() for text in texts if text)


def _spoken(parts: list[Any]) -> list[Any]:
    return [part for part in parts if not _is_tool_part(part)]


def _is_tool_part(part: Any) -> bool:
    return isinstance(part, dict) and bool(_TOOL_PART.search(str(part.get("type"))))


def _is_tool_use(fields: dict[str, Any], speaker: Any, content: Any) -> bool:
    """True of a call or a result with no words for the other speaker."""
    if speaker in ("tool", "function") or _is_tool_part(fields):
        return True
    if isinstance(content, list) and content:
        return not _spoken(content)
    return not content and bool(fields.get("toolcalls") or fields.get("functioncall"))
