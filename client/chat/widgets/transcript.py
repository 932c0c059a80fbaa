"""The conversation. One widget draws just the visible lines, so its length costs typing nothing."""

from typing import ClassVar, NamedTuple

from rich.style import Style
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from client.chat.codewords import percent
from client.chat.export import SPEAKERS
from client.chat.store import Chat, Message, is_facts, shortened
from client.chat.widgets.text import occurrences, plain
from pcvae.terminal import printable

_GUTTER = 8
_LISTED_WORDS = 8
_SHOWN_CHARACTERS = 20_000  # only a file from elsewhere holds a longer message
_WELCOME = """Type a message and press Enter.

A message can have many good replies. The side panel lists some; Tab goes there. \
Ctrl+F gives the model facts.

F1 lists the keys and commands."""


class _Turn(NamedTuple):
    role: str
    text: str
    seen: bool
    unknown: tuple[str, ...] = ()
    unread: int = 0
    unsupported: tuple[str, ...] = ()
    confidence: float | None = None
    reasons: tuple[str, ...] = ()  # why there is no answer
    name: str = ""  # in place of its role's

    @classmethod
    def of(cls, message: Message, seen: bool, is_agent: bool) -> "_Turn":
        names = {"user": "Them", "assistant": "You" if message.get("reviewed") else "Draft"}
        unread, confidence = message.get("unread_tokens"), message.get("confidence")
        return cls(
            message["role"],
            message["content"],
            seen or is_facts(message),
            _texts(message.get("unknown_words")),
            unread if isinstance(unread, int) else 0,
            _texts(message.get("unsupported")),
            confidence if isinstance(confidence, float) and 0 <= confidence <= 1 else None,
            _texts(message.get("reasons")),
            names.get(message["role"], "") if is_agent else "",
        )


def _texts(stored: object) -> tuple[str, ...]:
    return tuple(map(str, stored)) if isinstance(stored, list) else ()


class Transcript(ScrollView, can_focus=False):
    COMPONENT_CLASSES: ClassVar[set[str]] = {
        "transcript--user",
        "transcript--assistant",
        "transcript--system",
        "transcript--tool",
        "transcript--unsupported",
        "transcript--faint",
        "transcript--remark",
    }

    def __init__(self) -> None:
        super().__init__()
        self._turns: list[_Turn] = []
        self._first_seen = 0
        self._width = 0
        self._wrapped: dict[_Turn, list[Text]] = {}
        self._lines: list[Text] = []
        self._following = True

    def show(self, chat: Chat, first_seen: int, unanswered: str | None, is_agent: bool) -> None:
        """The model can read the messages from `first_seen` on."""
        self.border_title = plain(chat.name)
        self._turns = [_Turn.of(m, n >= first_seen, is_agent) for n, m in enumerate(chat.messages)]
        for role, text in () if unanswered is None else (("user", unanswered), ("assistant", "…")):
            self._turns.append(_Turn.of({"role": role, "content": text}, True, is_agent))
        self._first_seen = first_seen
        self._lay_out()

    def follow(self) -> None:
        """Go to the bottom, and stay there until the user scrolls away."""
        self._following = True
        # Forced, because the scroll bar of a chat just opened may not be there yet.
        self.scroll_end(animate=False, immediate=True, force=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._following = new_value >= self.max_scroll_y
        self.border_subtitle = None if self._following else "PgDn for newer"

    def on_resize(self) -> None:
        self._lay_out()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._wrapped = {}
        self.call_later(self._lay_out)

    def render_line(self, y: int) -> Strip:
        row, width = self.scroll_offset.y + y, self.size.width
        if row >= len(self._lines):
            return Strip.blank(width, self.rich_style)
        line = self._lines[row].copy()
        if self.text_selection and (span := self.text_selection.get_span(row)):
            selected = self.screen.get_component_rich_style("screen--selection")
            line.stylize(Style(bgcolor=selected.bgcolor), span[0], None if span[1] < 0 else span[1])
        strip = Strip(line.render(self.app.console)).apply_style(self.rich_style)
        return strip.adjust_cell_length(width, self.rich_style).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(line.plain for line in self._lines)), "\n"

    def _lay_out(self) -> None:
        width, following = self.scrollable_content_region.width, self._following
        if width <= _GUTTER:
            return
        known = self._wrapped if width == self._width else {}
        self._width = width
        self._wrapped = {turn: known.get(turn) or self._wrap(turn) for turn in self._turns}
        blocks = [self._wrapped[turn] for turn in self._turns]
        if self._first_seen:
            blocks.insert(self._first_seen, [self._horizon()])
        if not blocks:
            blocks = [list(Text(_WELCOME, self._style("faint")).wrap(self.app.console, width))]
        gap = Text()
        self._lines = [line for block in blocks for line in (gap, *block)][1:]
        self.virtual_size = Size(width, len(self._lines))
        if following:
            self.follow()
        self.refresh()

    def _horizon(self) -> Text:
        label = " the model can still see from here "
        return Text().append(label.center(self._width, "┄"), self._style("faint"))

    def _wrap(self, turn: _Turn) -> list[Text]:
        faint, remark = self._style("faint"), self._style("remark")
        text = printable(turn.text[:_SHOWN_CHARACTERS]) + "…" * (len(turn.text) > _SHOWN_CHARACTERS)
        body = Text().append(text, None if turn.seen else faint)
        if not turn.text.strip():
            body = Text().append("(an empty reply)", faint)
        for words, style, heading in (
            (turn.unknown, Style(underline=True), "Unknown to the model"),
            (turn.unsupported, self._style("unsupported"), "Not in the conversation or the facts"),
        ):
            if words:
                for span in occurrences(words, body.plain):
                    body.stylize(style, *span)
                body.append(f"\n{heading}: {_listed(words)}", remark)
        if turn.unread:
            body.append(f"\nToo long: the model skips {turn.unread:,} of its tokens.", remark)
        if turn.confidence is not None and not turn.reasons:
            body.append(f"\nConfidence {percent(turn.confidence)}", faint)
        if turn.reasons:
            body.append(f"\nNo answer. {printable(' '.join(turn.reasons))}", remark)
        lines = body.wrap(self.app.console, self._width - _GUTTER, overflow="fold", tab_size=4)
        colour = self._style(turn.role) if turn.seen else faint
        names = [turn.name or SPEAKERS[turn.role], *[""] * (len(lines) - 1)]
        return [
            Text.assemble((f"{name:>5} {'┃' if turn.seen else '│'} ", colour), line)
            for name, line in zip(names, lines, strict=True)
        ]

    def _style(self, name: str) -> Style:
        return self.get_component_rich_style(f"transcript--{name}")


def _listed(words: tuple[str, ...]) -> str:
    listed = ", ".join(shortened(word, 24) for word in words[:_LISTED_WORDS])
    more = len(words) - _LISTED_WORDS
    return printable(listed) + (f" and {more:,} more" if more > 0 else "")
