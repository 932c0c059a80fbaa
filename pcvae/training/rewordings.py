"""Finds what a team has reworded: the parent is asked what it would say where newer logs have a
reply that is new to it, or newly common."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from data_prep.context import Context
from data_prep.dataset import Split
from data_prep.feedback import outcome
from pcvae.grounding.evidence import customer_turns
from pcvae.macros.file import MacroFile
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.mining import LEAST_CONVERSATIONS
from pcvae.macros.rewording import Rewording, sentence_keys
from pcvae.macros.template import FROM_MESSAGE, Template, squeezed
from pcvae.replies.responder import Responder
from pcvae.runs.checkpoint import Checkpoint
from pcvae.training.subjects import Subjects

_MOST_REPLIES = 60_000  # the latest
_ASKED_EACH = 8  # contexts of a macro
_MOST_MACROS, _MOST_WITH_A_BACKBONE = 80, 10
_RISE = 1.5  # of its share, from which a known macro may have taken another's place
_LEAST_FIXED = 4  # letters; a wording with fewer fits any reply


def find_rewordings(
    parent: Checkpoint, before: Learnt, now: Learnt, train: Split, subjects: Subjects
) -> tuple[list[Rewording], list[Rewording]]:
    """Those that have retired their old wording, and those that only outnumber it. The parent's
    stay, unless the team has gone back."""
    numbers = range(len(train))[-_MOST_REPLIES:]
    replies = {number: train.text(train.window(number).reply) for number in numbers}
    votes, texts = _votes(parent, before, now, train, replies, subjects), list(replies.values())
    found = [each for each, count in votes.most_common() if count >= LEAST_CONVERSATIONS]
    retired = {Template.of(r.old).key: r for r in found[::-1] if r.is_settled(texts)}
    held = (r for r in before.rewordings if not _is_back(r, texts) or r.is_settled(texts))
    earlier = (each for each in before.faded if not _is_back(each, texts))
    leading = (each for each in [*before.faded, *votes] if each.leads(texts))
    return [*held, *retired.values()], list(dict.fromkeys([*earlier, *leading]))


def _votes(
    parent: Checkpoint,
    before: Learnt,
    now: Learnt,
    train: Split,
    replies: dict[int, str],
    subjects: Subjects,
) -> Counter[Rewording]:
    shares = {each.template.key: each.share or 0.0 for each in before.macros}
    risen = [m for m in now.macros if (m.share or 0) > _RISE * shares.get(m.template.key, 0)]
    in_use, known = (sentence_keys(m.text for m in each.macros) for each in (now, before))
    risen.sort(key=lambda macro: sentence_keys([macro.text]) <= known)
    votes: Counter[Rewording] = Counter()
    if not (risen and shares):
        return votes
    model, said = Responder(parent, macros=MacroFile), {n: squeezed(replies[n]) for n in replies}
    for macro in risen[: _MOST_WITH_A_BACKBONE if parent.settings.backbone else _MOST_MACROS]:
        uses = (number for number in said if macro.template.may_match(said[number]))
        contexts = list(map(train.context, islice(uses, _ASKED_EACH)))
        said_instead = list(_said_instead(model, contexts))
        may_go = {
            old.name
            for old in {each.name: each for each in said_instead}.values()
            # Two replies that the parent knew, and that are not alike, it has only confused.
            if (macro.template.key not in shares or outcome([old.text], macro.text) == "edited")
            and subjects.is_replaceable(old, macro, contexts)
        }
        found = Counter(
            Rewording.between(old.text, macro.text, in_use, known)
            for old in said_instead
            if old.name in may_go
        )
        votes.update({r: n for r, n in found.items() if 4 * n >= len(contexts) and _is_usable(r)})
    return votes


def _said_instead(model: Responder, contexts: Sequence[Context]) -> Iterator[Macro]:
    """The macros of the plan that it would answer with. On a new subject, that tells nothing."""
    said = (" ".join(customer_turns(context)) for context in contexts)
    strange = Counter(w for text in said for w in {*map(str.lower, model.unknown_words(text))})
    if 2 * max(strange.values(), default=0) > len(contexts):
        return
    for found in model.suggestions(contexts, [0] * len(contexts), 3, abstain=True):
        for each in found:
            if each.macro and each.codes == found[0].codes:
                yield model.book.by_name[each.macro]


def _is_usable(rewording: Rewording) -> bool:
    """What the customer wrote is known only from the old reply."""
    old, new = map(Template.of, rewording)
    had, needs = ({s.place for s in each.slots if s.field == FROM_MESSAGE} for each in (old, new))
    fixed = ["".join(each.fixed) for each in (old, new)]
    return needs <= had | {0} and min(map(len, fixed)) >= _LEAST_FIXED and fixed[0] != fixed[1]


def _is_back(rewording: Rewording, replies: Sequence[str]) -> bool:
    return sum(map(rewording.outdates, replies)) >= LEAST_CONVERSATIONS
