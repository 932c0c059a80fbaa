"""Prompts and replies as tensors. Prompts that begin alike share one dialogue."""

import re
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from data_prep.dataset import PreparedData
from data_prep.vocabulary import BOS, EOS, PAD, SEP, UNK
from pcvae.backbones.copying.segments import COUNT, ROW, START, TURN, Dialogue, Prompt
from pcvae.backbones.copying.values import Value
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.grounding import english
from pcvae.grounding.rows import Phrase, Phrases, Row, longest
from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.packing import Ids, Packed, pack, to_device
from pcvae.settings.fields import Settings
from pcvae.text.tokens import SENTENCE_ENDS, folded, join, shape, split, splitter

SHAPES = 128
_RANKS = 5
ROLES = 4 * (ROW + _RANKS)  # a segment's kind or rank; starts a field; was said in an earlier turn
WORD, VALUE, YES, NO, ZERO, NEGATIVE, BLANK = STATES = range(7)

# How a segment stands to a reply. A turn, by how long ago it was said. Facts, by how long ago they
# came and whether later ones followed, and a row also by how long ago a turn named it.
_AGES = 8
HIDDEN, _OLD_FACTS, _NEW_FACTS, _NAMED = 0, 2 + _AGES, 2 + 2 * _AGES, 2 + 3 * _AGES
RELATIONS = _NAMED + 1 + _AGES

_ZERO, _NEGATIVE = re.compile(r"\W?0+([.,]0+)?"), re.compile(r"\W?[-−]\W?\d")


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


@lru_cache(maxsize=2**14)
def _state(value: str) -> int:
    """Of a field's value."""
    kinds = {YES: english.YES, NO: english.NO, BLANK: english.BLANKS}
    if named := [state for state, words in kinds.items() if value.lower() in words]:
        return named[0]
    return ZERO if _ZERO.fullmatch(value) else NEGATIVE if _NEGATIVE.match(value) else VALUE


class _Shared:
    """One dialogue, and what its prompts need of it."""

    def __init__(self, segments: Prompt, vocabulary: CopyVocabulary) -> None:
        self.segments = segments
        self.ends = list(accumulate(len(segment.tokens) for segment in segments))
        self.tokens = [token for segment in segments for token in segment.tokens]
        self.first = dict(
            zip(reversed(self.tokens), reversed(range(len(self.tokens))), strict=True)
        )
        self.columns = {token: vocabulary.output_id(token) for token in dict.fromkeys(self.tokens)}
        self.copied = [token for token, id in self.columns.items() if id == UNK]
        self.columns.update((token, id) for id, token in enumerate(self.copied, len(vocabulary)))
        self.spellings: dict[str, list[str]] = {}
        for token in self.columns:
            self.spellings.setdefault(folded(token), []).append(token)
        self.turns_before = [0, *accumulate(segment.kind == TURN for segment in segments)]
        self.namings: dict[Row, list[int]] = {}
        for segment, turn in zip(segments, self.turns_before, strict=False):
            for row in segment.names:
                self.namings.setdefault(row, []).append(turn)

    def described(self, field_ids: dict[str, int], reads_states: bool) -> list[list[int]]:
        """Each token's role, field and state. Nothing in them depends on a later segment."""
        roles: list[int] = []
        names: list[int] = []
        states: list[int] = []
        said: set[str] = set()
        for segment in self.segments:
            words, start = list(map(folded, segment.tokens)), len(roles)
            kind = 4 * (segment.kind + min(segment.row[1], _RANKS - 1))
            roles += [kind + (word in said) for word in words]
            states += [VALUE if isinstance(token, Value) else WORD for token in segment.tokens]
            for name, size in segment.fields or [("", len(words))]:
                names += [field_ids.setdefault(name, len(field_ids))] * size
                roles[start] += 2
                if reads_states and name and states[start] == VALUE:
                    states[start] = _state(self.tokens[start].given)  # type: ignore[attr-defined]
                start += size
            if segment.kind == TURN:
                said.update(words)
        return [roles, names, states]

    def relations(self, count: int) -> list[tuple[int, int]]:
        """Of the first `count` segments to the reply that follows them."""
        now, before = self.turns_before[count], self.turns_before
        newest = max((before[n] for n in range(count) if self.segments[n].kind >= COUNT), default=0)
        found = []
        for number, segment in enumerate(self.segments[:count]):
            if segment.kind == START:
                found.append((1, _NAMED))
            elif segment.kind == TURN:
                found.append((2 + _age(now - 1 - before[number]), _NAMED))
            else:
                namings = self.namings.get(segment.row, []) if segment.kind == ROW else []
                earlier = bisect_left(namings, now)
                named = 1 + _age(now - 1 - namings[earlier - 1]) if earlier else 0
                kind = _NEW_FACTS if before[number] == newest else _OLD_FACTS
                found.append((kind + _age(now - before[number]), _NAMED + named))
        return found

    @cached_property
    def _values(self) -> tuple[Phrases, dict[Phrase, list[str]]]:
        values: dict[Phrase, list[str]] = {}
        for token in dict.fromkeys(t for t in self.tokens if isinstance(t, Value)):
            for each in token.phrases:
                values.setdefault(each, []).append(token)
        return Phrases(values), values

    def with_values(self, words: Sequence[str], end: int) -> list[str]:
        """A reply's tokens, where each value among the first `end` of the dialogue is one."""
        phrases, values = self._values
        known = (q for q in phrases.find(words) if self.first[values[q[2]][0]] < end)
        tokens: list[str] = []
        at = 0
        for start, stop, found in longest(known):
            options, text = (
                [v for v in values[found] if self.first[v] < end],
                join(words[start:stop]),
            )
            if stop - start > 1 or folded(text) != folded(options[-1]):
                tokens += [*words[at:start], text if text in options else options[-1]]
                at = stop
        return [*tokens, *words[at:]]

    def column(self, token: str, end: int, any_spelling: bool) -> int:
        """The word among the first `end` that `token` can be a copy of."""
        spellings = [token, *self.spellings.get(folded(token), ())] if any_spelling else [token]
        return next((self.columns[s] for s in spellings if self.first.get(s, end) < end), -1)

    def outputs(self, words: Sequence[str], vocabulary: CopyVocabulary) -> list[int]:
        """The ids by which the model would write a text, in the nearest spelling that it has."""

        def output(token: str) -> int:
            copied = (self.columns[each] for each in self.spellings.get(folded(token), ()))
            own = map(vocabulary.output_id, (folded(token), token.capitalize()))
            ways = [self.columns.get(token, vocabulary.output_id(token)), *copied, *own]
            return next((id for id in ways if id != UNK), UNK)

        return list(map(output, self.with_values(words, len(self.tokens))))


def _age(turns: int) -> int:
    """Past the last ages, only whose turn it was is kept."""
    return turns if turns < _AGES else _AGES - 2 + turns % 2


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
        self.ends, self.shared = sizes, [_Shared(each, vocabulary) for each in longest]

    def sources(self) -> Sources:
        shared, vocabulary = self.shared, self.vocabulary
        tokens = [token for each in shared for token in each.tokens]
        field_ids: dict[str, int] = {"": 0}
        described = [each.described(field_ids, self.settings.field_states) for each in shared]
        roles, names, states = np.concatenate(described, 1)
        bags = {"": [PAD]} | {
            token: [id for id in map(vocabulary.input_id, token.words) if id != UNK]
            for token in tokens
            if isinstance(token, Value) and token.words
        }
        bag_ids = {token: id for id, token in enumerate(bags)}
        known = {
            t: (vocabulary.input_id(t), _shape_id(t), word_key(t), bag_ids.get(t, 0))
            for t in set(tokens)
        }
        words, shapes, keys, own_bags = np.array([known[token] for token in tokens]).T
        is_plain = np.isin(states, (YES, NO, BLANK))  # however it is spelt
        words[is_plain], shapes[is_plain] = UNK, 0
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
        latest, last_turns = [], []
        for number, (prompt, owner) in enumerate(zip(self.prompts, self.owners, strict=True)):
            relations[number, : len(prompt)] = shared[owner].relations(len(prompt))
            turn = max(n for n, segment in enumerate(prompt) if segment.kind <= TURN)
            latest.append((firsts[owner] + len(prompt) - 1, firsts[owner] + turn))
            last_turns.append(np.array([*map(vocabulary.output_id, prompt[turn].tokens), SEP]))
        name_words = [[vocabulary.input_id(word) for word in split(name)[:8]] for name in field_ids]
        return Sources(
            **vars(pack(last_turns)),
            segments=replace(segments, tokens=torch.from_numpy(feature_rows[packed_order])),
            mirror=torch.from_numpy(places[mirrored[packed_order]]),
            features=torch.from_numpy(table[distinct]),
            field_words=_table(name_words),
            bags=_table(list(bags.values())),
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
        )

    def outputs(self, context: int, text: str) -> list[int]:
        words = splitter(self.settings.whole_turns)(text)
        return self.shared[self.owners[context]].outputs(words, self.vocabulary)

    def targets(self, replies: Sequence[str]) -> Targets:
        rows, sizes, vocabulary, settings = [], [], self.vocabulary, self.settings
        for text, owner, end in zip(replies, self.owners, self.ends, strict=True):
            reply = self.shared[owner].with_values(splitter(settings.whole_turns)(text), end)
            before, previous = (BOS, -2), "."
            for token in reply[: settings.turn_tokens]:
                id = vocabulary.output_id(token)
                # An ordinary word is not copied in another case; a name or a number is.
                any_spelling = id == UNK or not (token.islower() or previous in SENTENCE_ENDS)
                rows.append((id, *before, self.shared[owner].column(token, end, any_spelling)))
                before, previous = (vocabulary.input_id(token), word_key(token)), token
            is_ended = len(reply) <= settings.turn_tokens or settings.end_cut_replies
            rows += [(EOS, *before, -1)] * is_ended
            sizes.append(min(len(reply), settings.turn_tokens) + is_ended)
        packed = _pack_ranges(np.array(sizes))
        ids, inputs, keys, columns = torch.tensor(rows)[packed.tokens].T.contiguous()
        layout: dict[str, Any] = vars(packed) | {"tokens": ids, "contexts": packed.rows.numpy()}
        return Targets(**layout, inputs=inputs, input_keys=keys.int(), columns=columns.int())


def _pack_ranges(sizes: np.ndarray) -> Packed:
    """Sequences of these sizes, whose tokens count up from 0."""
    return pack(np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1]))


def _table(rows: list[list[int]]) -> Tensor:
    return _padded(np.fromiter(chain(*rows), int), [*map(len, rows)], PAD)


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
