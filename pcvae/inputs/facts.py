"""A context's facts within a budget of tokens, for a backbone that reads them as text."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from data_prep.context import Context, Field
from pcvae.grounding.rows import CURRENT, Table, standing
from pcvae.settings.fields import Settings

_LEAST_ROOM = 4  # tokens


class Excerpt(NamedTuple):
    """The rows of some facts that a model reads."""

    found: int | None  # the length of a list
    rows: list[list[Field]]


def fitted(
    context: Context,
    settings: Settings,
    budget: int,
    write: Callable[[Excerpt, int], tuple[str, int]],
) -> list[tuple[int, str]]:
    """Each set of facts, written, with its position. Under `named_rows_first`, they keep only the
    rows that matter most and fit the budget together. `write` gives at most so many tokens, and
    says how many."""
    whole = [
        Excerpt(len(each.value) if isinstance(each.value, list) else None, each.rows())
        for each in context.facts
    ]
    whole = [each._replace(rows=[row[: budget + 1] for row in each.rows]) for each in whole]
    heads = (each._replace(rows=each.rows[: budget + 1]) for each in whole)
    written = {number: write(each, budget + 1) for number, each in enumerate(heads)}
    if settings.named_rows_first and sum(size for _, size in written.values()) > budget:
        written = _most_needed(context, whole, budget, write)
    return [(context.facts[number].position, written[number][0]) for number in sorted(written)]


def _most_needed(
    context: Context,
    whole: Sequence[Excerpt],
    room: int,
    write: Callable[[Excerpt, int], tuple[str, int]],
) -> dict[int, tuple[str, int]]:
    written: dict[int, tuple[str, int]] = {}
    ranks: dict[int, list[int]] = defaultdict(list)
    full: set[int] = set()
    waiting = {n for n, each in enumerate(standing(context.facts)) if each == CURRENT}
    for number, rank in Table(context).by_priority(len(context.turns))[:room]:
        if number in full or room < _LEAST_ROOM:
            continue
        waiting.discard(number)
        insort(ranks[number], rank)
        found, rows = whole[number]
        excerpt = Excerpt(found, [rows[n] for n in ranks[number] if rows])
        had = written[number][1] if number in written else 0
        text, size = write(excerpt, had + room + 1)
        if size > had + room:
            full.add(number)
            if had:
                continue
            text, size = write(excerpt, room // 2 if waiting else room)
        written[number], room = (text, size), room + had - size
    return written
