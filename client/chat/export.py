"""A chat as a file of the user's own: Markdown to read, or JSON lines to train on."""

import re
from itertools import count

from client.chat.store import Chat
from client.errors import ChatError
from data_prep.storage import Location
from pcvae.terminal import printable

SPEAKERS = {"user": "You", "assistant": "Model", "system": "Facts", "tool": "Facts"}

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&~|#$]|^[-+=:]|[.)](?=\s|$)")


def markdown(chat: Chat) -> bytes:
    turns = [f"**{SPEAKERS[m['role']]}:** {_literal(m['content'])}" for m in chat.messages]
    return ("\n\n".join([f"# {_literal(chat.name)}", *turns]) + "\n").encode()


_FORMATS = {"md": markdown, "jsonl": Chat.json_line}


def export(chat: Chat, target: str) -> Location:
    """`target` is a file, or just a format. Nothing is overwritten."""
    if not chat.messages:
        raise ChatError("There is nothing to export yet.")
    target = target.strip("'\"") or "md"
    suffix = target.rpartition(".")[2].lower().replace("markdown", "md")
    if suffix not in _FORMATS:
        raise ChatError("Give a file that ends in .md or .jsonl, as in /export trip.md.")
    if "." not in target:
        numbered = (Location(f"chat-{number}.{suffix}") for number in count(1))
        file = next(file for file in numbered if not file.exists())
    elif (file := Location(target)).exists():
        raise ChatError(f"{file} exists already. Give another name.")
    file.write_bytes(_FORMATS[suffix](chat))
    return file


def _literal(text: str) -> str:
    """Markdown that renders as `text`."""

    def escape(match: re.Match[str]) -> str:
        # A full stop or a bracket means something only after a list's number.
        plain = match[0] in ".)" and not (
            match.start() < 10 and match.string[: match.start()].isdigit()
        )
        return match[0] if plain else "\\" + match[0]

    lines = (line.strip() for line in printable(text).strip().split("\n"))
    return "\\\n".join(_MARKDOWN_SYNTAX.sub(escape, line) for line in lines)
