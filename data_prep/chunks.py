"""The work that is spread over processes: a chunk of dialogues to Arrow rows and counts.

The vocabulary is not known yet, so a chunk numbers its own words. Renumbering them later is one
array look-up, and the text is tokenised only once.
"""

import hashlib
import json
import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, count, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.dialogue import SPLITS, BadRecord, Broken, Dialogue
from data_prep.feedback import outcome
from data_prep.guard import count_signs
from data_prep.limits import CONTEXT_TURNS
from data_prep.options import PrepareOptions
from data_prep.shards import OPTIONAL_COLUMNS, SCHEMA
from data_prep.tally import Tally
from data_prep.tokenizer import SENTENCE_ENDS
from data_prep.turns import NOT_TURNS, Piece, Rules, TurnMaker, fold
from data_prep.vocabulary import UNK, Vocabulary

# The keys find what the splits have in common.
KEYED_SCHEMA = pa.schema(
    [
        *SCHEMA,
        *OPTIONAL_COLUMNS,
        ("dialogue_key", pa.uint64()),
        ("example_keys", pa.list_(pa.uint64())),
    ]
)

# Scripts written without spaces: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{5}")
# What UTF-8 looks like when read as Windows-1252, and the mark of a lost character.
_GARBLED = re.compile("â€|Ã[\xa0-\xbf]|\ufffd")

_SHOWN_FACTS = 200  # characters


class Part(NamedTuple):
    """A chunk's dialogues of one split; token ids index `words`."""

    rows: pa.RecordBatch
    words: list[str]


class Chunk(NamedTuple):
    parts: dict[str, Part]
    tally: Tally
    bad: list[BadRecord]


def encode_chunk(
    records: list[Dialogue | BadRecord],
    options: PrepareOptions,
    rules: Rules,
    given_splits: Collection[str],
) -> Chunk:
    tally = Tally()
    maker = TurnMaker(options, rules, tally)
    pieces: dict[str, list[Piece]] = defaultdict(list)
    bad = []
    for record in records:
        if isinstance(record, BadRecord):
            bad.append(record)
            continue
        try:
            made = maker.pieces(record)
        except Broken as cause:
            bad.append(BadRecord(record.place, f"{cause} (--no-facts leaves all facts out)"))
            continue
        if made:
            pieces[_choose_split(record, options, given_splits)] += made
    for split, each in pieces.items():
        _count(each, split, tally)
    return Chunk({split: _encode(each) for split, each in pieces.items()}, tally, bad)


def _choose_split(dialogue: Dialogue, options: PrepareOptions, given: Collection[str]) -> str:
    """The corpus's own split; one that it lacks is taken from the rest by a hash."""
    if dialogue.split in ("validation", "test"):
        return dialogue.split
    texts = [message.text for message in dialogue.messages]
    if options.split_by == "opening":
        texts = [m.text for m in dialogue.messages if fold(m.speaker) not in NOT_TURNS][:2]
    opening = "" if options.split_by == "text" else dialogue.opening
    place = _key((dialogue.group or opening or " ".join(texts)).split()) / 2**64
    holdout = options.holdout
    split = "validation" if place < holdout else "test" if place >= 1 - holdout else "train"
    return "train" if split in given else split


def _key(texts: Iterable[str]) -> int:
    return int.from_bytes(
        hashlib.blake2b("\n".join(texts).encode(errors="replace"), digest_size=8).digest()
    )


def _count(pieces: list[Piece], split: str, tally: Tally) -> None:
    turns = [turn for piece in pieces for turn in piece.turns]
    replies = [piece.turns[position] for piece in pieces for position in piece.replies]
    tally.dialogues[split] += len(pieces)
    tally.examples[split] += len(replies)
    tally.turn_lengths.update(len(turn.tokens) for turn in turns)
    tally.reply_lengths.update(len(turn.tokens) for turn in replies)
    tally.learnt.update(turn.message.speaker for turn in replies if turn.message.speaker)
    tally.labels.update(name for turn in replies for name in turn.message.labels or ())
    for piece in pieces:
        count_signs([turn.message.text for turn in piece.turns], tally)
        for position, (message, *_) in enumerate(piece.turns):
            if message.offered is not None:
                sent = message.text if position in piece.replies else None
                tally.feedback[outcome(message.offered, sent)] += 1
        if piece.facts:
            known = sum(position >= piece.facts[0].position for position in piece.replies)
            tally.facts.update(dialogues=1, examples=known, given=len(piece.facts))
    texts = [turn.message.text for turn in turns]
    beyond_ascii = [text for text in texts if not text.isascii()]
    tally.turns.update(
        messages=sum(turn.messages for turn in turns),
        unspaced=sum(bool(_UNSPACED.search(text)) for text in beyond_ascii),
        garbled=sum(bool(_GARBLED.search(text)) for text in beyond_ascii),
    )
    if split == "train":
        tally.acts.update(turn.message.act for turn in replies if turn.message.act)
        tokens = [token for turn in turns for token in (".", *turn.tokens)]
        tally.words.update(map(str.lower, chain.from_iterable(turn.tokens for turn in turns)))
        # A sentence's first capital says nothing about a word, but "TR1234" does.
        tally.written.update(
            [
                token
                for before, token in pairwise(tokens)
                if before not in SENTENCE_ENDS or token[1:] != token[1:].lower()
            ]
        )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _encode(pieces: list[Piece]) -> Part:
    ids: dict[str, int] = defaultdict(count().__next__)
    rows = []
    for turns, replies, facts in pieces:
        speakers, texts, acts, references, *_ = zip(*(turn.message for turn in turns), strict=True)
        lines = [" ".join(turn.tokens).lower() for turn in turns]
        rows.append(
            {
                "texts": texts,
                "tokens": [[ids[token.lower()] for token in turn.tokens] for turn in turns],
                "speakers": speakers,
                "acts": acts,
                "references": references,
                "replies": replies,
                "facts": [_json(each.value) for each in facts],
                "fact_positions": [each.position for each in facts],
                "labels": [_json(m.labels) if m.labels else None for m, _, _ in turns],
                "offered": [None if m.offered is None else _json(m.offered) for m, _, _ in turns],
                "dialogue_key": _key(texts),
                "example_keys": [_key(lines[max(0, r - CONTEXT_TURNS) : r + 1]) for r in replies],
            }
        )
    return Part(pa.RecordBatch.from_pylist(rows, KEYED_SCHEMA), list(ids))


class Spool:
    """Chunks wait on disk for the vocabulary, so that memory does not grow with the corpus."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: dict[str, list[Path]] = {split: [] for split in SPLITS}
        # Known once a split's rows have been taken:
        self.tokens: Counter[str] = Counter()
        self.unknown: Counter[str] = Counter()

    def add(self, split: str, part: Part) -> None:
        path = self.folder / f"part-{split}-{len(self._paths[split])}"
        self._paths[split].append(path)
        path.write_bytes(pickle.dumps(part))

    def in_training(self, split: str, column: str) -> np.ndarray:
        """For each key of a held-out split, in order: does the training split have it too?"""
        keys = np.concatenate([np.empty(0, np.uint64), *self._keys(split, column)])
        distinct, places = np.unique(keys, return_inverse=True)
        found = np.zeros(len(distinct), bool)
        if len(distinct):
            for training in self._keys("train", column):
                nearest = np.searchsorted(distinct, training).clip(max=len(distinct) - 1)
                found[nearest[distinct[nearest] == training]] = True
        return found[places]

    def rows(
        self, split: str, vocabulary: Vocabulary, drop: np.ndarray | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The split in the vocabulary's ids, without the examples that `drop` marks."""
        for rows, words in self._parts(split):
            columns = {name: rows[name] for name in rows.schema.names}
            dialogues, replies = rows["tokens"], rows["replies"]
            ids = np.array(vocabulary.encode(words), np.int32)[dialogues.values.values.to_numpy()]
            self.tokens[split] += len(ids)
            self.unknown[split] += int((ids == UNK).sum())
            turns = pa.ListArray.from_arrays(dialogues.values.offsets, ids)
            columns["tokens"] = pa.ListArray.from_arrays(dialogues.offsets, turns)
            if drop is not None:
                keep, drop = ~drop[: len(replies.values)], drop[len(replies.values) :]
                offsets = np.r_[0, keep.cumsum()][replies.offsets.to_numpy()]
                columns["replies"] = pa.ListArray.from_arrays(offsets, replies.values.filter(keep))
            yield pa.RecordBatch.from_pydict(columns, rows.schema)

    def samples(self, count: int) -> list[dict[str, Any]]:
        """An example from each of the first training dialogues, to show how they were parsed."""
        rows = (row for part in self._parts("train") for row in part.rows[:count].to_pylist())
        samples = []
        for row in islice((row for row in rows if row["replies"]), count):
            reply = row["replies"][:2][-1]
            turns = slice(max(0, reply - CONTEXT_TURNS), reply + 1)
            *context, text = row["texts"][turns]
            samples.append({"context": context, "reply": text, "speakers": row["speakers"][turns]})
            facts = zip(row["fact_positions"], row["facts"], strict=True)
            if known := [value for position, value in facts if position <= reply]:
                samples[-1]["facts"] = [value[:_SHOWN_FACTS] for value in known[-3:]]
        return samples

    def _keys(self, split: str, column: str) -> Iterator[np.ndarray]:
        for part in self._parts(split):
            keys = part.rows[column]
            yield (keys.values if pa.types.is_list(keys.type) else keys).to_numpy().copy()

    def _parts(self, split: str) -> Iterator[Part]:
        return (pickle.loads(path.read_bytes()) for path in self._paths[split])
