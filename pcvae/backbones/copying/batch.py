"""Prompts and replies as tensors. Prompts that begin alike share one dialogue."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from data_prep.dataset import PreparedData
from data_prep.vocabulary import BOS, EOS, PAD, SEP, UNK
from pcvae.backbones.copying.flags import name_stems, stem
from pcvae.backbones.copying.segments import Dialogue, Prompt
from pcvae.backbones.copying.source import BLANK, HIDDEN, NO, YES, Source
from pcvae.backbones.copying.values import Value
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.packing import Ids, Packed, pack, to_device
from pcvae.settings.fields import Settings
from pcvae.text.tokens import SENTENCE_ENDS, folded, shape, split, splitter

SHAPES = 128


@dataclass(frozen=True)
class _Extended(Packed):
    def to(self, device: torch.device) -> Self:
        if device.type == "cpu":
            return self
        own = {f.name: getattr(self, f.name) for f in fields(self)[len(fields(Packed)) :]}
        moved: Any = {name: v.to(device) for name, v in own.items() if isinstance(v, Packed)}
        for name, values in own.items():
            if isinstance(values, Tensor):
                moved[name] = to_device(values, device)
        return replace(super().to(device), **moved)


@dataclass(frozen=True)
class Sources(_Extended):
    """B contexts. As a `Packed`, which a latent part may read, it holds their latest turns."""

    segments: Packed  # the N tokens of all segments, as rows of `features`
    mirror: Tensor  # (N,) the token at the same place from the segment's other end
    features: Tensor  # (U, 6) word, shape, role, field, state and bag
    field_words: Tensor  # (F, W)
    bags: Tensor  # (K, W) the words of each value that has several; the first has none
    dialogues: Packed  # G sequences of segments, the one with most tokens first
    lengths: list[int]  # each dialogue's tokens
    places: Tensor  # (G, L) where each token is among the N
    segment_numbers: Tensor  # (G, L) within the dialogue; padding has the last
    keys: Tensor  # (G, L) checksums of the folded tokens
    columns: Tensor  # (G, L) each token's id as an output
    copied: list[list[str]]  # each dialogue's X words
    owners: Ids  # (B,) each context's dialogue; on the host, which lays out the queries
    ends: Tensor  # (B,) its number of tokens
    latest: Tensor  # (B, 2) its last segment and its last turn
    relations: Tensor  # (B, S, 2)
    focus: Tensor  # (B,) the segment of the row in hand, or -1
    token_fields: Tensor  # (G, L) as rows of `field_words`
    asked: Tensor  # (B, F) the share of each field's name that the last turn has


@dataclass(frozen=True)
class Targets(_Extended):
    """Replies. A word can be written from the vocabulary, copied, or both."""

    inputs: Tensor  # (N,) the word before each token, as the decoder reads it
    input_keys: Tensor  # (N,)
    columns: Tensor  # (N,) the source word that may be copied, or -1
    contexts: Ids  # (N,) `rows`, on the host


@lru_cache(maxsize=2**16)
def word_key(token: str) -> int:
    return zlib.crc32(folded(token).encode(errors="replace")) >> 1


@lru_cache(maxsize=2**16)
def _shape_id(token: str) -> int:
    return zlib.crc32(shape(token.partition(" ")[0]).encode(errors="replace")) % SHAPES


class Collation:
    def __init__(
        self, prompts: Sequence[Prompt], vocabulary: CopyVocabulary, settings: Settings
    ) -> None:
        self.prompts, self.vocabulary, self.settings = prompts, vocabulary, settings
        longest: list[Prompt] = []
        self.owners = [0] * len(prompts)
        sizes = [sum(len(segment.tokens) for segment in prompt) for prompt in prompts]
        for number in sorted(range(len(prompts)), key=lambda n: -sizes[n]):
            prompt = prompts[number]
            matches = (n for n, each in enumerate(longest) if each[: len(prompt)] == prompt)
            self.owners[number] = next(matches, len(longest))
            if self.owners[number] == len(longest):
                longest.append(prompt)
        self.ends, self.shared = sizes, [Source(each, vocabulary) for each in longest]

    def sources(self) -> Sources:
        shared, vocabulary = self.shared, self.vocabulary
        tokens = [token for each in shared for token in each.tokens]
        field_ids: dict[str, int] = {"": 0}
        described = [each.described(field_ids, self.settings.field_states) for each in shared]
        roles, names, states = np.concatenate(described, 1)
        values = {t: t.words for t in tokens if isinstance(t, Value) and t.words}
        bags: dict[str, int] = {token: id for id, token in enumerate(values, 1)}
        known = {
            token: (
                vocabulary.input_id(token),
                _shape_id(token),
                word_key(token),
                bags.get(token, 0),
            )
            for token in set(tokens)
        }
        words, shapes, keys, own_bags = np.array([known[token] for token in tokens]).T
        is_state = np.isin(states, (YES, NO, BLANK))  # and the same however it is spelt
        words[is_state], shapes[is_state] = UNK, 0
        table = np.stack([words, shapes, roles, names, states, own_bags], 1)
        combined = np.ravel_multi_index(tuple(table.T), table.max(0) + 1)
        _, distinct, feature_rows = np.unique(combined, return_index=True, return_inverse=True)

        sizes = np.array([len(segment.tokens) for each in shared for segment in each.segments])
        segments = _pack_ranges(sizes)
        packed_order = segments.tokens.numpy()
        places = np.argsort(packed_order)
        mirrored = np.repeat(2 * np.cumsum(sizes) - sizes - 1, sizes) - np.arange(len(tokens))
        counts, lengths = [len(each.segments) for each in shared], [e.ends[-1] for e in shared]
        firsts = np.cumsum([0, *counts])
        numbers = np.repeat(np.concatenate([np.arange(count) for count in counts]), sizes)
        columns = np.array([each.columns[token] for each in shared for token in each.tokens])

        relations = np.full((len(self.prompts), max(counts) + 1, 2), HIDDEN)
        latest, last_turns, focus, asked = [], [], [], []
        for number, (prompt, owner) in enumerate(zip(self.prompts, self.owners, strict=True)):
            source, count = shared[owner], len(prompt)
            relations[number, :count] = source.relations(count)
            turn = source.last_turn(count)
            latest.append((firsts[owner] + count - 1, firsts[owner] + turn))
            last_turns.append(np.array([*map(vocabulary.output_id, prompt[turn].tokens), SEP]))
            focus.append(source.focus(count) or -1)
            asked.append(set(map(stem, prompt[turn].tokens)))
        return Sources(
            **vars(pack(last_turns)),
            segments=replace(segments, tokens=torch.from_numpy(feature_rows[packed_order])),
            mirror=torch.from_numpy(places[mirrored[packed_order]]),
            features=torch.from_numpy(table[distinct]),
            field_words=self._words(split(name)[:8] for name in field_ids),
            bags=self._words([(), *values.values()]),
            dialogues=_pack_ranges(np.array(counts)),
            lengths=lengths,
            places=_padded(places, lengths, 0),
            segment_numbers=_padded(numbers, lengths, max(counts)),
            keys=_padded(keys, lengths, -1).int(),
            columns=_padded(columns, lengths, 0).int(),
            copied=[each.copied for each in shared],
            owners=np.array(self.owners),
            ends=torch.tensor(self.ends),
            latest=torch.tensor(latest),
            relations=torch.from_numpy(relations),
            focus=torch.tensor(focus),
            token_fields=_padded(names, lengths, 0),
            asked=_shares(asked, list(map(name_stems, field_ids))),
        )

    def _words(self, texts: Iterable[Sequence[str]]) -> Tensor:
        ids = [list(map(self.vocabulary.input_id, words)) for words in texts]
        return _padded(np.fromiter(chain(*ids), int), [*map(len, ids)], PAD)

    def outputs(self, context: int, text: str) -> list[int]:
        """The ids by which the model would write a text."""
        return list(map(self.shared[self.owners[context]].output, self._written(context, text)))

    def _written(self, context: int, text: str) -> list[str]:
        words = splitter(self.settings.whole_turns)(text)
        return self.shared[self.owners[context]].as_written(words, len(self.prompts[context]))

    def targets(self, replies: Sequence[str]) -> Targets:
        rows, sizes, vocabulary, settings = [], [], self.vocabulary, self.settings
        for number, (text, prompt) in enumerate(zip(replies, self.prompts, strict=True)):
            reply, source = self._written(number, text), self.shared[self.owners[number]]
            before, previous = (BOS, -2), "."
            for token in reply[: settings.turn_tokens]:
                id = vocabulary.output_id(token)
                # An ordinary word is not copied in another case; a name or a number is.
                any_spelling = id == UNK or not (token.islower() or previous[-1] in SENTENCE_ENDS)
                rows.append((id, *before, source.column(token, len(prompt), any_spelling)))
                before, previous = (vocabulary.input_id(token), word_key(token)), token
            is_ended = len(reply) <= settings.turn_tokens or settings.end_cut_replies
            rows += [(EOS, *before, -1)] * is_ended
            sizes.append(min(len(reply), settings.turn_tokens) + is_ended)
        packed = _pack_ranges(np.array(sizes))
        ids, inputs, keys, columns = torch.tensor(rows)[packed.tokens].T.contiguous()
        layout: dict[str, Any] = vars(packed) | {"tokens": ids, "contexts": packed.rows.numpy()}
        return Targets(**layout, inputs=inputs, input_keys=keys.int(), columns=columns.int())


def _shares(turns: Sequence[set[str]], names: Sequence[frozenset[str]]) -> Tensor:
    """(B, F) how much of each name each turn has."""
    shares = np.zeros((len(turns), len(names)), np.float32)
    for field, stems in enumerate(names):
        for each in sorted(stems):
            shares[[each in turn for turn in turns], field] += 1 / len(stems)
    return torch.from_numpy(shares)


def _pack_ranges(sizes: np.ndarray) -> Packed:
    """Sequences of these sizes, whose tokens count up from 0."""
    return pack(np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1]))


def _padded(values: np.ndarray, lengths: list[int], fill: int) -> Tensor:
    table = np.full((len(lengths), max(1, *lengths)), fill)
    table[np.arange(table.shape[1]) < np.array(lengths)[:, None]] = values
    return torch.from_numpy(table)


class CopyExamples(Examples):
    vocabulary: CopyVocabulary

    def __init__(
        self, data: PreparedData, split: str, vocabulary: CopyVocabulary, settings: Settings
    ) -> None:
        texts = data.split(split)
        super().__init__(
            data, split, vocabulary, settings, lambda t: vocabulary.read(texts.text(t))
        )

    def batch(self, examples: Iterable[int]) -> Batch:
        numbers = [int(example) for example in examples]
        dialogues: dict[int, Dialogue] = {}
        prompts, replies = [], []
        for number in numbers:
            first, reply, _ = self.split.window(number)
            if first not in dialogues:
                dialogues[first] = Dialogue(
                    self.split.dialogue(number), self.settings, self.vocabulary
                )
            prompts.append(dialogues[first].prompt(reply - first))
            replies.append(dialogues[first].context.turns[reply - first])
        collation = Collation(prompts, self.vocabulary, self.settings)
        return self.labelled(numbers, collation.sources(), collation.targets(replies))
