"""A split's examples in a model's own vocabulary, and batches of them."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from data_prep.dataset import PreparedData
from data_prep.vocabulary import EOS, SEP, UNK, Vocabulary
from pcvae.inputs.packing import Ids, Packed, pack
from pcvae.pretrained.pieces import Pieces
from pcvae.settings.fields import Settings
from pcvae.variants import find_variant

ModelVocabulary = Vocabulary | Pieces

NO_ACT = -1

_SEP, _EOS = np.array([SEP]), np.array([EOS])


@dataclass(frozen=True)
class Batch:
    context: Packed
    reply: Packed  # ends with EOS
    acts: Tensor | None = None  # (B,) see Examples.act; for a variant that needs_acts
    future: Packed | None = None  # see Examples.future; for a variant that needs_future

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            self.context.to(device),
            self.reply.to(device),
            None if self.acts is None else self.acts.to(device, non_blocking=True),
            None if self.future is None else self.future.to(device),
        )


def join_turns(turns: Sequence[Ids], settings: Settings) -> Ids:
    """A context as the encoder reads it: the last turns, each cut to its end and closed by SEP."""
    recent = turns[-settings.context_turns :]
    return np.concatenate([p for turn in recent for p in (turn[-settings.turn_tokens :], _SEP)])


class Examples:
    def __init__(
        self, data: PreparedData, split: str, vocabulary: ModelVocabulary, settings: Settings
    ) -> None:
        self.split = data.split(split)
        self.vocabulary = vocabulary
        self.settings = settings
        self._pieces = vocabulary.turns(data, split) if isinstance(vocabulary, Pieces) else None
        # Stored ids serve only a model trained on this vocabulary; any other matches by text.
        self._ids_match = vocabulary.words == data.vocabulary.words[: len(vocabulary)]
        ids = np.arange(len(data.vocabulary))
        self._model_ids = np.where(ids < len(vocabulary), ids, UNK)

    def __len__(self) -> int:
        return len(self.split)

    def tokens(self, turn: int) -> Ids:
        if self._pieces is not None:
            return self._pieces[turn].values.to_numpy()
        if self._ids_match:
            return self._model_ids[self.split.tokens(turn)]
        return self.vocabulary.read(self.split.text(turn))

    def context_turns(self, example: int) -> range:
        first, reply, _ = self.split.window(example)
        return range(max(first, reply - self.settings.context_turns), reply)

    def context(self, example: int) -> Ids:
        return join_turns([self.tokens(t) for t in self.context_turns(example)], self.settings)

    def context_texts(self, example: int) -> list[str]:
        return [self.split.text(turn) for turn in self.context_turns(example)]

    def reply(self, example: int) -> Ids:
        tokens = self.tokens(self.split.window(example).reply)
        return np.concatenate([tokens[: self.settings.turn_tokens], _EOS])

    def act(self, example: int) -> int:
        """A checksum of the name of the reply's act, which is the same in every corpus."""
        name = self.split.act(self.split.window(example).reply)
        return NO_ACT if name is None else zlib.crc32(name.encode())

    def future(self, example: int) -> Ids:
        """The turns after the reply, the nearest last, each closed by SEP; or else SEP alone."""
        _, reply, end = self.split.window(example)
        turns = range(reply + 1, end)[: self.settings.future_turns]
        cut = [self.tokens(turn)[: self.settings.turn_tokens] for turn in reversed(turns)]
        return np.concatenate([part for turn in cut for part in (turn, _SEP)] or [_SEP])

    def batch(self, examples: Iterable[int]) -> Batch:
        numbers, variant = [int(example) for example in examples], find_variant(self.settings.model)
        return Batch(
            context=pack([self.context(example) for example in numbers]),
            reply=pack([self.reply(example) for example in numbers]),
            acts=torch.tensor([self.act(n) for n in numbers]) if variant.needs_acts else None,
            future=pack([self.future(n) for n in numbers]) if variant.needs_future else None,
        )
