"""What must be in the facts for a sentence or a phrase to be said, learnt from when the logs do."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np
from scipy import sparse

from pcvae.grounding.english import COMMON
from pcvae.grounding.pieces import SAID, digest
from pcvae.grounding.situation import (
    LOOKUP,
    FieldUse,
    Situation,
    Use,
    field_uses,
    state_keys,
)

K = TypeVar("K", bound=Hashable)

_SENTENCE_USES, _PHRASE_USES = 3, 12  # conversations, below which nothing is learnt
_WELL_KNOWN = 30  # uses, from which a sentence's own needs replace those of its phrases
_SURPRISE = 7.0  # nats, from which something is no coincidence
# Less will do for a sentence and a field of two or three states, such as yes and no, and less
# again if the reply has the field's name. A needless silence costs less than the opposite answer.
_SURPRISE_OF_FEW, _SURPRISE_IF_NAMED, _FEW = 3.3, 1.5, 3
_ALWAYS, _RARE = 0.95, 0.15
_MOST_STATES, _MOST_DECISIVE = 32, 8
# The share of its uses in which agents may have said it wrongly. A phrase may also be part of
# quite another sentence, so it gets less benefit of the doubt.
_SENTENCE_SLIPS, _PHRASE_SLIPS = 0.16, 0.03
_LOOKS = {digest("kind", kind) for kind in ("code", "number", "text", "name", "words")}
_NAME = digest("kind", "name")
_BLANK = (digest("kind", "blank"),)  # the state of no field that is there
_USES, _FRESH, _NAMED = ":uses", ":fresh", ":named "


class Need(NamedTuple):
    field: str
    states: tuple[int, ...]  # that allow it; if there are none, any that is usual for the field
    if_absent: Literal["refused", "refused with facts", "allowed"]
    barred: tuple[int, ...] = ()  # if there are any, every other state allows it


class _Tally(NamedTuple):
    """The uses of one sentence or phrase."""

    is_sentence: bool
    uses: int
    fresh: int
    quoting: int  # a value of the customer's
    present: dict[str, int]
    naming: dict[str, int]  # a word of each field's name
    states: dict[str, dict[int, int]]


@dataclass(frozen=True)
class Conditions:
    usual: dict[str, list[int]]  # of each field
    needs: list[Need]
    needs_of: dict[int, list[int]]  # each sentence's and phrase's, by number
    well_known: frozenset[int]

    @classmethod
    def learn(cls, uses: Sequence[Use]) -> Self:
        fields = field_uses(uses)
        needs_of, well_known, tallies = {}, set(), dict(_tallies(uses, fields))
        decisive = _decisive(uses, tallies, fields)
        for key, tally in tallies.items():
            needs_of[key] = list(_needs(tally, fields, decisive, len(uses)))
            if tally.is_sentence and tally.uses >= _WELL_KNOWN:
                well_known.add(key)
        found = cls._of({name: field.usual for name, field in fields.items()}, needs_of, well_known)
        by_sentence = _by_sentence(uses)
        rarer = by_sentence.keys() & tallies.keys() - well_known
        well_known |= {key for key in rarer if found._outgrows(by_sentence[key])}
        return replace(found, well_known=frozenset(well_known))

    def _outgrows(self, uses: Sequence[Use]) -> bool:
        """Whether a sentence is often said where its phrases would forbid it. "The form is in the
        portal" needs no lookup, though most replies with "is in the" do."""
        needs = self._needs_of(set.intersection(*(use.phrases for use in uses)))
        wanted = {need.field for need in needs if need.if_absent == "refused"}
        stopped = {use.conversation for use in uses if not wanted <= use.situation.keys()}
        return len(stopped) > max(1, _SENTENCE_SLIPS * len(uses))

    @classmethod
    def _of(
        cls, usual: dict[str, list[int]], needs_of: dict[int, list[Need]], well_known: set[int]
    ) -> Self:
        numbers: dict[Need, int] = {}
        numbered = {
            key: [numbers.setdefault(need, len(numbers)) for need in needs]
            for key, needs in needs_of.items()
            if needs
        }
        return cls(usual, list(numbers), numbered, frozenset(well_known))

    def with_newer(self, uses: Sequence[Use], novel: set[int]) -> Self:
        """Newer logs are few and may have one subject. So they add the needs of their `novel`
        sentences alone, and lift a known sentence's only where they keep breaking them."""
        newer, kept = self.learn(uses), self._with_states_fixed()
        needs_of = {key: [kept.needs[n] for n in own] for key, own in self.needs_of.items()}
        well_known = set(self.well_known)
        for key, own in _by_sentence(uses).items():
            if key in novel:
                needs_of[key] = [newer.needs[n] for n in newer.needs_of.get(key, ())]
                stopped = [use for use in own if any(kept.unmet(use.phrases, use.situation))]
                if key in newer.well_known or _are_many(stopped, own, 0.5):
                    well_known.add(key)
                continue
            for at, number in enumerate(self.needs_of.get(key, ())):
                need, fixed = self.needs[number], kept.needs[number]
                broken = [use for use in own if kept._breach(fixed, use.situation) is not None]
                if _are_many(broken, own, 0):
                    needs_of[key][at] = need
                is_narrow = need.states or need.barred
                broken = [use for use in broken if is_narrow or need.field not in use.situation]
                if _are_many(broken, own, 2 * _SENTENCE_SLIPS):
                    needs_of[key][at] = Need(need.field, (), "allowed")
        usual = self.usual | {
            name: sorted({*states, *self.usual.get(name, ())})
            for name, states in newer.usual.items()
        }
        return self._of(usual, needs_of, well_known)

    def _with_states_fixed(self) -> Self:
        """So that a state which only newer logs have does not allow the older sentences."""
        needs = [n._replace(states=n.states or tuple(self.usual[n.field])) for n in self.needs]
        return replace(self, needs=needs)

    def unmet(
        self, keys: Iterable[int], now: Situation, sentence: Iterable[int] = ()
    ) -> Iterator[tuple[str, bool]]:
        """The fields that stand in the way of these sentences or phrases, and whether by their
        meaning. A phone number that only looks unusual has not changed in meaning. Where the facts
        have the state that a phrase's sentence goes with, the phrase misses no other field."""
        is_shown = any(
            need.states and need.if_absent == "refused" and need.field in now.keys() - {LOOKUP}
            for need in self._needs_of(sentence)
        )
        for need in self._needs_of(keys):
            is_spare = is_shown and not need.states and need.field not in now
            if not is_spare and (by_meaning := self._breach(need, now)) is not None:
                yield need.field, by_meaning

    def _needs_of(self, keys: Iterable[int]) -> list[Need]:
        return [self.needs[n] for n in sorted({n for k in keys for n in self.needs_of.get(k, ())})]

    def _breach(self, need: Need, now: Situation) -> bool | None:
        field, states, if_absent, barred = need
        if field not in now:
            is_wanted = if_absent == "refused" or (if_absent != "allowed" and LOOKUP in now)
            return is_wanted or None
        if barred:
            return all(digest(state.value) in barred for state in now[field]) or None
        if not state_keys(now[field]).isdisjoint(allowed := states or self.usual[field]):
            return None
        if _NAME in allowed and any(state.may_be_name for state in now[field]):
            return None
        kinds = {digest("kind", state.kind) for state in now[field]}
        return not _LOOKS.issuperset([*allowed, *kinds])


def _by_sentence(uses: Sequence[Use]) -> dict[int, list[Use]]:
    found = defaultdict(list)
    for use in uses:
        for key in use.sentences:
            found[key].append(use)
    return found


def _are_many(some: Sequence[Use], every: Sequence[Use], share: float) -> bool:
    conversations = len({use.conversation for use in some})
    return conversations >= _SENTENCE_USES and len(some) > share * len(every)


def _tallies(uses: Sequence[Use], fields: dict[str, FieldUse]) -> Iterator[tuple[int, _Tally]]:
    sentences = _recurring(((u.conversation, u.sentences) for u in uses), _SENTENCE_USES)
    kept = sentences | _recurring(((u.conversation, u.phrases) for u in uses), _PHRASE_USES)

    names_words = {
        name: {digest(word) for word in name.split() if word not in COMMON} for name in fields
    }

    def marks(use: Use) -> Iterator[tuple[str, int | None]]:
        holds = {_USES: True, _FRESH: use.is_fresh, SAID: SAID in use.quoted}
        yield from ((name, None) for name in holds if holds[name])
        for name in use.situation.keys() & fields.keys():
            yield name, None
            if not names_words[name].isdisjoint(use.phrases):
                yield _NAMED + name, None
            if len(states := use.situation[name]) == 1:
                known = fields[name].values, fields[name].kinds
                yield from ((name, k) for k in state_keys(states) if k in known[0] or k in known[1])

    keys, by_key = _matrix((use.sentences | use.phrases) & kept for use in uses)
    names, by_mark = _matrix(map(marks, uses))
    together = sparse.csr_array(by_key.T @ by_mark)
    for key, row in sorted(zip(keys, range(len(keys)), strict=True)):
        part = slice(*together.indptr[row : row + 2])
        present: dict[str, int] = {}
        states: dict[str, dict[int, int]] = defaultdict(dict)
        counts = zip(together.indices[part].tolist(), together.data[part].tolist(), strict=True)
        for (name, state), count in ((names[column], count) for column, count in counts):
            if state is None:
                present[name] = count
            else:
                states[name][state] = count
        totals = present.pop(_USES), present.pop(_FRESH, 0), present.pop(SAID, 0)
        naming = {name: present.pop(_NAMED + name, 0) for name in present.keys() & fields.keys()}
        yield key, _Tally(key in sentences, *totals, present, naming, states)


def _recurring(said: Iterable[tuple[int, set[int]]], least: int) -> set[int]:
    conversations: dict[int, set[int]] = defaultdict(set)
    for conversation, keys in said:
        conversations[conversation] |= keys
    counts = Counter(key for keys in conversations.values() for key in keys)
    return {key for key, count in counts.items() if count >= least}


def _matrix(rows: Iterable[Iterable[K]]) -> tuple[list[K], sparse.csr_array]:
    """What each column stands for, and a row of ones for each of `rows`."""
    columns: dict[K, int] = {}
    indices: list[int] = []
    starts = [0]
    for row in rows:
        indices += [columns.setdefault(key, len(columns)) for key in row]
        starts.append(len(indices))
    ones, shape = np.ones(len(indices), np.int32), (len(starts) - 1, max(1, len(columns)))
    return list(columns), sparse.csr_array((ones, indices, starts), shape)


def _decisive(
    uses: Sequence[Use], tallies: dict[int, _Tally], fields: dict[str, FieldUse]
) -> dict[str, set[int]]:
    """The rare states, such as "recalled", that get an answer of their own. They are too rare to
    be missed by the usual answers, which must give way to them all the same."""
    rare = {
        name: {state for state, n in field.values.items() if n < _RARE * field.values.total()}
        for name, field in fields.items()
        if len(field.values) <= _MOST_DECISIVE and name != LOOKUP
    }
    answers = defaultdict(list)
    for use in (use for use in uses if use.is_fresh):
        for name in (name for name in use.situation.keys() & rare if len(use.situation[name]) == 1):
            for state in state_keys(use.situation[name]) & rare[name]:
                known = [tallies[key] for key in use.sentences if key in tallies]
                shares = [t.states.get(name, {}).get(state, 0) / t.present[name] for t in known]
                answers[name, state].append(max(shares, default=0) >= 1 - _SENTENCE_SLIPS)
    found = defaultdict(set)
    for (name, state), own in answers.items():
        if sum(own) >= max(_SENTENCE_USES, (1 - 2 * _SENTENCE_SLIPS) * len(own)):
            found[name].add(state)
    return found


def _needs(
    tally: _Tally, fields: dict[str, FieldUse], decisive: dict[str, set[int]], replies: int
) -> Iterator[Need]:
    """It needs the states that it goes with. If it answers a lookup, it also needs the rarest of
    the fields that were always there, and the others to be as usual."""
    is_result = tally.fresh >= tally.uses / 2
    slips = _SENTENCE_SLIPS if tally.is_sentence and is_result else _PHRASE_SLIPS
    always = {name for name, count in tally.present.items() if count >= (1 - slips) * tally.uses}
    always -= {name for name in always if _is_optional(name, always, tally, fields)}
    rarest = min((fields[name].replies for name in always), default=0)
    if _is_said_for_want_of_a_result(tally, fields, replies):
        yield Need(LOOKUP, (digest("empty"), digest("failed")), "allowed")
    for name in (
        _missing(tally, always, fields) if tally.is_sentence and is_result and always else ()
    ):
        yield from (Need(name, _BLANK, "allowed"), Need(LOOKUP, (digest("found"),), "refused"))
    for name in sorted(name for name, count in tally.present.items() if count >= tally.uses / 4):
        field, seen = fields[name], tally.states.get(name, {})
        states: tuple[int, ...] = ()
        if is_result or name in always:  # or else the field is left over from an earlier subject
            least = _SURPRISE
            if tally.is_sentence and is_result and len(field.values) <= _FEW:
                is_named = tally.naming[name] >= tally.present[name]
                least = _SURPRISE_IF_NAMED if is_named else _SURPRISE_OF_FEW
            states = _goes_with(seen, field.values, slips, least)
            states = states or _goes_with(seen, field.kinds, slips, _SURPRISE)
        if tally.is_sentence and is_result and (never := decisive[name] - seen.keys()):
            yield Need(name, (), "allowed", tuple(sorted(never)))
        if name not in always:
            yield from [Need(name, states, "allowed")] * bool(states)
        elif states and (is_result or len(states) == 1):
            yield Need(name, states, "refused")
        elif is_result and name:
            share, is_rarest = field.replies / replies, field.replies <= 1.1 * rarest
            if is_rarest and _surprise(tally.present[name], tally.uses, share) > _SURPRISE:
                yield Need(name, (), "refused")
            elif is_rarest and share > _ALWAYS:
                is_outcome = len(field.values) == 1 and name != LOOKUP
                yield Need(name, (), "refused" if is_outcome else "refused with facts")
            else:
                yield Need(name, (), "allowed")


def _missing(tally: _Tally, always: set[str], fields: dict[str, FieldUse]) -> Iterator[str]:
    """The fields that were blank at nearly every use, though they mostly come with these."""
    rarest = fields[min(sorted(always), key=lambda name: fields[name].replies)]
    for name in sorted(rarest.beside.keys() & fields.keys()):
        if (blank := tally.uses - tally.present.get(name, 0)) >= (1 - _SENTENCE_SLIPS) * tally.uses:
            share = rarest.beside[name] / rarest.replies
            if 0.5 < share < 1 and _surprise(blank, tally.uses, 1 - share) > _SURPRISE:
                yield name


def _is_optional(name: str, always: set[str], tally: _Tally, fields: dict[str, FieldUse]) -> bool:
    """Whether it was missing about as often as it is beside the fields that come with it."""
    fuller = [other for other in sorted(always) if tally.present[other] > tally.present[name]]
    if not fuller:
        return False
    other = min(fuller, key=lambda each: fields[each].replies)
    share = fields[other].beside[name] / fields[other].replies
    return 0 < share < 1 and _surprise(tally.present[name], tally.present[other], share) < _SURPRISE


def _is_said_for_want_of_a_result(tally: _Tally, fields: dict[str, FieldUse], replies: int) -> bool:
    """Such as "There is no order 123", where the logs record no lookup that found nothing."""
    if not tally.is_sentence or tally.present or tally.quoting < tally.uses or LOOKUP not in fields:
        return False
    share = 1 - fields[LOOKUP].replies / replies
    return _surprise(tally.uses, tally.uses, share) > _SURPRISE_OF_FEW


def _goes_with(
    seen: dict[int, int], overall: Counter[int], slips: float, least: float
) -> tuple[int, ...]:
    """The few states of a field that something is said in, if chance would have given others."""
    if not (counts := {state: count for state, count in seen.items() if state in overall}):
        return ()
    total = max(sum(counts.values()), sum(seen.values()) - sum(counts.values()))
    commonest = max(sorted(counts), key=counts.__getitem__)
    rate = counts[commonest] / overall[commonest]
    states, covered = [], 0
    for state in sorted(counts, key=lambda state: (-counts[state] / overall[state], state)):
        if covered >= (1 - slips) * total and 5 * counts[state] < rate * overall[state]:
            break
        states.append(state)
        covered += counts[state]
    if covered < (1 - slips) * total or len(states) > min(_MOST_STATES, max(1, total / 4)):
        return ()
    chance = sum(overall[state] for state in states) / overall.total()
    least += (len(states) - 1) * math.log(len(overall))  # the states were picked to fit
    is_telling = chance < 0.97 and _surprise(covered, total, chance) > least
    return tuple(sorted(states)) if is_telling else ()


def _surprise(hits: int, tries: int, chance: float) -> float:
    """Chernoff's bound, in nats, on so many hits by chance."""
    if hits <= chance * tries:
        return 0.0
    parts = (hits, chance), (tries - hits, 1 - chance)
    return sum(count * math.log(count / tries / share) for count, share in parts if count)
