"""A split's examples in a model's own vocabulary, and batches of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from data_prep.dataset import PreparedData
from data_prep.tokenizer import tokenize
from data_prep.vocabulary import EOS, SEP, UNK, Vocabulary
from pcvae.inputs.packing import Ids, Packed, pack
from pcvae.settings.fields import Settings

_SEP, _EOS = np.array([SEP]), np.array([EOS])


@dataclass(frozen=True)
class Batch:
    context: Packed
    reply: Packed  # ends with EOS

    def to(self, device: torch.device) -> "Batch":
        return replace(self, context=self.context.to(device), reply=self.reply.to(device))


def join_turns(turns: Sequence[Ids], settings: Settings) -> Ids:
    """A context as the encoder reads it: the last turns, each cut to its end and closed by SEP."""
    recent = turns[-settings.context_turns :]
    return np.concatenate([p for turn in recent for p in (turn[-settings.turn_tokens :], _SEP)])


class Examples:
    def __init__(
        self, data: PreparedData, split: str, vocabulary: Vocabulary, settings: Settings
    ) -> None:
        self.split = data.split(split)
        self.vocabulary = vocabulary
        self.settings = settings
        # Stored ids serve only a model trained on this vocabulary; any other matches by text.
        self._ids_match = vocabulary.words == data.vocabulary.words[: len(vocabulary)]
        ids = np.arange(len(data.vocabulary))
        self._model_ids = np.where(ids < len(vocabulary), ids, UNK)

    def __len__(self) -> int:
        return len(self.split)

    def tokens(self, turn: int) -> Ids:
        if self._ids_match:
            return self._model_ids[self.split.tokens(turn)]
        return np.array(self.vocabulary.encode(tokenize(self.split.text(turn))), np.int64)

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

    def batch(self, examples: Iterable[int]) -> Batch:
        numbers = [int(example) for example in examples]
        return Batch(
            context=pack([self.context(example) for example in numbers]),
            reply=pack([self.reply(example) for example in numbers]),
        )
