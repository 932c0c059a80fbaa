"""Macros among the candidates: those that a message asks for, and those that the model's replies
are, or nearly are. What the team's file rules out is barred here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from data_prep.context import field_words
from pcvae.macros.book import Book, Wording
from pcvae.macros.hand import Hand
from pcvae.macros.macro import Macro
from pcvae.macros.template import FROM_MESSAGE, Row, Template, sentence_runs, squeezed
from pcvae.replies.candidate import Candidate
from pcvae.replies.verify import CUT_OFF, UNSURE, Judge

BANNED = "The reply has a banned phrase."
NOT_LISTED = "The file allows only its own macros, and the reply is none of them."
REWORDED = "The team has replaced this wording."
UNFIT = "The facts lack a field of the macro, or its `when` does not hold."

_DOUBT = 4.0  # nats, by which a wholly unlike reply would make its nearest macro less likely
_SURE = 0.5
_STAND_IN = 0.15  # the least chance of a plan that may take the place of a barred reply
_BY_FACTS = 0.8  # the confidence of a macro that only its `when` has called for


class Offer:
    """For one context."""

    def __init__(self, book: Book, judge: Judge) -> None:
        self.book, self.judge, self.hand = book, judge, Hand(judge.context)
        self._recognised = cache(self._recognise)

    def candidates(self, proposed: Sequence[Candidate], is_pinned: bool) -> Iterator[Candidate]:
        """In their order, each only when it is asked for."""
        for each in () if is_pinned else self._asked(proposed):
            yield self._unless_banned(each)
        lost = False  # whether the file has barred a better reply
        for each in self.judge.checked(proposed):
            if lost and not is_pinned and (each.probability or 1) < _STAND_IN:
                each = replace(each, reasons=each.reasons or [UNSURE])
                yield self._unless_banned(self._as_shown(each))
                continue
            yield (shown := self._unless_banned(self._as_shown(each)))
            lost |= shown.is_barred and not each.reasons
            if shown.reasons and self._may_be_mended(each, is_first=each.text == proposed[0].text):
                yield from map(self._unless_banned, self._nearest(each))

    def named(self, macro: Macro, proposed: Sequence[Candidate]) -> Candidate:
        """Filled as one of the model's replies has it, or else from the facts in hand."""
        found = self._written(macro, proposed) or self._filled(macro, self.hand.row, None)
        return self._unless_banned(found)

    def verdict(self, ways: Sequence[Candidate]) -> Candidate:
        """Of a text as it stands."""
        found = next(self.judge.checked(ways))
        wordings, row = self._recognised(found.text) or ([], {})
        own = next((each for each in wordings if each.is_listed and not each.is_replaced), None)
        is_written = own and own.template.key not in self.book.originals
        shown = self._filled(own.macro, row, 1.0) if own and is_written else self._as_shown(found)
        if not (is_written or shown.is_barred) and squeezed(shown.text) != squeezed(found.text):
            shown = _barred(shown, REWORDED)
        found = replace(shown, text=found.text)
        return self._unless_banned(found)

    def _asked(self, proposed: Sequence[Candidate]) -> Iterator[Candidate]:
        book, judge = self.book, self.judge
        asked = book.examples.asked(judge.context, judge.familiarity) if book.examples else []
        wanted = [(macro, min(0.99, 0.5 + likeness / 2)) for macro, likeness in asked]
        wanted += [(macro, _BY_FACTS) for macro in book.by_facts if self.hand.is_fresh]
        for macro, sure in wanted:
            if sure < (self.judge.decoding.min_confidence or 0):
                continue
            if found := macro.share and self._written(macro, proposed):
                yield found
            elif macro.share and macro.template.slots and self.judge.evidence.has_rows:
                continue  # only the model knows which row a learnt wording means
            elif not (found := self._filled(macro, self.hand.row, sure)).reasons:
                yield found

    def _written(self, macro: Macro, proposed: Sequence[Candidate]) -> Candidate | None:
        shown = map(self._as_shown, self.judge.checked(proposed))
        return next((each for each in shown if each.macro == macro.name and not each.reasons), None)

    def _filled(self, macro: Macro, row: Row, confidence: float | None) -> Candidate:
        """A macro that no reply of the model's vouches for. The team answers for a listed one's
        words, but the logs still say when it, or what it stands for, may be said."""
        text, failed = macro.template.filled(row), self.hand.failed
        expects_failure = not failed.isdisjoint(map(field_words, macro.when))
        quotes_failure = any(slot.field in failed for slot in macro.template.slots)
        if text is None or not macro.holds(row) or (quotes_failure and not expects_failure):
            return _barred(Candidate(""), UNFIT)
        is_learnt = macro.template.key in self.book.originals
        reasons = self.judge.reasons(text) if is_learnt else self.judge.unmet(text)
        originals = filter(None, (Template.of(each).filled(row) for each in macro.replaces))
        reasons = reasons or min(map(self.judge.unmet, originals), key=len, default=[])
        found = Candidate(text, plan=macro.name, macro=macro.name, probability=confidence or 1.0)
        found = replace(found, confidence=confidence)
        return _barred(found, *reasons) if reasons else self._updated(self._as_now_said(found))

    def _as_now_said(self, reply: Candidate) -> Candidate:
        """In the wording of the newest logs, which must pass the checks too."""
        new = self._replaced(reply, self.book.outdated)
        reasons = self.judge.reasons(new.text) if new.text != reply.text else []
        return _barred(new, *reasons) if reasons else new

    def _as_shown(self, reply: Candidate) -> Candidate:
        if (reply := self._as_now_said(reply)).is_barred:
            return reply
        wordings, row = self._recognised(reply.text) or ([], {})
        if wordings and wordings[0].is_listed:
            for _, macro, _ in wordings:
                if macro.holds(row) and (text := macro.template.filled(row)):
                    own = replace(_with_text(reply, text), plan=macro.name, macro=macro.name)
                    return self._updated(own)
            return _barred(reply, UNFIT)
        if self.book.file.only:
            return _barred(reply, NOT_LISTED)
        return self._updated(replace(reply, macro=wordings[0].macro.name) if wordings else reply)

    def _updated(self, reply: Candidate) -> Candidate:
        return self._replaced(reply, self.book.replaced)

    def _replaced(self, reply: Candidate, wordings: Sequence[Wording]) -> Candidate:
        """A wording is also replaced within a longer reply."""
        text = reply.text
        for old, macro, _ in wordings:
            said = squeezed(text)
            may_have = macro.name != reply.macro and all(part in said for part in old.fixed)
            if may_have and (found := self._within(text, old)):
                start, end, row = found
                if not (macro.holds(row) and (new := macro.template.filled(row))):
                    return _barred(reply, REWORDED)
                is_there = new in text and len(new) >= end - start
                text = text if is_there else text[:start] + new + text[end:]
        return _with_text(reply, text)

    def _within(self, text: str, template: Template) -> tuple[int, int, Row] | None:
        for start, end in sentence_runs(text):
            fits = template.may_match(squeezed(text[start:end]))
            if fits and (row := self._row_of(text[start:end], template)) is not None:
                return start, end, row
        return None

    def _may_be_mended(self, reply: Candidate, is_first: bool) -> bool:
        """A garbled reply is often a sign of doubt, unless the model is sure of its plan."""
        only = self.book.file.only
        if reply.reasons:
            is_sure = is_first and (reply.probability or 1) > _SURE and CUT_OFF not in reply.reasons
            is_wanted = is_sure and not reply.confidence and (only or self.judge.decoding.abstain)
        else:
            is_wanted = only
        return is_wanted and not self._recognised(reply.text)

    def _nearest(self, reply: Candidate) -> Iterator[Candidate]:
        """The learnt macro that a garbled or unlisted reply comes closest to, if one passes."""
        for macro, likeness in self.book.nearest(reply.text):
            quotes = any(slot.field == FROM_MESSAGE for slot in macro.template.slots)
            if quotes or not macro.holds(row := self.hand.row):
                continue
            if text := macro.template.filled(row):
                scores = (*reply.log_probabilities, _DOUBT * (likeness - 1))
                near = replace(reply, text=text, tokens=0, log_probabilities=scores)
                if not (found := self._as_shown(next(self.judge.checked([near])))).reasons:
                    yield found
                    return

    def _recognise(self, text: str) -> tuple[list[Wording], Row] | None:
        for wordings in self.book.fitting(text):
            if (row := self._row_of(text, wordings[0].template)) is not None:
                return wordings, row
        return None

    def _row_of(self, text: str, template: Template) -> Row | None:
        """The row that fills a template to this text."""
        quotes = any(slot.field == FROM_MESSAGE for slot in template.slots)
        needed = {slot.field for slot in template.slots} - {FROM_MESSAGE}
        for row in (row for row in self.hand.rows() if needed <= row.keys()):
            found = template.matched(text, row)
            if found is not None and (not quotes or all(map(self.hand.has, found[FROM_MESSAGE]))):
                return found
        return None

    def _unless_banned(self, reply: Candidate) -> Candidate:
        return _barred(reply, BANNED) if self.book.bans.hold(reply.text) else reply


def _with_text(reply: Candidate, text: str) -> Candidate:
    if text == reply.text:
        return reply
    return replace(
        reply, text=text, tokens=0, unsupported=[v for v in reply.unsupported if v in text]
    )


def _barred(reply: Candidate, *reasons: str) -> Candidate:
    confidence = None if reply.confidence is None else 0.0
    return replace(reply, reasons=[*reasons, *reply.reasons], confidence=confidence, is_barred=True)
