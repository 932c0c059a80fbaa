"""What a mail program adds to a message: the earlier mail that it quotes, and a signature."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

_MOST_LINES, _LONGEST_LINE = 500, 200  # that are searched, as the patterns are slow on more
_MAY_OPEN_A_QUOTE = re.compile(r"@|-{5}|[:：]\s*$|^\W*\w{2,12}\W?:", re.MULTILINE)
_ATTRIBUTION = re.compile(r"(?:@|\d:\d\d|\d{4}|\bwrote\b)[^\n]{0,150}[:：]\Z")
_ON_ONE_LINE = re.compile(r" On \w{3}[^\n]{0,30}\d:\d\d[^\n]{0,120} wrote: ")
_QUOTED = re.compile(r"^ *>[> ]*+(\w.*)", re.MULTILINE)
_REPLY_ABOVE = re.compile(r"##-.*-##")
_FIELD = re.compile(r"^\W*\w[\w ]{0,12}\W?[:：]", re.MULTILINE)
_ADDRESS_OR_SUBJECT = re.compile(r"@|^\W*(?:Subject|Betreff|Objet|Asunto|Oggetto|Onderwerp)", re.M)
_SIGNATURE_LINES, _SIGNATURE_WORDS = 12, 8
_CLOSING = re.compile(r"(?:cheers|sincerely|yours \w+|warmly|(?:all the )?best|take care),", re.I)
_NAME = re.compile(r"[-–~ ]*(?:[^\W\da-z][\w.'’-]*,? ?){1,4}")
_SENTENCE = re.compile(r"\?$| [a-z].*[.!]$")


@cache
def _patterns() -> Any:
    """The library's own reading would also cut lists, and any line that starts with "Thanks,"."""
    from mailparser_reply.constants import MAIL_LANGUAGES
    from mailparser_reply.parser import EmailMessage

    return EmailMessage("", list(MAIL_LANGUAGES), keep_hyphen_lists=True)


def without_quotes(text: str) -> str:
    """An answer may stand above, below or between quoted lines. A bare quotation stays, and so
    does a mail that the writer introduces."""
    if "\n" not in text:
        return _ON_ONE_LINE.split(text, 1)[0] if " wrote: " in text else text
    lines, before = text.split("\n"), ""
    for at in range(min(len(lines), _MOST_LINES)):
        if not before.endswith((":", "：")) and (size := _header_lines(lines[at : at + 6])):
            rest = lines[at + size :]
            own = [line for line in rest if not line.lstrip().startswith(">")] * _is_marked(rest)
            above = "\n".join(lines[:at]).rstrip("_- \n")
            return "\n".join([above, *own]).strip() or text
        before = lines[at].rstrip() or before
    return text


def without_echo(text: str, earlier: Sequence[str]) -> str:
    """A quotation with no header is known by repeating an earlier message."""
    first = _QUOTED.search(text)
    if not first or text[: first.start()].rstrip().endswith((":", "：")):
        return text
    quoted = " ".join(first[1][:_LONGEST_LINE].split())
    if not any(quoted in " ".join(each.split()) for each in earlier):
        return text
    own = (line for line in text.split("\n") if not line.lstrip().startswith(">"))
    return "\n".join(own).strip() or text


def is_attribution(line: str) -> bool:
    """As in "On Monday at 9:01, Ann wrote:", in any language."""
    return bool(_ATTRIBUTION.search(line.rstrip()[-_LONGEST_LINE:]))


def _is_marked(lines: list[str]) -> bool:
    return next(filter(str.strip, lines), "").lstrip().startswith(">")


def _header_lines(lines: list[str]) -> int:
    """Of the header that starts here, if one does. "From: Ely, To: Leeds" is none."""
    lines = [line.strip()[:_LONGEST_LINE] for line in lines]
    if _REPLY_ABOVE.fullmatch(lines[0]) or (is_attribution(lines[0]) and _is_marked(lines[1:])):
        return 1
    if not (lines[0] and _MAY_OPEN_A_QUOTE.search("\n".join(lines[:2]))):
        return 0
    if (found := _patterns().HEADER_REGEX.match("\n".join(lines))) is None:
        return 0
    header = found[0].strip()
    is_fields = len(_FIELD.findall(header)) > 2 and _ADDRESS_OR_SUBJECT.search(header)
    is_proven = is_fields or header.startswith("-----") or is_attribution(header.replace("\n", " "))
    return header.count("\n") + 1 if is_proven else 0


def without_signature(text: str) -> str:
    """A closing line with a name or a few short lines below it. A postscript stays."""
    lines = text.rstrip().split("\n")
    for at in range(max(1, len(lines) - _SIGNATURE_LINES), len(lines)):
        closing, *below = (line.strip()[:_LONGEST_LINE] for line in lines[at:])
        if len(closing.split()) > 5 or not _is_closing(closing):
            continue
        added = next(
            (n for n, line in enumerate(below) if re.match(r"P\.? ?S\b", line)), len(below)
        )
        signed = list(filter(None, below[:added]))
        is_named = signed and _NAME.fullmatch(signed[0]) and not any("?" in s for s in signed)
        if is_named or not any(map(_is_prose, signed)):
            return "\n".join([*lines[:at], *lines[at + 1 + added :]]).strip() or text
    return text


def _is_prose(line: str) -> bool:
    return len(line.split()) > _SIGNATURE_WORDS or bool(_SENTENCE.search(line))


def _is_closing(line: str) -> bool:
    """Such as "Kind regards," or "Sent from my phone", and not "Thanks, that worked"."""
    if line == "--" or _CLOSING.fullmatch(line):
        return True
    found = _patterns().SIGNATURE_REGEX.search(f".\n{line}") if line else None
    return bool(found) and not re.search(r",\s*[a-z]", line)
