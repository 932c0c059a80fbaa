"""The words a model knows, and how each is usually written."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from data_prep.errors import DataError
from data_prep.tokenizer import detokenize, tokenize

PAD, UNK, BOS, EOS, SEP = range(5)
SPECIALS = ("<pad>", "<unk>", "<bos>", "<eos>", "<sep>")
FORMAT_VERSION = 1


class Vocabulary:
    """`words[id]` is a lower-cased token: the specials first, then by frequency."""

    def __init__(self, words: Iterable[str], casing: Mapping[str, str] | None = None) -> None:
        self.words = [*SPECIALS, *(word for word in words if word not in SPECIALS)]
        self._casing = dict(casing or {})
        # The specials are left out, so that no text can spell one.
        self._ids = {word: id for id, word in enumerate(self.words) if id >= len(SPECIALS)}

    @classmethod
    def from_counts(
        cls, counts: Counter[str], written: Counter[str], size: int, min_count: int
    ) -> "Vocabulary":
        """The commonest words, `size` with the specials; `written` counts mid-sentence forms."""
        common = (word for word, count in counts.items() if count >= min_count)
        words = sorted(common, key=lambda word: (-counts[word], word))[: size - len(SPECIALS)]
        # The commonest form is assigned last; a tie goes to lower case.
        usual = {form.lower(): form for form in sorted(written, key=lambda f: (written[f], f))}
        return cls(words, {word: usual[word] for word in words if usual.get(word, word) != word})

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.to_json() == other.to_json()

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, UNK) for token in tokens]

    def read(self, text: str) -> np.ndarray:
        return np.array(self.encode(tokenize(text)), np.int64)

    def unknown(self, text: str) -> list[str]:
        return [word for word in dict.fromkeys(tokenize(text)) if word not in self]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.words[id] for id in ids]

    def text(self, ids: Iterable[int]) -> str:
        """Readable text, each word in its usual case. Of the specials only <unk> is shown."""
        words = self.decode(id for id in ids if id not in (PAD, BOS, EOS, SEP))
        return detokenize(self._casing.get(word, word) for word in words)

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "words": self.words, "casing": self._casing}

    @classmethod
    def from_json(cls, value: Any) -> "Vocabulary":
        match value:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise DataError("The vocabulary was written by a newer pcvae. Upgrade pcvae.")
            case {"format_version": int(), "words": list(words), "casing": dict(casing)} if tuple(
                words[: len(SPECIALS)]
            ) == SPECIALS and all(isinstance(word, str) for word in (*words, *casing.values())):
                return cls(words, casing)
        raise DataError("The vocabulary is damaged. Restore it or make it again.")
