"""Finds what a team has reworded: the parent is asked what it would say where newer logs have a
reply that is new to it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from data_prep.context import Context
from data_prep.dataset import Split
from pcvae.grounding.evidence import customer_turns
from pcvae.macros.file import MacroFile
from pcvae.macros.macro import Learnt, Macro
from pcvae.macros.mining import LEAST_CONVERSATIONS
from pcvae.macros.rewording import Rewording, sentence_keys
from pcvae.macros.template import FROM_MESSAGE, Template, squeezed
from pcvae.replies.responder import Responder
from pcvae.runs.checkpoint import Checkpoint

_MOST_REPLIES = 60_000  # the latest
_ASKED_EACH = 8  # contexts of a macro
_MOST_MACROS, _MOST_WITH_A_BACKBONE = 80, 10
_RISE = 2.0  # of its share, from which a known macro may have taken another's place


def find_rewordings(
    parent: Checkpoint, before: Learnt, now: Learnt, train: Split
) -> list[Rewording]:
    """Those of the parent's that still hold, and then the new ones."""
    numbers = range(len(train))[-_MOST_REPLIES:]
    replies = [train.text(train.window(number).reply) for number in numbers]
    shares = {each.template.key: each.share or 0.0 for each in before.macros}
    risen = [m for m in now.macros if (m.share or 0) > _RISE * shares.get(m.template.key, 0)]
    in_use, known = (sentence_keys(m.text for m in each.macros) for each in (now, before))
    risen.sort(key=lambda macro: sentence_keys([macro.text]) <= known)
    model = Responder(parent, macros=MacroFile) if risen and shares else None

    votes: Counter[Rewording] = Counter()
    for macro in risen[: _MOST_WITH_A_BACKBONE if parent.settings.backbone else _MOST_MACROS]:
        uses = (n for n, reply in zip(numbers, replies, strict=True) if _is(reply, macro))
        contexts = list(map(train.context, islice(uses, _ASKED_EACH)))
        found = Counter(
            Rewording.between(old.text, macro.text, in_use, known)
            for old in (_said_instead(model, contexts) if model and contexts else ())
            if old.template.key != macro.template.key
        )
        votes.update({each: count for each, count in found.items() if 4 * count >= len(contexts)})
    chosen: dict[str, Rewording] = {}
    for each, count in votes.most_common():
        if count >= LEAST_CONVERSATIONS and _can_be_filled(each) and each.is_settled(replies):
            chosen.setdefault(Template.of(each.old).key, each)
    # A team may go back to an earlier wording.
    held = (r for r in before.rewordings if not _is_back(r, replies) or r.is_settled(replies))
    return [*held, *chosen.values()]


def _is(reply: str, macro: Macro) -> bool:
    return macro.template.may_match(squeezed(reply))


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


def _can_be_filled(rewording: Rewording) -> bool:
    """What the customer wrote is known only from the old reply."""
    old, new = (
        {slot.place for slot in Template.of(text).slots if slot.field == FROM_MESSAGE}
        for text in rewording
    )
    return new <= old | {0} and any(Template.of(rewording.old).fixed)


def _is_back(rewording: Rewording, replies: Sequence[str]) -> bool:
    uses = filter(rewording.outdates, replies)
    return len(list(islice(uses, LEAST_CONVERSATIONS))) == LEAST_CONVERSATIONS
