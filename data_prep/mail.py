"""What a mail program adds to a message: the earlier mail that it quotes, and a signature."""

import re
from functools import cache
from typing import Any

_MOST_LINES, _LONGEST_LINE = 500, 200  # that are searched, as the patterns are slow on more
_MAY_OPEN_A_QUOTE = re.compile(r"@|-{5}|[:：]\s*$|^\W*\w{2,12}\W?:", re.MULTILINE)
_PROVES_A_HEADER = re.compile(r"@|^-{5}|\d:\d\d.*[:：]\s*$|\d{4}.*[:：]\s*$", re.DOTALL)
_SUBJECT = re.compile(r"^\W*(?:Subject|Betreff|Objet|Asunto|Oggetto|Onderwerp)\b", re.MULTILINE)
_SIGNATURE_LINES, _SIGNATURE_WORDS = 12, 8


@cache
def _patterns() -> Any:
    """The library's own reading would also cut lists, and any line that starts with "Thanks,"."""
    from mailparser_reply.constants import MAIL_LANGUAGES
    from mailparser_reply.parser import EmailMessage

    return EmailMessage("", list(MAIL_LANGUAGES), keep_hyphen_lists=True)


def without_quotes(text: str) -> str:
    """An answer may stand above, below or between quoted lines. A bare quotation stays."""
    if "\n" not in text:
        return text
    lines = text.split("\n")
    for at in range(min(len(lines), _MOST_LINES)):
        if size := _header_lines(lines[at : at + 6]):
            rest = lines[at + size :]
            is_marked = next(filter(str.strip, rest), "").lstrip().startswith(">")
            own = [line for line in rest if is_marked and not line.lstrip().startswith(">")]
            above = "\n".join(lines[:at]).rstrip("_- \n")
            return "\n".join([above, *own]).strip() or text
    return text


def _header_lines(lines: list[str]) -> int:
    """Of the header that starts here, if one does. "From: Ely, To: Leeds" is none."""
    lines = [line.strip()[:_LONGEST_LINE] for line in lines]
    if not (lines[0] and _MAY_OPEN_A_QUOTE.search("\n".join(lines[:2]))):
        return 0
    if (found := _patterns().HEADER_REGEX.match("\n".join(lines))) is None:
        return 0
    is_proven = _PROVES_A_HEADER.search(found[0]) or _SUBJECT.search(found[0])
    return found[0].count("\n") + 1 if is_proven else 0


def without_signature(text: str) -> str:
    """A closing line, and the few short ones below it."""
    lines = text.rstrip().split("\n")
    for at in range(max(1, len(lines) - _SIGNATURE_LINES), len(lines)):
        words = [len(line.split()) for line in lines[at:]]
        closing = lines[at].strip()[:_LONGEST_LINE]
        is_short = words[0] <= 5 and max(words) <= _SIGNATURE_WORDS
        is_sentence = any(line.rstrip().endswith("?") for line in lines[at:])
        if closing == "--" or (is_short and not is_sentence and _is_closing(closing)):
            return "\n".join(lines[:at]).strip() or text
    return text


def _is_closing(line: str) -> bool:
    """Such as "Kind regards," or "Sent from my phone", and not "Thanks, that worked"."""
    found = _patterns().SIGNATURE_REGEX.search(f".\n{line}") if line else None
    return bool(found) and not re.search(r",\s*[a-z]", line)
