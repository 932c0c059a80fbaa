"""A Hugging Face tokeniser, numbered as every other vocabulary is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from data_prep.vocabulary import SPECIALS, UNK
from pcvae.text.tokens import tidy_lines

OFFSET = len(SPECIALS)  # our id of the first piece


class Pieces(ABC):
    """Our specials, then `pieces`, which has each by the tokeniser's own id."""

    unknown_id: int | None = UNK  # what a character that the tokeniser lacks is read as
    keeps_lines = False

    def __init__(self, backend: Any, pieces: Mapping[int, str]) -> None:
        backend.no_padding()
        backend.no_truncation()
        self.backend, self.their_ids = backend, list(pieces)
        self.words = [*SPECIALS, *pieces.values()]

    def __len__(self) -> int:
        return len(self.words)

    @abstractmethod
    def read(self, text: str) -> np.ndarray: ...

    def text(self, ids: Iterable[int]) -> str:
        theirs = [self.their_ids[id - OFFSET] for id in ids if id >= OFFSET]
        return self.tidy(self.backend.decode(theirs))

    def tidy(self, text: str) -> str:
        return (
            tidy_lines(text.encode(errors="replace").decode()) if self.keeps_lines else tidy(text)
        )

    def unknown(self, text: str) -> list[str]:
        """The words with a character that the tokeniser lacks. Most lack none."""
        if self.unknown_id is None:
            return []
        return [word for word in dict.fromkeys(text.split()) if self.unknown_id in self.read(word)]


def tidy(text: str) -> str:
    """Prepared turns and typed ones must agree on white space, which some tokenisers keep."""
    return " ".join(text.encode(errors="replace").decode().split())
