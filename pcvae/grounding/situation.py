"""The state of the facts when a reply is said, and what is usual for each field."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pcvae.grounding.evidence import Evidence
from pcvae.grounding.lookups import State, has_identifier
from pcvae.grounding.pieces import Sentence, digest, quoted_rows

LOOKUP = ":lookup"  # stands among the fields, and says how the latest lookup ended
_MOST_VALUES = 8  # of a field that has only a few
_MOST_FIELDS = 100  # at once, that are counted in pairs

Situation = dict[str, set[State]]


class Use(NamedTuple):
    """A training reply."""

    conversation: int
    sentences: set[int]
    phrases: set[int]
    situation: Situation
    is_fresh: bool  # the first reply to its facts
    quoted: set[str]  # the fields that it has as values


class FieldUse(NamedTuple):
    """A field, over all training replies."""

    replies: int
    values: Counter[int]  # the recurring ones, less the names and numbers that replies quote
    kinds: Counter[int]
    usual: list[int]  # its values if it has only a few, or else its kinds
    beside: Counter[str]  # the replies that also had each other field


def situation(evidence: Evidence, reply: Sequence[Sentence]) -> Situation:
    """The facts of the whole conversation and of the latest lookup. A later field wins. Of several
    rows, those count that the reply quotes, and of them any that the customer has just named."""
    lookups, turn = evidence.lookups, evidence.said[-1] if evidence.said else ""
    current = [each for each in lookups if each.position in (0, lookups[-1].position)]
    quoted = {evidence.sound[n]: rows for n, rows in quoted_rows(reply).items()}
    spoken_of = (each.only(quoted.get(each, set())).spoken_of(turn) for each in current)
    found = {name: states for each in spoken_of for name, states in each.states.items()}
    for each in (each for each in current if each.error in found):
        found[str(each.error)] = {State("words", "failed")}  # however it is worded
    # A text at the start is a system prompt, and no result.
    if results := [e for e in current if e.position or e.error or e.states.keys() != {""}]:
        outcome = "failed" if results[-1].error else "found" if results[-1].rows else "empty"
        found[LOOKUP] = {State("words", outcome)}
    return found


def state_keys(states: Iterable[State]) -> set[int]:
    return {key for kind, value, _ in states for key in (digest("kind", kind), digest(value))}


def field_uses(uses: Sequence[Use]) -> dict[str, FieldUse]:
    replies: Counter[str] = Counter()
    alone: dict[str, Counter[State]] = defaultdict(Counter)  # where the rows agree
    met: dict[str, set[tuple[int, State]]] = defaultdict(set)
    quoted: dict[str, set[tuple[int, State]]] = defaultdict(set)
    for use in uses:
        replies.update(use.situation.keys())
        for name, states in use.situation.items():
            for state in states:
                met[name].add((use.conversation, state))
                alone[name][state] += len(states) == 1
        for name in use.quoted & use.situation.keys():
            quoted[name].update((use.conversation, state) for state in use.situation[name])
    beside: dict[str, Counter[str]] = defaultdict(Counter)
    for names, count in Counter(frozenset(use.situation) for use in uses).items():
        for name in names if len(names) <= _MOST_FIELDS else ():
            beside[name].update(dict.fromkeys(names, count))
    found = {}
    for name, seen in met.items():
        conversations = len({conversation for conversation, _ in seen})
        if conversations >= 3 and not has_identifier(name):  # or the name may be someone's value
            spreads = (Counter(state for _, state in each) for each in (seen, quoted[name]))
            found[name] = _field_use(replies[name], +alone[name], beside[name], *spreads)
    return found


def _field_use(
    replies: int,
    counts: Counter[State],
    beside: Counter[str],
    spread: Counter[State],
    quoted: Counter[State],
) -> FieldUse:
    """Each state's replies, its conversations, and those of them that quote it."""
    values: Counter[int] = Counter()
    kinds: Counter[int] = Counter()
    for state, count in counts.items():
        kinds[digest("kind", state.kind)] += count
        is_prose = state.value.count(" ") > 3
        if spread[state] > 1 and (is_prose or 2 * quoted[state] < spread[state]):
            values[digest(state.value)] += count
    is_worded = all(state.kind in ("words", "name", "text") for state in spread)
    once = sum(count == 1 for count in spread.values())
    has_few = len(spread) <= (_MOST_VALUES if is_worded else 3) and once <= spread.total() / 20
    is_roster = len(quoted) >= 3  # such as of the staff, which a new name may join
    if has_few and not is_roster and 2 * quoted.total() < spread.total():
        usual = {digest(each.value) for each in spread}
    else:
        usual = {digest("kind", each.kind) for each in spread}
    return FieldUse(replies, values, kinds, sorted(usual), beside)
