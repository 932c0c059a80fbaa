"""One message: role and content, ShareGPT's from and value, an export's object, or a string."""

import html
import re
from contextlib import suppress
from typing import Any

from data_prep.dialogue import Broken, Message, checked
from data_prep.markup import COLOUR, html_text, is_html
from data_prep.readers import fields as names
from data_prep.readers.fields import Fields, fields_of
from data_prep.readers.marks import marked

_TOOL_PART = re.compile("tool|function")
_RESULT_PART = re.compile("result|output|response")
_REASONING_PART = re.compile("reasoning|thinking|thought")
_REASONING_FIELDS = ("reasoningcontent", "reasoning", "thinking")
_MEDIA_FIELDS = frozenset(
    [
        *("photo", "photos", "image", "images", "videos", "audiofiles", "gifs", "sticker"),
        *("stickers", "file", "files", "attachment", "attachments", "share", "mediatype"),
    ]
)
_MESSENGER_NOTICE = re.compile(
    r".{0,60} sent an attachment\.|(?:.{0,60} r|R)eacted .{1,12} to your message ?|Liked a message"
    r"|.{0,60} unsent a message\.?|You are now connected on Messenger\.?"
    r"|.{0,60} (?:left the group|to the group|from the group|changed the group photo)\."
)
_SLACK_LINK = re.compile(  # or a mention, of which only a channel's name means anything
    r"<(?:mailto:|(?=https?:))([^<>|]*)(?:\|[^<>]*)?>|<(#)\w+\|([^<>]*)>| ?<(?:[@!][^<>]*|#\w+)>"
)


class NoText(Broken):
    """A message has no field for its text."""


def is_message(item: Any) -> bool:
    """True of an object with a speaker and a text."""
    if not isinstance(item, dict):
        return False
    fields = fields_of(item)
    if "value" in fields and speaker_of(fields) == fields.get("name"):  # a setting or a field
        return False
    return speaker_of(fields) is not None and not fields.keys().isdisjoint(names.TEXT)


def opened(item: Any) -> Any:
    """A message, out of the object of its own that an export may wrap it in."""
    if isinstance(item, dict) and not any(isinstance(value, list) for value in item.values()):
        for key, inner in item.items():
            if is_message(inner) and (key == "message" or not is_message(item)):
                return {name: item[name] for name in item if name != key} | inner
    return item


def parse_message(item: Any, number: int) -> Message:
    """Its text is not yet checked for what cannot be stored."""
    if isinstance(item, Message):
        return item
    if item is None or isinstance(item, str):
        return Message(None, str(item or ""))
    if not isinstance(item, dict):
        raise Broken(f"message {number} is neither a string nor an object")
    fields = fields_of(item)
    name = next((name for name in names.TEXT if name in fields), None)
    if name == "content" and not fields[name] and fields.get("text"):
        name = "text"
    return read_message(fields, speaker_of(fields), name, f"message {number}")


def read_message(fields: Fields, speaker: Any, name: str | None, what: str) -> Message:
    """The message whose text is the field `name`."""
    role, content = parse_speaker(speaker), fields.get(name or "")
    facts = () if fields.get("facts") is None else (fields["facts"],)
    words = content if isinstance(content, str) else ""
    message = marked(Message(role, words, facts=facts, side=_side(fields, speaker)), fields)
    message = message._replace(text="")
    if "event" in fields and speaker in (None, fields.get("name")):  # as in Rasa's trackers
        return message._replace(left_out="notice")
    if fields.get("reviewed") is True:
        message = message._replace(offered=offered_texts(fields.get("offered")))
    if (role or "").lower() in (*names.RESULT_ROLES, *names.SYSTEM_ROLES) and _is_data(content):
        return message._replace(results=(content,))
    if _is_tool_use(fields, speaker, content):
        results = _results([fields]) or _results(content)
        if speaker in names.RESULT_ROLES and not results:
            results = (_result(content),)
        return message._replace(speaker="tool", results=results)
    if _is_reasoning(fields) or _is_reasoning(content):
        return message._replace(left_out="reasoning")
    has_media = any(fields[name] for name in _MEDIA_FIELDS.intersection(fields))
    if name is None and not (has_media or message.left_out or "timestampms" in fields):
        raise NoText(f'{what} has no "content", "text" or "value"')

    text = _text(fields, name, what)
    if has_media and not text.strip() and not message.left_out:
        message = message._replace(left_out="media")
    blocks = sum(map(_is_reasoning, content)) if isinstance(content, list) else 0
    blocks += any(fields.get(name) for name in _REASONING_FIELDS)
    message = message._replace(text=text, reasoning=blocks, results=_results(content))
    return _from_messenger(message, fields) if "timestampms" in fields else message


def offered_texts(offered: Any) -> tuple[str, ...] | None:
    if not isinstance(offered, list | None) or not all(isinstance(t, str) for t in offered or ()):
        raise Broken("its `offered` is not a list of texts")
    return None if offered is None else tuple(checked(str(text)) for text in offered)


def parse_speaker(speaker: Any) -> str | None:
    if isinstance(speaker, dict):
        fields = fields_of(speaker)
        known = ("role", "name", "displayname", "username", "login", "email", "user", "id", "type")
        return parse_speaker(names.first_value(fields, known))
    return None if speaker is None else COLOUR.sub("", str(speaker)).strip() or None


def parse_text(content: Any, what: str) -> str:
    """The words in a string or in content parts; images, sounds and tool results have none."""
    if content is None or isinstance(content, str):
        return (content or "").replace("\r\n", "\n")
    if isinstance(content, int | float) and not isinstance(content, bool):  # Parquet's numbers
        return str(content)
    if isinstance(content, dict) and ("parts" in content or "text" in content):
        content = content.get("parts", [content])
    elif isinstance(content, dict) and {"content_type", "contentType"} & content.keys():
        content = [content.get("content")]
    if not isinstance(content, list):
        raise NoText(f"the text of {what} is neither a string nor a list of parts")
    spoken = (part for part in content if not (_is_tool_part(part) or _is_reasoning(part)))
    texts = (part.get("text") if isinstance(part, dict) else part for part in spoken)
    return " ".join(parse_text(text, what).strip() for text in texts if text)


def speaker_of(fields: Fields) -> Any:
    speaker = next((fields[name] for name in names.SPEAKER if fields.get(name) is not None), None)
    kind = fields.get("type", fields.get("event"))  # LangChain's and Rasa's names for the role
    is_role = isinstance(kind, str) and kind.lower() in names.ROLES
    return kind if is_role and speaker in (None, fields.get("name")) else speaker


def _side(fields: Fields, speaker: Any) -> str | None:
    if isinstance(speaker, dict):
        return "bot" if speaker.get("isBot") else parse_speaker(speaker.get("type"))
    if fields.get("botid") or fields.get("isbot") is True:
        return "bot"
    inbound = str(fields.get("inbound", fields.get("incoming"))).lower()
    return {"true": "customer", "false": "agent"}.get(inbound)


def _text(fields: Fields, name: str | None, what: str) -> str:
    content = fields.get(name or "")
    if name == "text" and isinstance(content, list):  # Telegram's styled runs keep their spaces
        runs = (run.get("text") if isinstance(run, dict) else run for run in content)
        return "".join(parse_text(run, what) for run in runs)
    text = parse_text(content, what)
    if "ts" in fields and "type" in fields:  # Slack
        return html.unescape(_SLACK_LINK.sub(r"\1\2\3", text))
    is_body = name not in ("content", "value", "parts", "text")  # which is HTML to be shown
    return html_text(text) if is_body and is_html(text) else text


def _from_messenger(message: Message, fields: Fields) -> Message:
    """Facebook writes each byte of UTF-8 as a character of its own."""
    with suppress(UnicodeError):
        speaker = message.speaker and message.speaker.encode("latin-1").decode()
        message = message._replace(speaker=speaker, text=message.text.encode("latin-1").decode())
    if "callduration" in fields or _MESSENGER_NOTICE.fullmatch(message.text):
        return message._replace(left_out="notice")
    return message


def _is_data(content: Any) -> bool:
    """True of an object or of rows, as opposed to a text or its parts."""
    if isinstance(content, list):
        return not content or not all(isinstance(part, str) or _is_part(part) for part in content)
    return isinstance(content, dict) and not _is_part(content)


def _is_part(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    if "content_type" in part or (len(part) == 1 and part.keys() <= {"text", "parts"}):
        return True
    kind = _kind(part)
    return kind.startswith(("image", "input_", "tool_")) or ("text" in kind and "text" in part)


def _kind(part: Any) -> str:
    if not isinstance(part, dict):
        return ""
    if part.get("thought") is True:  # Gemini's parts have no type
        return "thought"
    calls = (key.lower() for key in part if str(key).startswith("function"))
    kind = part.get("type") or part.get("content_type")
    return str(kind or ("" if "role" in part else next(calls, "")))


def _is_tool_part(part: Any) -> bool:
    return bool(_TOOL_PART.search(_kind(part)))


def _is_reasoning(part: Any) -> bool:
    is_analysis = isinstance(part, dict) and (
        part.get("channel") == "analysis" or part.get("isthought") is True
    )
    return is_analysis or bool(_REASONING_PART.search(_kind(part)))


def _is_tool_use(fields: Fields, speaker: Any, content: Any) -> bool:
    """True of a call or a result with no words for the other speaker."""
    if speaker in ("tool", "function") or _TOOL_PART.search(str(fields.get("type"))):
        return True
    if isinstance(content, dict):  # ChatGPT addresses its calls to a tool
        return fields.get("recipient", "all") != "all" and "content_type" in content
    if isinstance(content, list) and content:
        return all(map(_is_tool_part, content))
    return not content and bool(fields.get("toolcalls") or fields.get("functioncall"))


def _results(parts: Any) -> tuple[Any, ...]:
    """What tools returned in these parts of a message."""
    found = []
    for part in parts if isinstance(parts, list) else ():
        if _is_tool_part(part) and _RESULT_PART.search(_kind(part)):
            fields = fields_of(part)
            result = names.first_value(fields, ("content", "output", "functionresponse"))
            is_wrapped = "functionresponse" in fields and isinstance(result, dict)
            found.append(_result(result.get("response") if is_wrapped else result))
    return tuple(found)


def _result(content: Any) -> Any:
    is_words = isinstance(content, list | dict) and not _is_data(content)
    return parse_text(content, "a tool's result") if is_words else content
