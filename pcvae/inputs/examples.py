"""A split's examples in a model's own vocabulary, and batches of them."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from data_prep.context import Context
from data_prep.dataset import PreparedData
from data_prep.vocabulary import EOS, SEP, UNK
from pcvae.inputs.facts import Excerpt, fitted
from pcvae.inputs.packing import Ids, Packed, pack, padded, to_device
from pcvae.plans.terms import plan_terms
from pcvae.settings.fields import Settings
from pcvae.text.tokens import ModelVocabulary
from pcvae.variants import find_variant

NO_ACT = -1

_SEP, _EOS = np.array([SEP]), np.array([EOS])


@dataclass(frozen=True)
class Batch:
    context: Packed
    reply: Packed  # ends with EOS, unless it was cut
    acts: Tensor | None = None  # (B,) see Examples.act; for a variant that needs_acts
    future: Packed | None = None  # see Examples.future; for a variant that needs_future
    terms: Tensor | None = None  # (B, T) see `plan_terms`; for named plans

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            self.context.to(device),
            self.reply.to(device),
            None if self.acts is None else self.acts.to(device, non_blocking=True),
            None if self.future is None else self.future.to(device),
            None if self.terms is None else to_device(self.terms, device),
        )


def term_rows(replies: Iterable[str]) -> Tensor:
    rows = list(map(plan_terms, replies))
    return padded(np.concatenate(rows, dtype=np.int32), np.array(list(map(len, rows))), 0)


def context_ids(context: Context, vocabulary: ModelVocabulary, settings: Settings) -> Ids:
    turns = [vocabulary.read(turn) for turn in context.turns[-settings.context_turns :]]
    return _join(turns, lambda: context, vocabulary, settings)


def _join(
    turns: Sequence[Ids],
    context: Callable[[], Context],
    vocabulary: ModelVocabulary,
    settings: Settings,
) -> Ids:
    """The facts, latest first, then the turns, each cut to its end. SEP closes each."""
    ids = np.concatenate([p for turn in turns for p in (turn[-settings.turn_tokens :], _SEP)])
    ids = ids[-settings.context_tokens :]  # 0 keeps all
    if not (settings.fact_tokens and (whole := context()).facts):
        return ids

    def write(excerpt: Excerpt, most: int) -> tuple[str, int]:
        """Cut by whole words, and counted with the mark that follows."""
        rows = [", ".join(": ".join(filter(None, field)) for field in row) for row in excerpt.rows]
        count = [] if excerpt.found is None else [f"results: {excerpt.found}"]
        words = "; ".join(count + rows).split(maxsplit=most)[:most]
        size = len(vocabulary.read(" ".join(words))) + 1
        if settings.named_rows_first and size > most:
            return " ".join(words[: len(words) * (most - 1) // size]), most
        return " ".join(words), size

    texts = fitted(whole, settings, settings.fact_tokens, write)
    known = vocabulary.read(" | ".join(text for _, text in reversed(texts)))
    return np.concatenate([known[: settings.fact_tokens - 1], _SEP, ids])


class Examples:
    """`tokens` gives a turn's ids, for a vocabulary that keeps its own."""

    def __init__(
        self,
        data: PreparedData,
        split: str,
        vocabulary: ModelVocabulary,
        settings: Settings,
        tokens: Callable[[int], Ids] | None = None,
    ) -> None:
        self.data, self.split = data, data.split(split)
        self.vocabulary = vocabulary
        self.settings = settings
        self.tokens = tokens or self._tokens
        # Stored ids serve only a model trained on this vocabulary; any other matches by text.
        is_same = vocabulary.words == data.vocabulary.words[: len(vocabulary)]
        self._ids_match = is_same and self.split.has_ids
        ids = np.arange(len(data.vocabulary))
        self._model_ids = np.where(ids < len(vocabulary), ids, UNK)

    def __len__(self) -> int:
        return len(self.split)

    def prepare(self, uses: float) -> None:
        """Before so many examples are asked for, do any work that would then pay."""

    def _tokens(self, turn: int) -> Ids:
        if self._ids_match:
            return self._model_ids[self.split.tokens(turn)]
        return self.vocabulary.read(self.split.text(turn))

    def context_turns(self, example: int) -> range:
        first, reply, _ = self.split.window(example)
        return range(max(first, reply - self.settings.context_turns), reply)

    def context(self, example: int) -> Ids:
        turns = [self.tokens(turn) for turn in self.context_turns(example)]
        return _join(turns, lambda: self.split.context(example), self.vocabulary, self.settings)

    def context_texts(self, example: int) -> list[str]:
        return [self.split.text(turn) for turn in self.context_turns(example)]

    def reply(self, example: int) -> Ids:
        tokens = self.tokens(self.split.window(example).reply)
        if len(tokens) > self.settings.turn_tokens and not self.settings.end_cut_replies:
            return tokens[: self.settings.turn_tokens]
        return np.concatenate([tokens[: self.settings.turn_tokens], _EOS])

    def reply_text(self, example: int) -> str:
        return self.split.text(self.split.window(example).reply)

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
        numbers = [int(example) for example in examples]
        contexts = pack([self.context(example) for example in numbers])
        return self.labelled(numbers, contexts, pack([self.reply(example) for example in numbers]))

    def labelled(
        self, numbers: Sequence[int], context: Packed, reply: Packed, terms: Tensor | None = None
    ) -> Batch:
        """The batch, with whatever else the variant needs."""
        variant = find_variant(self.settings.model)
        if terms is None and self.settings.named_plans:
            terms = term_rows(map(self.reply_text, numbers))
        return Batch(
            context,
            reply,
            acts=torch.tensor([self.act(n) for n in numbers]) if variant.needs_acts else None,
            future=pack([self.future(n) for n in numbers]) if variant.needs_future else None,
            terms=terms,
        )
