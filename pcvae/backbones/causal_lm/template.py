"""The base model's own tokeniser and chat template, numbered as every other vocabulary is."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np

from data_prep.vocabulary import SPECIALS
from pcvae.errors import BackboneError

OFFSET = len(SPECIALS)  # our id of the model's token 0

Message = dict[str, str]

PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{{ message.role | capitalize }}: {{ message.content }}"
    "{{ eos_token if message.role == 'assistant' }}{{ '\\n' }}{% endfor %}"
    "{{ 'Assistant:' if add_generation_prompt }}"
)
# Some templates write the date, and a prompt must be the same on every day.
_VARIABLES = {"enable_thinking": False, "strftime_now": date(2025, 1, 1).strftime}
_BREAK = "\uffff"  # not a character; no token is read across it
_MARKUP = re.compile(r"[<\[].+[>\]]")


class ChatTokenizer:
    """Our specials, then the model's tokens. No text can spell one of its special tokens."""

    def __init__(self, tokenizer: Any) -> None:
        self.original, self.backend = tokenizer, tokenizer.backend_tokenizer
        self.backend.no_padding()
        self.backend.no_truncation()
        tokenizer.chat_template = tokenizer.chat_template or PLAIN_TEMPLATE
        pieces = {id: piece for piece, id in self.backend.get_vocab().items()}
        self.words = [*SPECIALS, *(pieces.get(id, "") for id in range(max(pieces) + 1))]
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

    def __len__(self) -> int:
        return len(self.words)

    def read(self, text: str) -> np.ndarray:
        """As a reply. Its first token depends on what the template puts before it."""
        reply, known = self._gap + self._escaped(tidy(text)), len(self._prompt_ids)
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

    def text(self, ids: Iterable[int]) -> str:
        return tidy(self.backend.decode([id - OFFSET for id in ids if id >= OFFSET]))

    def unknown(self, text: str) -> list[str]:
        """The words with a character that the tokeniser lacks. Most lack none."""
        if (id := self.original.unk_token_id) is None:
            return []
        return [word for word in dict.fromkeys(text.split()) if id + OFFSET in self.read(word)]

    def _escaped(self, text: str) -> str:
        return self._spelt.sub(rf"\1{_BREAK}", text.replace(_BREAK, ""))

    def _encoded(self, text: str) -> list[int]:
        parts = (self.backend.encode(p, add_special_tokens=False) for p in text.split(_BREAK))
        return [id for part in parts for id in part.ids]

    def _rendered(self, messages: list[Message], as_prompt: bool) -> str:
        try:
            return self.original.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=as_prompt, **_VARIABLES
            )
        except Exception as error:  # a template can raise anything
            raise BackboneError(f"The backbone's chat template fails: {error}") from error


def tidy(text: str) -> str:
    """Prepared turns and typed ones must agree on white space."""
    return " ".join(text.encode(errors="replace").decode().split())
