"""Prompts and replies as arrays of numbers: all the work on text that a batch needs. Prompts that
begin alike share a pass of the encoder."""

import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from data_prep.dataset import Split
from data_prep.vocabulary import BOS, EOS, PAD, UNK
from pcvae.backbones.copying.flags import name_stems, stem
from pcvae.backbones.copying.segments import TURN, Dialogue, Prompt
from pcvae.backbones.copying.source import BLANK, NO, YES, Source
from pcvae.backbones.copying.values import Value
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.plans.terms import plan_terms
from pcvae.settings.fields import Settings
from pcvae.text.tokens import LONGEST_VALUE, SENTENCE_ENDS, folded, shape, split, splitter

SHAPES = 128


class Pass(NamedTuple):
    """One source and its prompts. Each table is flat, and has its columns in the comment."""

    tokens: np.ndarray  # word, shape, role, field, state, bag, key, column
    sizes: np.ndarray  # of the segments
    fields: np.ndarray  # the words of each name; the first has none
    bags: np.ndarray  # the words of each value that has several; the first has none
    prompts: np.ndarray  # segments, tokens, last turn, focus, fields, reply tokens, terms
    # These go on from one prompt to the next.
    relations: np.ndarray  # two for each of its segments
    asked: np.ndarray  # the share of each field's name that its last turn has
    replies: np.ndarray  # id, the word before, that word's key, column
    terms: np.ndarray  # of the reply, for named plans


WIDTHS = {"tokens": 8, "fields": LONGEST_VALUE, "bags": LONGEST_VALUE, "prompts": 7}
WIDTHS |= {"relations": 2, "replies": 4}


class Reading(NamedTuple):
    passes: list[Pass]
    seats: np.ndarray  # (B, 2) each prompt's pass, and its place among that one's prompts
    sources: list[Source]


@lru_cache(maxsize=2**16)
def word_key(token: str) -> int:
    return zlib.crc32(folded(token).encode(errors="replace")) >> 1


@lru_cache(maxsize=2**16)
def _shape_id(token: str) -> int:
    return zlib.crc32(shape(token.partition(" ")[0]).encode(errors="replace")) % SHAPES


def read_examples(
    split: Split, numbers: Iterable[int], vocabulary: CopyVocabulary, settings: Settings
) -> Reading:
    dialogues: dict[int, Dialogue] = {}
    prompts, replies = [], []
    for number in numbers:
        first, reply, _ = split.window(number)
        if first not in dialogues:
            dialogues[first] = Dialogue(split.dialogue(number), settings, vocabulary)
        prompts.append(dialogues[first].prompt(reply - first))
        replies.append(dialogues[first].context.turns[reply - first])
    return read(prompts, vocabulary, settings, replies)


def read(
    prompts: Sequence[Prompt],
    vocabulary: CopyVocabulary,
    settings: Settings,
    replies: Sequence[str] = (),
) -> Reading:
    groups: list[list[int]] = []  # the longest prompt first
    starting: dict[int, list[int]] = {}  # by the very segment of their first turn
    seats = np.empty((len(prompts), 2), np.int32)
    for number in sorted(range(len(prompts)), key=lambda n: -len(prompts[n])):
        prompt = prompts[number]
        alike = starting.setdefault(id(next((s for s in prompt if s.kind == TURN), prompt)), [])
        own = next((n for n in alike if prompts[groups[n][0]][: len(prompt)] == prompt), None)
        if own is None:
            alike.append(own := len(groups))
            groups.append([])
        seats[number] = own, len(groups[own])
        groups[own].append(number)
    sources = [Source(prompts[group[0]], vocabulary) for group in groups]
    passes = [
        _pass(source, [(len(prompts[n]), replies[n] if replies else None) for n in group], settings)
        for source, group in zip(sources, groups, strict=True)
    ]
    return Reading(passes, seats, sources)


def _pass(source: Source, ends: Sequence[tuple[int, str | None]], settings: Settings) -> Pass:
    """`ends` has each prompt's number of segments, and its reply."""
    field_ids: dict[str, int] = {"": 0}
    values = {t: t.words for t in source.tokens if isinstance(t, Value) and t.words}
    tokens = _tokens(source, field_ids, [*values], settings)
    names = list(map(name_stems, field_ids))
    prompts, relations, asked, replies, terms = [], [], [], [], []
    for count, text in ends:
        turn = source.last_turn(count)
        said = set(map(stem, source.segments[turn].tokens))
        asked += [len(stems & said) / (len(stems) or 1) for stems in names]
        relations += source.relations(count)
        replies += (reply := [] if text is None else _reply(source, count, text, settings))
        terms += (own := plan_terms(text) if text is not None and settings.named_plans else [])
        focus, sizes = source.focus(count) or -1, (len(names), len(reply), len(own))
        prompts.append((count, source.ends[count], turn, focus, *sizes))
    fields = _words(source.vocabulary, (split(name) for name in field_ids))
    bags = _words(source.vocabulary, [(), *values.values()])
    tables = tokens, np.diff(source.ends), fields, bags, prompts, relations, asked, replies, terms
    types = (np.float32 if table is asked else np.int32 for table in tables)
    return Pass(*(np.array(t, kind).ravel() for t, kind in zip(tables, types, strict=True)))


def _tokens(
    source: Source, field_ids: dict[str, int], values: Sequence[str], settings: Settings
) -> np.ndarray:
    bags = {value: id for id, value in enumerate(values, 1)}
    known = {
        token: (
            source.vocabulary.input_id(token),
            _shape_id(token),
            bags.get(token, 0),
            word_key(token),
            column,
        )
        for token, column in source.columns.items()
    }
    words, shapes, *others = np.array([known[token] for token in source.tokens]).T
    roles, names, states = np.array(source.described(field_ids, settings.field_states))
    is_state = (states == YES) | (states == NO) | (states == BLANK)
    words[is_state], shapes[is_state] = UNK, 0  # the same however it is spelt
    return np.stack([words, shapes, roles, names, states, *others], 1)


def _words(vocabulary: CopyVocabulary, texts: Iterable[Sequence[str]]) -> list[list[int]]:
    rows = (chain(map(vocabulary.input_id, words), [PAD] * LONGEST_VALUE) for words in texts)
    return [list(row)[:LONGEST_VALUE] for row in rows]


def written(source: Source, count: int, text: str, settings: Settings) -> list[str]:
    return source.as_written(splitter(settings.whole_turns)(text), count)


def _reply(source: Source, count: int, text: str, settings: Settings) -> list[tuple[int, ...]]:
    rows: list[tuple[int, ...]] = []
    reply, vocabulary = written(source, count, text, settings), source.vocabulary
    before, previous = (BOS, -2), "."
    for token in reply[: settings.turn_tokens]:
        word = vocabulary.output_id(token)
        # An ordinary word is not copied in another case; a name or a number is.
        any_spelling = word == UNK or not (token.islower() or previous[-1] in SENTENCE_ENDS)
        rows.append((word, *before, source.column(token, count, any_spelling)))
        before, previous = (vocabulary.input_id(token), word_key(token)), token
    is_ended = len(reply) <= settings.turn_tokens or settings.end_cut_replies
    return rows + [(EOS, *before, -1)] * is_ended
