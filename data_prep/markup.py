"""What stands in a message's text but was never said: reasoning, markers, placeholders, HTML."""

import re
from collections.abc import Iterable
from html import unescape
from html.parser import HTMLParser

from data_prep.dialogue import Message
from data_prep.mail import is_attribution, without_echo, without_quotes, without_signature
from data_prep.readers.fields import RESULT_ROLES, SURE_ROLES, SYSTEM_ROLES

END_OF_TEXT = r"<\|(?:endoftext|end_of_text|eos)\|>|</s>|<eos>|<｜end▁of▁sentence｜>"
START_OF_TEXT = r"<\|(?:startoftext|begin_of_text|bos)\|>|<s>|<bos>|<｜begin▁of▁sentence｜>"
END_OF_TURN = r"<\|(?:im_end|eot_id|eom_id|eot|end|return)\|>|<end_of_turn>"
MARKER = re.compile(f"{END_OF_TEXT}|{START_OF_TEXT}|{END_OF_TURN}")
COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")

_THOUGHT = "think|thinking|thought|reasoning|reflection|scratchpad"
_THOUGHT_TAG = re.compile(
    rf"[<◁](/)?(?:{_THOUGHT})[>▷]|\[(/)?THINK\]|<\|(?:begin|(end))_of_thought\|>", re.IGNORECASE
)
_FOLDED_THOUGHT = re.compile(
    r"<details(?:[^<>]{0,99}(?:reason|think)[^<>]{0,99}>|>\s*<summary>\W*(?:think|thought|reason))"
    r".*?(?:</details>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
# ChatGPT's. One that marks a name holds that name.
_CITATION = re.compile(
    '\ue200entity\ue202\\["\\w*", ?"([^"]*)"[^\ue200\ue201]*\ue201'
    "| ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]| ?【[\\d:]+†[^【】]*】"
)
_ANSWER_TAG = re.compile(r"</?(?:answer|output)>|<\|(?:begin|end)_of_solution\|>")
_MEDIA = "image|photo|picture|video|audio|voice message|sticker|gif|document|file|attachment|media"
_PLACEHOLDER = re.compile(
    rf"[<\[]?(?:{_MEDIA}|contact card) omitted[>\]]?|\[(?:{_MEDIA})\]|<attached: [^>]*>"
    r"|\[(?:location|图片|表情|语音|视频|スタンプ|写真|動画|ファイル)\]|사진|동영상|이모티콘"
    r"|\w+ ?: https://(?:maps\.google\.com/\?q=|foursquare\.com/v/)\S+"
    r"|live location shared|live-standort wird geteilt|ubicación en tiempo real compartida",
    re.IGNORECASE,
)
_DELETED = re.compile(
    r"(?:(?:this message (?:was|has been) deleted|you deleted this message|\[deleted\]|\[removed\]"
    r"|se eliminó este mensaje|eliminaste este mensaje|este mensaje fue eliminado"
    r"|diese nachricht wurde gelöscht|du hast diese nachricht gelöscht"
    r"|ce message a été supprimé|vous avez supprimé ce message|dit bericht is verwijderd"
    r"|mensagem apagada|esta mensagem foi apagada|você apagou esta mensagem"
    r"|questo messaggio è stato eliminato|hai eliminato questo messaggio"
    r"|missed (?:voice|video) call|☎ .{1,30}"
    r"|messages and calls are end-to-end encrypted\b.*)\.?)",
    re.IGNORECASE,
)
_NOTE = r"(?:internal|private)(?: (?:note|comment))?"
_NOTE_TAG = re.compile(rf"\s*(?:[\[(]{_NOTE}[\])]|(?:internal|private) note ?:)", re.IGNORECASE)
_NOTE_WRITER = re.compile(rf"[\[(]{_NOTE}[\])]|^(?:internal|private) note", re.IGNORECASE)
_HTML = re.compile(
    r"</(?:p|div|span|a|at|li|b|i|u|strong|em|font|h\d|td|blockquote)>|<br ?/?>", re.IGNORECASE
)
_BLOCK = re.compile(r"<(?:p|div|br|li|tr)\b", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:nbsp|amp|quot|apos|lt|gt|[lr][sd]quo|#\d+|#x[\da-f]+);")
_ECHOED = 4  # how many messages back a quotation is looked for
_ABOUT_MARKUP = re.compile(r"`|\b(?:html|xml|css|json|jsx|react|vue|markup|tags?)\b", re.IGNORECASE)


def as_written(messages: list[Message]) -> list[Message]:
    """A dialogue without what its mail programs and web pages have added. What a language model
    says may be a mail or a page itself."""
    texts = [message.text for message in messages]
    if not any("\n" in text or "<" in text or "&" in text or "wrote:" in text for text in texts):
        return messages
    is_chat = any(str(message.speaker).lower() in SURE_ROLES for message in messages)
    keeps_tags = is_chat and is_about_markup(texts)

    def own(at: int) -> str:
        text = texts[at]
        if not keeps_tags:
            text = html_text(text) if is_html(text) else _ENTITY.sub(lambda e: unescape(e[0]), text)
        unquoted = without_quotes(text)
        if is_chat and unquoted is text:
            return text
        return without_signature(without_echo(unquoted, texts[max(0, at - _ECHOED) : at]))

    data = (*RESULT_ROLES, *SYSTEM_ROLES)
    return [m if m.speaker in data else m._replace(text=own(at)) for at, m in enumerate(messages)]


def is_about_markup(texts: Iterable[str]) -> bool:
    return any(_ABOUT_MARKUP.search(re.sub(r"<[^<>]*>", "", text)) for text in texts)


def cleaned(message: Message) -> Message:
    """The message without reasoning and markers; left out if it only stands for something else."""
    text = message.text
    if "\x1b" in text:
        text = COLOUR.sub("", text)
    if not text.isascii():
        text = _CITATION.sub(r"\1", text)
    if "<" in text or "[" in text or "◁" in text:
        text, blocks = _without_reasoning(_FOLDED_THOUGHT.sub("<think></think>", text))
        if MARKER.search(text):
            text = " ".join(part.strip() for part in MARKER.split(text))
            if not (blocks or text.strip()):  # a marker alone divides, as any unnamed gap does
                message = message._replace(speaker=None)
        message = message._replace(reasoning=message.reasoning + blocks)
    if _NOTE_TAG.match(text) or _NOTE_WRITER.search(message.speaker or ""):
        return message._replace(left_out="private_note")
    if len(text) < 200 and not message.left_out:
        if _PLACEHOLDER.fullmatch(bare := text.strip(" \n\u200e")):
            return message._replace(left_out="media")
        if _DELETED.fullmatch(bare):
            return message._replace(left_out="notice")
    return message if text is message.text else message._replace(text=text)


def _without_reasoning(text: str) -> tuple[str, int]:
    """A template may have supplied the opening tag, and a length limit may have cut the other."""
    said, blocks, start, opened = [], 0, 0, None
    for tag in _THOUGHT_TAG.finditer(text):
        if not any(tag.groups()):
            opened = tag.start() if opened is None else opened
        elif opened is not None or not blocks:
            said.append(text[start : opened or start])
            blocks, start, opened = blocks + 1, tag.end(), None
    if opened is not None and not text[:opened].strip():
        return "", 1
    if not blocks:
        return text, 0
    return _ANSWER_TAG.sub("", " ".join(part.strip() for part in [*said, text[start:]])), blocks


def is_html(text: str) -> bool:
    return "<" in text and bool(_HTML.search(re.sub(r"`[^`]+`", "", text)))


def html_text(html: str) -> str:
    """What a reader sees, without the earlier mail that a reply quotes."""
    parser = _Text()
    parser.feed(html if _BLOCK.search(html) else html.replace("\n", "<br>"))
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(parser.parts).split("\0"))
    return "\n".join(filter(None, lines))


class _Text(HTMLParser):
    _BREAKS = ("p", "div", "br", "li", "td", "th", "h1", "h2", "h3", "pre", "hr", "blockquote")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden: list[str] = []
        self._line, self._link, self._link_start = "", "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        is_introduced = self._line.rstrip().endswith(":") and not is_attribution(self._line)
        is_quote = tag == "blockquote" and bool(attrs or self._hidden or not is_introduced)
        self._hidden += [tag] * (is_quote or tag in ("script", "style", "head"))
        if tag == "a" and (link := dict(attrs).get("href") or "").startswith("http"):
            self._link, self._link_start = link, len(self.parts)
        self.parts.append("\0" * (tag in self._BREAKS))

    def handle_endtag(self, tag: str) -> None:
        if tag == "a" and self._link:  # "Reset it here" is no use without its address
            words = "".join(self.parts[self._link_start :]).strip()
            if words and words not in self._link and not words.startswith(("@", "#", "http")):
                self.handle_data(f" ({self._link})")
            self._link = ""
        if self._hidden[-1:] == [tag]:
            self._hidden.pop()
        self.parts.append("\0" * (tag in self._BREAKS))

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)
            self._line = (self._line + data)[-80:]
