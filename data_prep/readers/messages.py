"""Dialogues given as lists: role/content messages, ShareGPT's from/value, or plain strings."""

import re
from functools import lru_cache
from typing import Any

from data_prep.dialogue import Broken, Message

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
RESULT_ROLES = ("tool", "function", "tool_response", "observation", "ipython")
SYSTEM_ROLES = ("system", "developer")
_TOOL_PART = re.compile("tool|function|reasoning")
_RESULT_PART = re.compile("result|output|response")


class NoText(Broken):
    """A message has no field for its text."""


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
    """Its text is not yet checked for what cannot be stored."""
    if item is None or isinstance(item, str):
        return Message(None, str(item or ""))
    if not isinstance(item, dict):
        raise Broken(f"message {number} is neither a string nor an object")
    fields = {plain_name(key): value for key, value in item.items()}
    speaker = next((fields[name] for name in SPEAKER_NAMES if fields.get(name) is not None), None)
    name = next((name for name in TEXT_NAMES if name in fields), None)
    content, role = fields.get(name or ""), parse_speaker(speaker)
    facts = () if fields.get("facts") is None else (fields["facts"],)
    if (role or "").lower() in (*RESULT_ROLES, *SYSTEM_ROLES) and _is_data(content):
        return Message(role, "", facts=facts, results=(content,))
    if _is_tool_use(fields, speaker, content):
        results = _results([item]) or _results(content)
        if speaker in RESULT_ROLES and not results:
            results = (_result(content),)
        return Message("tool", "", facts=facts, results=results)
    if name is None:
        raise NoText(f'message {number} has no "content", "text" or "value"')
    text = parse_text(content, f"message {number}")
    # OpenAI's fine-tuning files mark the replies that are not to be learnt.
    is_learnt = fields.get("weight") not in (0, "0", "0.0")
    return Message(role, text, is_learnt=is_learnt, facts=facts, results=_results(content))


def parse_speaker(speaker: Any) -> str | None:
    if isinstance(speaker, dict):
        speaker = speaker.get("role") or speaker.get("name") or speaker.get("id")
    return None if speaker is None else str(speaker).strip() or None


def parse_text(content: Any, what: str) -> str:
    """The words in a string or in content parts; images, sounds and tool results have none."""
    if content is None or isinstance(content, str):
        return (content or "").replace("\r\n", "\n")
    if isinstance(content, int | float) and not isinstance(content, bool):  # Parquet's numbers
        return str(content)
    if isinstance(content, dict) and ("parts" in content or "text" in content):
        content = content.get("parts", [content])
    if not isinstance(content, list):
        raise Broken(f"the text of {what} is neither a string nor a list of parts")
    texts = (part.get("text") if isinstance(part, dict) else part for part in _spoken(content))
    return " ".join(parse_text(text, what).strip() for text in texts if text)


def _is_data(content: Any) -> bool:
    """True of an object or of rows, as opposed to a text or its parts."""
    if isinstance(content, list):
        return not content or not all(isinstance(part, str) or _is_part(part) for part in content)
    return isinstance(content, dict) and not _is_part(content)


def _is_part(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    kind = str(part.get("type") or part.get("content_type") or "text")
    is_plain = "type" in part or "content_type" in part or len(part) == 1
    is_media = kind.startswith(("image", "input_")) or _is_tool_part(part)
    return is_plain and ("parts" in part or is_media or ("text" in part and "text" in kind))


def _results(parts: Any) -> tuple[Any, ...]:
    """What tools returned in these parts of a message."""
    return tuple(
        _result(part.get("content", part.get("output")))
        for part in (parts if isinstance(parts, list) else ())
        if _is_tool_part(part) and _RESULT_PART.search(part["type"])
    )


def _result(content: Any) -> Any:
    is_words = isinstance(content, list | dict) and not _is_data(content)
    return parse_text(content, "a tool's result") if is_words else content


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
