"""A paste arrives whole, whatever it holds.

Textual reads an escape code inside a paste, and the characters after it, as keys: a pasted log
with colours would press Tab and Enter. It has no hook for this, so its parser is replaced.
"""

import sys
from collections.abc import Iterator

from textual import events
from textual._xterm_parser import XTermParser
from textual.driver import Driver
from textual.message import Message

_START, _END = "\x1b[200~", "\x1b[201~"


class WholePasteParser(XTermParser):
    """Textual sees an empty paste, and the text is put into its event."""

    _pasted: list[str] | None = None  # while inside a paste
    _tail = ""  # the end of the last read, in which a marker may have begun

    def feed(self, data: str) -> Iterator[Message]:
        if not data:  # the end of the input
            yield from super().feed(data)
        while data:
            marker = _START if self._pasted is None else _END
            before, found, rest = (self._tail + data).partition(marker)
            self._tail = "" if found else before[-len(marker) :]
            part, data = data[: len(data) - len(rest)], rest
            if self._pasted is None:
                self._pasted = [] if found else None
                yield from super().feed(part)
                continue
            self._pasted.append(part)
            if found:
                text, self._pasted = "".join(self._pasted).removesuffix(_END), None
                for event in super().feed(_END):
                    yield events.Paste(text) if isinstance(event, events.Paste) else event


def with_whole_pastes(driver: type[Driver]) -> type[Driver]:
    vars(sys.modules[driver.__module__])["XTermParser"] = WholePasteParser
    return driver
