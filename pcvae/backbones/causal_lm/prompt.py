"""A context in the base model's own chat template and tokens. Where it can, a dialogue's later
prompt begins with its earlier."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np

from data_prep.context import Context
from pcvae.backbones.pieces import OFFSET, Pieces, tidy
from pcvae.errors import BackboneError
from pcvae.inputs.facts import Excerpt, fitted
from pcvae.settings.fields import Settings

Message = dict[str, str]

PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{{ message.role | capitalize }}: {{ message.content }}"
    "{{ eos_token if message.role == 'assistant' }}{{ '\\n' }}{% endfor %}"
    "{{ 'Assistant:' if add_generation_prompt }}"
)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
LAST_TURN = 4  # times `context_tokens`, which the message to answer may take by itself
_BREAK = "\uffff"  # not a character; no token is read across it
_MARKUP = re.compile(r"[<\[].+[>\]]")
_LONG_TOKEN = 32  # characters; a pasted page is not tokenised whole


def _fixed(template: str) -> str:
    """With one date and no thinking, so that a prompt is the same on every day and in an export."""
    dated = _TODAY.sub(lambda call: repr(date(2025, 1, 1).strftime(call[2])), template)
    return "{% set enable_thinking = false %}{{ '' }}" * ("enable_thinking" in dated) + dated


class ChatTokenizer(Pieces):
    """All the model's tokens, from OFFSET on. No text can spell one of its special tokens."""

    def __init__(self, tokenizer: Any, keeps_lines: bool = False) -> None:
        self.keeps_lines = keeps_lines
        self.original, backend = tokenizer, tokenizer.backend_tokenizer
        pieces = {id: piece for piece, id in backend.get_vocab().items()}
        super().__init__(backend, {id: pieces.get(id, "") for id in range(max(pieces) + 1)})
        self.unknown_id = None if (unk := tokenizer.unk_token_id) is None else unk + OFFSET
        tokenizer.chat_template = _fixed(
            tokenizer.get_chat_template() if tokenizer.chat_template else PLAIN_TEMPLATE
        )
        added = self.backend.get_added_tokens_decoder().items()
        special = {id: t.content for id, t in added if t.special or _MARKUP.fullmatch(t.content)}
        self.special_ids = sorted(special)  # these two in the model's own numbering
        self.end_id: int = tokenizer.eos_token_id
        spellings = "|".join(map(re.escape, special.values()))
        self._spelt = re.compile(f"(?=(?:{spellings}))(.)" if special else "(?!)()", re.DOTALL)
        self._study_template()

    def _study_template(self) -> None:
        """How a reply begins and ends, from a conversation that has one."""
        asked = [{"role": "user", "content": "Hello"}]
        self._prompt = self._rendered(asked, True)
        answered = self._rendered([*asked, {"role": "assistant", "content": _BREAK}], False)
        before, _, after = answered.partition(_BREAK)
        self._gap = gap if (gap := before.removeprefix(self._prompt)).isspace() else ""
        self._prompt_ids = self._encoded(self._prompt)
        ends = (id for id in self._encoded(after) if id in self.special_ids)
        self.end_id = next(ends, self.end_id)

    def read(self, text: str) -> np.ndarray:
        """As a reply. Its first token depends on what the template puts before it."""
        reply, known = self._gap + self._escaped(self.tidy(text)), len(self._prompt_ids)
        ids = self._encoded(self._prompt + reply)
        ids = ids[known:] if ids[:known] == self._prompt_ids else self._encoded(reply)
        return np.array(ids, np.int64) + OFFSET

    def prompt(self, messages: Iterable[Message]) -> np.ndarray:
        escaped = [{**each, "content": self._escaped(each["content"])} for each in messages]
        return np.array(self._encoded(self._rendered(escaped, True)), np.int64) + OFFSET

    def cut(self, text: str, tokens: int, keep_end: bool = False) -> tuple[str, int]:
        """At most so many tokens of a text, and how many those are."""
        spans = self.backend.encode(text, add_special_tokens=False).offsets
        if len(spans) <= tokens:
            return text, len(spans)
        return (text[spans[-tokens][0] :] if keep_end else text[: spans[tokens][0]]), tokens

    def _escaped(self, text: str) -> str:
        return self._spelt.sub(rf"\1{_BREAK}", text.replace(_BREAK, ""))

    def _encoded(self, text: str) -> list[int]:
        parts = (self.backend.encode(p, add_special_tokens=False) for p in text.split(_BREAK))
        return [id for part in parts for id in part.ids]

    def _rendered(self, messages: list[Message], as_prompt: bool) -> str:
        try:
            return self.original.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=as_prompt
            )
        except Exception as error:  # a template can raise anything
            raise BackboneError(f"The backbone's chat template fails: {error}") from error


class PromptWriter:
    """`room` is the most tokens that the model can read before a reply."""

    def __init__(self, tokenizer: ChatTokenizer, settings: Settings, room: int) -> None:
        self.tokenizer, self.settings, self.room = tokenizer, settings, room

    def ids(self, context: Context) -> np.ndarray:
        settings = self.settings
        turns, facts = settings.context_tokens or self.room, settings.fact_tokens
        while len(ids := self.tokenizer.prompt(self.messages(context, turns, facts))) > self.room:
            if turns == 1:
                return ids[-self.room :]
            if LAST_TURN * turns <= facts:  # the conversation gives way first
                facts = facts * 3 // 4
            turns = max(1, turns * 3 // 4)
        return ids

    def messages(self, context: Context, turn_tokens: int, fact_tokens: int) -> list[Message]:
        """Facts join the user's turn beside them, since many templates have no other role."""
        turns = self._turns(context.turns, turn_tokens)
        if len(turns) % 2 == 0:
            turns.insert(0, "")  # templates want the user first
        dropped = len(context.turns) - len(turns)
        before: list[list[str]] = [[] for _ in turns]
        after: list[list[str]] = [[] for _ in turns]
        for position, text in self._facts(context, fact_tokens) if fact_tokens else ():
            place = min(max(0, position - dropped), len(turns))
            (after[place - 1] if place % 2 else before[place]).append(text)
        contents = (
            "\n".join(filter(None, [*a, t, *b]))
            for a, t, b in zip(before, turns, after, strict=True)
        )
        return [
            {"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)
        ]

    def _turns(self, turns: Sequence[str], budget: int) -> list[str]:
        """The latest. A full window drops to half, so that the next prompts share its start."""
        kept, size, window = [], 0, turns[-self.settings.context_turns :]
        for left, turn in zip(reversed(range(len(window))), window, strict=True):
            kept.append(self._turn(turn, budget, is_last=not left))
            size += kept[-1][1]
            if size > budget:
                while size > budget // 2 and len(kept) > 1:
                    size -= kept.pop(0)[1]
        return [text for text, _ in kept]

    def _turn(self, text: str, budget: int, is_last: bool) -> tuple[str, int]:
        is_whole, tokenizer = self.settings.whole_turns, self.tokenizer
        most = LAST_TURN * budget if is_last else max(1, budget // 3)
        most = most if is_whole else min(self.settings.turn_tokens, budget)
        end, size = tokenizer.cut(tokenizer.tidy(text[-most * _LONG_TOKEN :]), most, keep_end=True)
        if not is_whole or most < 4 or size < most:
            return end, size
        # A letter may have its request at either end.
        start, _ = tokenizer.cut(tokenizer.tidy(text[: most * _LONG_TOKEN]), half := most // 2 - 1)
        return f"{start} ... {tokenizer.cut(end, half, keep_end=True)[0]}", most

    def _facts(self, context: Context, budget: int) -> list[tuple[int, str]]:
        """The latest come first, but up to half is kept for those of the whole conversation."""

        def cut(text: str, most: int) -> tuple[str, int]:
            return self.tokenizer.cut(text[: most * _LONG_TOKEN], most)

        facts = fitted(context, self.settings, budget, lambda each, most: cut(written(each), most))
        if self.settings.named_rows_first:
            return facts
        lasting = [n for n, (position, _) in enumerate(facts) if position == 0][::-1]
        later = [n for n, (position, _) in enumerate(facts) if position > 0][::-1]
        kept, reserved = {}, budget // 2 if later else 0
        for number in (*lasting, *later):
            if (most := budget - reserved * (number in lasting)) > 0:
                kept[number], size = cut(facts[number][1], most)
                budget -= size
        return [(facts[number][0], kept[number]) for number in sorted(kept)]


def written(excerpt: Excerpt) -> str:
    """A row to a line. After the first, a row leaves out the fields that all of them share."""
    found, rows = excerpt
    shared = set.intersection(*map(set, rows)) if rows else set()
    rows = [*rows[:1], *([field for field in row if field not in shared] for row in rows[1:])]
    lines = (tidy("; ".join(": ".join(filter(None, field)) for field in row)) for row in rows)
    if found is not None:
        return "\n".join([f"Facts ({found} found):", *filter(None, lines)])
    return "Facts: " + "\n".join(filter(None, lines))
