"""The one way in which text from a user, a corpus or a model reaches the screen."""

import re
from collections.abc import Iterable, Iterator

from textual.content import Content

from pcvae.terminal import printable


def plain(text: str, style: str = "") -> Content:
    """Neither markup nor escape codes are obeyed."""
    return Content.styled(printable(text).expandtabs(4), style)


def flagged(text: str, unsupported: Iterable[str]) -> Content:
    """A reply, with its unsupported values marked."""
    content = plain(text or "(an empty reply)")
    for span in occurrences(unsupported, content.plain):
        content = content.stylize("underline $text-error", *span)
    return content


def occurrences(words: Iterable[str], text: str) -> Iterator[tuple[int, int]]:
    if choices := "|".join(re.escape(printable(word)) for word in words):
        for match in re.finditer(rf"(?<!\w)(?:{choices})(?!\w)", text, re.IGNORECASE):
            yield match.span()
