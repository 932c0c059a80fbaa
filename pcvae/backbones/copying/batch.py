"""Features to a batch's tensors, by array operations alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from data_prep.dataset import PreparedData
from data_prep.vocabulary import PAD, SEP, UNK
from pcvae.backbones.copying.features import WIDTHS, Pass, read_examples
from pcvae.backbones.copying.source import HIDDEN
from pcvae.backbones.copying.store import Store
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.packing import Ids, Packed, pack_joined, padded, to_device
from pcvae.settings.fields import Settings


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
    copied: list[list[str]]  # each dialogue's X words, for decoding
    owners: Ids  # (B,) each context's dialogue; on the host, which lays out the queries
    ends: Tensor  # (B,) its number of tokens
    latest: Tensor  # (B, 2) its last segment and its last turn
    relations: Tensor  # (B, S, 2)
    focus: Tensor  # (B,) the segment of the row in hand, or -1
    token_fields: Tensor  # (G, L) as columns of `asked`
    asked: Tensor  # (B, F) the share of each field's name that the last turn has


@dataclass(frozen=True)
class Targets(_Extended):
    """Replies. A word can be written from the vocabulary, copied, or both."""

    inputs: Tensor  # (N,) the word before each token, as the decoder reads it
    input_keys: Tensor  # (N,)
    columns: Tensor  # (N,) the source word that may be copied, or -1
    contexts: Ids  # (N,) `rows`, on the host


class Collation:
    """`seats` (B, 2) picks prompts of the passes. Each pass is read as far as its longest."""

    def __init__(self, passes: Sequence[Pass], seats: Ids) -> None:
        width, (owners, places) = WIDTHS["prompts"], seats.T
        own = np.array([passes[n].prompts[width * at :][:2] for n, at in seats.tolist()])
        reach = np.zeros((len(passes), 2), np.int64)
        np.maximum.at(reach, owners, own)
        self.order = order = np.argsort(-reach[:, 1], kind="stable")
        self.owners, (self.counts, self.lengths) = order.argsort()[owners], reach[order].T
        cut = [
            passes[n]._replace(
                tokens=passes[n].tokens[: WIDTHS["tokens"] * length], sizes=passes[n].sizes[:count]
            )
            for n, (count, length) in zip(order.tolist(), reach[order].tolist(), strict=True)
        ]
        tables, self._firsts = [], {}
        for name, parts in zip(Pass._fields, zip(*cut, strict=True), strict=True):
            width = WIDTHS.get(name, 1)
            table = np.concatenate(parts)
            tables.append(table.reshape(-1, width) if width > 1 else table)
            if name in ("fields", "bags", "prompts"):
                self._firsts[name] = _starts(np.array([len(part) // width for part in parts]))
        self.all = Pass(*tables)
        self._chosen = self._firsts["prompts"][self.owners] + places

    def _of_prompts(self, table: np.ndarray, column: int) -> tuple[np.ndarray, Ids]:
        """The chosen prompts' rows of a table, and how many each has."""
        sizes = self.all.prompts[:, column]
        return table[_ranges(_starts(sizes)[self._chosen], sizes[self._chosen])], sizes[
            self._chosen
        ]

    def sources(self, words: int, copied: Sequence[list[str]] = ()) -> Sources:
        """`words` is the size of the vocabulary, and `copied` has each pass's other words."""
        tokens, sizes, lengths = self.all.tokens, self.all.sizes.astype(np.int64), self.lengths
        names, keys, columns = tokens[:, 3], tokens[:, 6], tokens[:, 7]
        table = tokens[:, :6].astype(np.int64)
        for column, name in (3, "fields"), (5, "bags"):
            table[:, column] += self._firsts[name].repeat(lengths) * (table[:, column] > 0)
        combined = np.ravel_multi_index(tuple(table.T), table.max(0) + 1)
        _, distinct, feature_rows = np.unique(combined, return_index=True, return_inverse=True)

        count, starts = np.arange(len(tokens)), _starts(sizes)
        segments = pack_joined(count, sizes)
        packed_order, places = segments.tokens.numpy(), np.empty_like(count)
        places[packed_order] = count
        mirrored = np.repeat(2 * starts + sizes - 1, sizes) - count
        numbers = _ranges(np.zeros_like(self.counts), self.counts).repeat(sizes)

        counts, ends, turns, focus = self.all.prompts[self._chosen, :4].T.astype(np.int64)
        latest = _starts(self.counts)[self.owners, None] + np.stack([counts - 1, turns], 1)
        turn_sizes = sizes[latest[:, 1]] + 1
        last_turns = columns.take(_ranges(starts[latest[:, 1]], turn_sizes), mode="clip")
        last_turns[last_turns >= words] = UNK
        last_turns[turn_sizes.cumsum() - 1] = SEP
        relations, _ = self._of_prompts(self.all.relations, 0)
        return Sources(
            **vars(pack_joined(last_turns, turn_sizes)),
            segments=replace(segments, tokens=torch.from_numpy(feature_rows[packed_order])),
            mirror=torch.from_numpy(places[mirrored[packed_order]]),
            features=torch.from_numpy(table[distinct]),
            field_words=_narrowed(self.all.fields),
            bags=_narrowed(self.all.bags),
            dialogues=pack_joined(np.arange(len(sizes)), self.counts),
            lengths=lengths.tolist(),
            places=padded(places, lengths, 0),
            segment_numbers=padded(numbers, lengths, self.counts.max()),
            keys=padded(keys, lengths, -1),
            columns=padded(columns, lengths, 0),
            copied=[copied[n] for n in self.order] if copied else [],
            owners=self.owners,
            ends=torch.from_numpy(ends),
            latest=torch.from_numpy(latest),
            relations=padded(relations.astype(np.int64), counts, HIDDEN, spare=1),
            focus=torch.from_numpy(focus),
            token_fields=padded(names.astype(np.int64), lengths, 0),
            asked=padded(*self._of_prompts(self.all.asked, 4), 0),
        )

    def targets(self) -> Targets:
        rows, sizes = self._of_prompts(self.all.replies, 5)
        packed = pack_joined(np.arange(len(rows)), sizes)
        ids, inputs, keys, columns = torch.from_numpy(rows[packed.tokens.numpy()].T.copy())
        layout: dict[str, Any] = vars(packed) | {"tokens": ids.long()}
        return Targets(
            **layout,
            inputs=inputs.long(),
            input_keys=keys,
            columns=columns,
            contexts=packed.rows.numpy(),
        )

    def terms(self) -> Tensor:
        return padded(*self._of_prompts(self.all.terms, 6), 0)


def _starts(sizes: Ids) -> Ids:
    return sizes.cumsum() - sizes


def _ranges(starts: Ids, sizes: Ids) -> Ids:
    return (starts - _starts(sizes)).repeat(sizes) + np.arange(sizes.sum())


def _narrowed(words: Ids) -> Tensor:
    return torch.from_numpy(words[:, : max(1, (words != PAD).any(0).sum())].astype(np.int64))


class CopyExamples(Examples):
    vocabulary: CopyVocabulary

    def __init__(
        self, data: PreparedData, split: str, vocabulary: CopyVocabulary, settings: Settings
    ) -> None:
        texts = data.split(split)
        super().__init__(
            data, split, vocabulary, settings, lambda t: vocabulary.read(texts.text(t))
        )
        self._store: Store | None = None

    def prepare(self, uses: float) -> None:
        store = Store(self.data, self.split.name, self.vocabulary, self.settings)
        if uses >= len(self) or store.is_cached():
            store.open(torch.get_num_threads())
            self._store = store

    def batch(self, examples: Iterable[int]) -> Batch:
        numbers = [int(example) for example in examples]
        if self._store is None:
            passes, seats, _ = read_examples(self.split, numbers, self.vocabulary, self.settings)
        else:
            passes, seats = self._store.take(numbers)
        collation = Collation(passes, seats)
        sources, targets = collation.sources(len(self.vocabulary)), collation.targets()
        return self.labelled(numbers, sources, targets, collation.terms())
