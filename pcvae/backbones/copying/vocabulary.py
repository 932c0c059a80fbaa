"""The words that a model writes by itself, and those that it only reads."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from data_prep.context import Context, Facts, Field
from data_prep.dataset import Split
from data_prep.vocabulary import SEP, SPECIALS, UNK
from pcvae.backbones.copying.flags import Flag
from pcvae.backbones.copying.passages import Passages, learn_passages
from pcvae.backbones.copying.usage import Usage
from pcvae.backbones.copying.values import Value
from pcvae.backbones.copying.words import spellings
from pcvae.errors import DamagedError, RunError
from pcvae.grounding.english import COMMON
from pcvae.grounding.forms import forms
from pcvae.grounding.lookups import has_identifier
from pcvae.grounding.tokens import PRIVATE
from pcvae.settings.fields import Settings
from pcvae.text.tokens import (
    JOIN,
    LONGEST_VALUE,
    SENTENCE_ENDS,
    folded,
    is_word,
    join,
    split,
    splitter,
)

FORMAT_VERSION = 3  # 2 brought `concealed` words, and 3 `usage`

_ABBREVIATION = re.compile(r"(?:[^\W\d]\.){2,}")
_MOST_DIALOGUES, _USAGE_DIALOGUES = 15_000, 3_000  # that are counted
_MOST_REPLIES = 32  # that count as one dialogue
_RARE_VALUE = 0.005  # of the dialogues; a value this common is hidden half the time
_RARE = 0.15  # the hiding of a word that may be a name
_NO_USAGE = Usage({}, [])
_COMMON_WORD = 0.25  # of the dialogues; a word in so many replies is no value


class CopyVocabulary:
    """`words[:len()]` can be written, and keep their case. A word is read by its folded form."""

    def __init__(
        self, words: list[str], size: int, hiding: list[float], usage: Usage = _NO_USAGE
    ) -> None:
        self.words, self.size, self.usage = words, size, usage
        self.hiding = hiding  # how often training hides each word, so that unseen ones are copied
        self._ids = {word: id for id, word in enumerate(words) if id >= len(SPECIALS)}
        self.passages = Passages(words[:size])

    def __len__(self) -> int:
        return self.size

    def output_id(self, token: str) -> int:
        id = self._ids.get(token, UNK)
        return id if id < self.size else UNK

    def input_id(self, token: str) -> int:
        if token == SPECIALS[SEP]:
            return SEP
        return self._ids.get(word := folded(token)) or self._ids.get(concealed(word), UNK)

    def is_rare(self, word: str) -> bool:
        id = self.input_id(word)
        return word not in COMMON and (id == UNK or self.hiding[id] > _RARE)

    def read(self, text: str) -> np.ndarray:
        return np.array([self.output_id(token) for token in split(text)], np.int64)

    def unknown(self, text: str) -> list[str]:
        return [word for word in dict.fromkeys(split(text)) if self.input_id(word) == UNK]

    def text(self, ids: Iterable[int], copied: Sequence[str] = ()) -> str:
        """Ids past the vocabulary's are `copied` words, which stay as they were typed."""
        tokens, starts_sentence, is_english = [JOIN], True, "the" in self._ids
        for id in (id for id in ids if id >= len(SPECIALS)):
            token = self.words[id] if id < self.size else copied[id - self.size]
            if isinstance(token, Flag) or (
                token == "." and isinstance(tokens[-1], Value) and tokens[-1][-1] == "."
            ):
                continue
            is_plain = id < self.size and token.islower() and token.replace("'", "").isalpha()
            if starts_sentence and isinstance(token, Value) and token.is_lowered:
                token = token[0].upper() + token[1:]
            if is_plain and (starts_sentence or (is_english and token.split("'")[0] == "i")):
                token = token.capitalize()
            is_end = token in SENTENCE_ENDS and not _ABBREVIATION.fullmatch(tokens[-1] + token)
            is_end &= not (len(tokens) > 1 and tokens[-2].isspace() and tokens[-1].isdigit())
            goes_on = not (is_word(token) or token.isspace())  # a list's items keep their case
            starts_sentence = is_end or (starts_sentence and goes_on)
            tokens.append(token)
        return join(tokens)

    def with_newer(self, newer: Self) -> Self:
        """Every word that either writes or reads. A known one is hidden as often as before."""
        written = dict.fromkeys([*self.words[: self.size], *newer.words[: newer.size]])
        written.pop(PRIVATE, None)
        words = [word for word in {**written, **self._ids, **newer._ids} if word != PRIVATE]
        hiding = dict(zip(newer.words + self.words, newer.hiding + self.hiding, strict=True))
        rates = [hiding.get(concealed(word), hiding[word]) for word in words]
        return type(self)(words, len(written), rates, self.usage.with_newer(newer.usage))

    def shareable(self, may_keep: Callable[[str], bool]) -> Self:
        """With no text but the team's own. The customers' ordinary words are still recognised."""

        def kept(id: int, word: str) -> str:
            if all(map(may_keep, split(word) if " " in word else [word])):
                return word
            return PRIVATE if id < self.size or has_identifier(word) else concealed(word)

        words = [kept(*pair) for pair in enumerate(self.words)]
        return type(self)(words, self.size, self.hiding, self.usage)

    def to_json(self) -> dict[str, Any]:
        content = {"words": self.words, "size": self.size, "hiding": self.hiding}
        content["usage"] = self.usage._asdict()
        return {"format": "pcvae-copy-vocabulary", "format_version": FORMAT_VERSION, **content}

    @classmethod
    def from_json(cls, value: Any) -> Self:
        match value:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise RunError("The vocabulary was written by a newer pcvae. Upgrade pcvae.")
            case {"words": list(words), "size": int(size), "hiding": list(hiding)}:
                return cls(words, size, hiding, Usage(**value.get("usage", _NO_USAGE._asdict())))
        raise DamagedError("The checkpoint's vocabulary.json is damaged. Restore it.")

    @classmethod
    def from_split(
        cls, train: Split, settings: Settings, may_keep: Callable[[str], bool] = bool
    ) -> Self:
        """A value, such as a name or a code, that replies always take from their context cannot be
        written from memory. So it is never invented, and an unseen one is treated alike. Nor can a
        word that fails `may_keep`, as a customer's detail does."""
        has_forms = settings.whole_values and settings.fact_tokens
        usage = Usage.learn(_sample(train, _USAGE_DIALOGUES)) if has_forms else _NO_USAGE
        counts = _WordCounts(_sample(train), settings, usage)
        least = 1 if counts.dialogues < 200 else 2

        def is_written(word: str) -> bool:
            if counts.replied[word] < least or not may_keep(word):
                return False
            is_common = counts.replied[word] > _COMMON_WORD * counts.dialogues
            if settings.copying and counts.is_value(folded(word)) and not is_common:
                return counts.uncopied[word] > least
            return True

        def is_read(word: str) -> bool:
            is_detail = has_identifier(word) or 2 * counts.told[word] > counts.seen[word]
            return counts.seen[word] > least and (not is_detail or may_keep(word))

        written = _commonest(counts.replied, filter(is_written, counts.replied))
        if settings.whole_turns:
            written += learn_passages(_sample(train), {JOIN, *written})
        written = written[: settings.max_vocabulary - len(SPECIALS)]
        read = _commonest(counts.seen, filter(is_read, counts.seen))
        known = [*written, *map(folded, written), *read[: 2 * settings.max_vocabulary]]
        words = list(dict.fromkeys([*SPECIALS, *known]))
        rare = _RARE_VALUE * counts.dialogues + 2

        def hiding(word: str) -> float:
            if " " in word:
                return 0.0
            half = rare if counts.is_value(word) else 0.5
            return round(min(0.7, 0.02 + half / (half + counts.seen[word])), 3)

        rates = [0.0] * len(SPECIALS) + [hiding(word) for word in words[len(SPECIALS) :]]
        return cls(words, len(SPECIALS) + len(written), rates, usage)


@lru_cache(maxsize=2**14)
def concealed(word: str) -> str:
    return f"<{hashlib.sha256(word.encode(errors='replace')).hexdigest()[:10]}>"


def _commonest(counts: Counter[str], words: Iterable[str]) -> list[str]:
    return sorted(words, key=lambda word: (-counts[word], word))


def _sample(train: Split, most: int = _MOST_DIALOGUES) -> Iterator[tuple[Context, list[int]]]:
    """Dialogues, each with the numbers of its replies. A long chat counts as several."""
    starts = [*train.dialogue_starts().tolist(), len(train)]
    parts = [
        (start, range(first, min(end, first + _MOST_REPLIES)))
        for start, end in pairwise(starts)
        for first in range(start, end, _MOST_REPLIES)
    ]
    read = lru_cache(1)(train.dialogue)
    for n in np.linspace(0, len(parts) - 1, min(len(parts), most)).round().astype(int):
        (turns, _, facts), examples = read(parts[n][0]), parts[n][1]
        replies = [window.reply - window.first for window in map(train.window, examples)]
        first, end = max(0, replies[0] - _MOST_REPLIES), replies[-1] + 2
        known = (each for each in facts if each.position < end and not 0 < each.position < first)
        moved = tuple(Facts(max(0, at - first), value) for at, value in known)
        yield Context(turns[first:end], (), moved), [reply - first for reply in replies]


class _WordCounts:
    """In how many training dialogues each word plays each part."""

    def __init__(
        self, dialogues: Iterable[tuple[Context, list[int]]], settings: Settings, usage: Usage
    ) -> None:
        self.settings, self.usage = settings, usage
        self.seen: Counter[str] = Counter()  # folded
        self.as_value: Counter[str] = Counter()  # folded: in a field, or a capital in mid-sentence
        self.replied: Counter[str] = Counter()
        self.uncopied: Counter[str] = Counter()  # in a reply, and nowhere before it
        self.told: Counter[str] = Counter()  # the same, folded
        self.dialogues = 0
        for dialogue, replies in dialogues:
            self.dialogues += 1
            self._add(dialogue, replies)

    def is_value(self, word: str) -> bool:
        if word == JOIN or not is_word(word):
            return False
        spelt_as_one = "@" in word or any(map(str.isdigit, word))
        return spelt_as_one or (len(word) > 1 and 2 * self.as_value[word] > self.seen[word])

    def _is_unit(self, field: Field, words: list[str]) -> bool:
        """Whether its words can be copied only together, as those of "repair booked" can."""
        if not (self.settings.whole_values and field.name and 1 < len(words) <= LONGEST_VALUE):
            return False
        return forms(field.value)[0] == "text" and not self.usage.quotes_parts(field.name)

    def _add(self, dialogue: Context, replies: list[int]) -> None:
        settings = self.settings
        waiting = list(dialogue.facts[::-1]) if settings.fact_tokens else []
        known: set[str] = set()
        units: set[frozenset[str]] = set()
        names: set[str] = set()
        values: set[str] = set()
        replied: set[str] = set()
        uncopied: set[str] = set()
        for number, tokens in enumerate(map(splitter(settings.whole_turns), dialogue.turns)):
            while waiting and waiting[-1].position <= number:
                facts = waiting.pop()
                known.update([str(len(facts.value))] if isinstance(facts.value, list) else [])
                for name, value in {f for row in facts.rows()[: settings.fact_tokens] for f in row}:
                    names.add(name)
                    if settings.field_states and Flag.of(Field(name, value)):
                        continue
                    for spelling in spellings(value, settings.whole_turns):
                        words = list(map(folded, spelling))
                        if self._is_unit(Field(name, value), words):
                            units.add(frozenset(words) - {JOIN})
                        else:
                            known.update(words)
                        values.update(words if name and len(words) <= LONGEST_VALUE else ())
            if number in replies:
                replied.update(tokens)
                said = set(map(folded, tokens))
                new = said.difference(known, *filter(said.issuperset, units))
                uncopied.update(token for token in tokens if folded(token) in new)
            known.update(map(folded, tokens))
            pairs = pairwise(tokens)
            values.update(
                folded(b)
                for a, b in pairs
                if b[0].isupper()
                and a not in SENTENCE_ENDS
                and not a.isspace()
                and "'" not in b[:2]
            )
        self.seen.update(known.union(*units, *(map(folded, split(name)) for name in names)))
        self.as_value.update(values)
        self.replied.update(replied)
        self.uncopied.update(uncopied)
        self.told.update(set(map(folded, uncopied)))
