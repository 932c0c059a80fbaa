"""A conversation's messages to dialogues: in order, along their reply pointers, cut at pauses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from data_prep.dialogue import Broken, Dialogue, Message, Place, gather
from data_prep.limits import check_dialogue_size
from data_prep.readers.ordering import Ordering, Rank

# A branch repeats this many of the messages before it, so that a tree's size stays linear.
_BRANCH_CONTEXT = 30
# A chat is put in order this many messages at a time, or as many more as reach a pause.
_BATCH = 10_000


class Entry(NamedTuple):
    """A message, and where it stands in its conversation."""

    message: Message
    rank: Rank | None = None
    id: str = ""
    parent: str = ""


class Shape(NamedTuple):
    """How a conversation is put together."""

    gap: float = 0  # the seconds of silence that end a dialogue; 0 if none do
    is_tree: bool = False  # a message with no parent opens a dialogue
    id: str = ""  # the conversation's


def batches(
    entries: Iterable[Entry], ordering: Ordering, gap: float, place: Place
) -> Iterator[list[Entry]]:
    """All the entries at once, unless they are very many, in order, and have pauses."""
    batch: list[Entry] = []
    characters, last, directions = 0, None, set()
    for entry in entries:
        if gap and last and entry.rank:
            directions.add(ordering.direction(last, entry.rank))
            is_in_order = not {1, -1} <= directions
            if len(batch) >= _BATCH and is_in_order and abs(ordering.pause(last, entry.rank)) > gap:
                yield batch
                batch, characters = [], 0
        batch.append(entry)
        characters, last = characters + len(entry.message.text), entry.rank or last
        check_dialogue_size(len(batch), characters, place)
    yield batch


def dialogues(
    entries: list[Entry], shape: Shape, ordering: Ordering, place: Place, split: str | None
) -> Iterator[Dialogue]:
    """From entries that are in order. Each message is learnt in only one of the dialogues."""
    parents = _parents(entries, shape, ordering)
    children: dict[int | None, list[int]] = defaultdict(list)
    for position, parent in enumerate(parents):
        children[parent].append(position)
    found, reached = [], 0
    for root in children[None]:
        group, starts = "", [root]
        for start in starts:
            path = [start]
            while following := children.get(path[-1]):
                path.append(following[0])
                starts += following[1:]
            reached += len(path)
            messages = _without_retries([entries[position].message for position in path])
            group = group or _group(messages, entries[root].rank, shape, len(starts) > 1)
            dialogue = gather([*_above(start, parents, entries), *messages], place, split)
            found.append(dialogue._replace(opening=group))
    if reached < len(entries):
        raise Broken("its reply pointers go round in a circle")
    yield from found


def _parents(entries: list[Entry], shape: Shape, ordering: Ordering) -> list[int | None]:
    ids = {entry.id: position for position, entry in enumerate(entries) if entry.id}
    quoted = {ids.get(entry.parent) for entry in entries}
    parents: list[int | None] = []
    last, was_question = None, False
    for position, entry in enumerate(entries):
        is_reply = ids.get(entry.parent, position) != position
        # Two messages in a row that each get an answer of their own do not answer each other.
        is_question = position in quoted and not is_reply
        has_paused = last and entry.rank and 0 < shape.gap < ordering.pause(last, entry.rank)
        opens = shape.is_tree or has_paused or (is_question and was_question) or not position
        parents.append(ids[entry.parent] if is_reply else None if opens else position - 1)
        last = entry.rank or last
        was_question = was_question if entry.message.left_out else is_question
    return parents


def _above(start: int, parents: list[int | None], entries: list[Entry]) -> list[Message]:
    messages: list[Message] = []
    position = parents[start]
    while position is not None and len(messages) < _BRANCH_CONTEXT:
        if not (message := entries[position].message).left_out:
            messages.append(message._replace(context_only="in_another_branch", reasoning=0))
        position = parents[position]
    return messages[::-1]


def _without_retries(messages: list[Message]) -> list[Message]:
    """A rejected reply stays, as context, only if the other side answered it."""
    spoken = [n for n, message in enumerate(messages) if message.text and not message.left_out]
    for this, following in pairwise([*spoken, *spoken[-1:]]):
        message = messages[this]
        is_unanswered = message.speaker == messages[following].speaker
        if message.context_only == "rejected_reply" and is_unanswered:
            messages[this] = message._replace(left_out="rejected_reply")
    return messages


def _group(messages: list[Message], rank: Rank | None, shape: Shape, has_branches: bool) -> str:
    """What stays the same when the dialogue grows; nothing if it may be shared with many."""
    if not (shape.id or shape.is_tree or has_branches or (shape.gap and rank)):
        return ""
    first = next((each.text for each in messages if each.text and not each.left_out), "")
    return f"{shape.id} {rank[0] if shape.gap and rank else ''} {first}"
