"""A trained model that replies."""

import difflib
import secrets
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from data_prep.context import Context, SystemText
from data_prep.text import stream_safe
from pcvae.backbones.spec import load_spec
from pcvae.devices import choose_device
from pcvae.errors import ConversationError, SettingsError, unknown
from pcvae.grounding.pieces import sentences
from pcvae.macros.book import Book
from pcvae.macros.macro import Macro
from pcvae.macros.slots import best_slot, slotted
from pcvae.macros.template import Template, escaped
from pcvae.models.build import ready_to_reply, restored_model
from pcvae.models.prior_context.plans import NamedPlans
from pcvae.recipes.resolve import changed
from pcvae.replies.candidate import Candidate, Suggestion, Verdict
from pcvae.replies.offer import Offer
from pcvae.replies.propose import as_candidates, generate, next_code_chances
from pcvae.replies.select import shown, suggested
from pcvae.replies.verify import Judge, Verifier
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.find import Place, find_checkpoint
from pcvae.runs.macros import MacroPath, MacroSource, macro_source, read_learnt
from pcvae.runs.plans import fitting_name, plan_code, read_plans
from pcvae.settings.fields import Decoding
from pcvae.text.conversation import MAX_TURN_CHARACTERS, Conversation, read_context
from pcvae.threads import share_cores

# The planner is flattened a little, so that it also names its less likely codes.
_SURVEY = {"candidates": 256, "code_temperature": 1.5}
MOST_SUGGESTIONS = 64


def load(run: Place, device: str = "cpu", macros: MacroPath | None = None) -> "Responder":
    """The best checkpoint of a run or a search, or an exported model. It follows the file of
    `macros` as that changes."""
    checkpoint = find_checkpoint(run)
    return Responder(checkpoint, device, macro_source(checkpoint, macros))


class Responder:
    """Holds no state between calls, so threads may share it.

    The same conversation, seed and decoding settings give the same reply. With no seed, each
    call draws a new one.
    """

    def __init__(
        self, checkpoint: Checkpoint, device: str = "cpu", macros: MacroSource | None = None
    ) -> None:
        share_cores()
        self.checkpoint = checkpoint
        self.settings = checkpoint.settings
        self.step = checkpoint.progress.step
        self.uses_facts = self.settings.fact_tokens > 0
        self._spec = load_spec(checkpoint)
        self.vocabulary, self.longest_message = self._spec.vocabulary, self._spec.longest_message
        model = restored_model(self._spec, checkpoint.tensors())
        self.model = ready_to_reply(model, choose_device(device))
        # Read now: a run that is still training may prune this checkpoint.
        self._examples = checkpoint.codeword_examples()
        self.plans = read_plans(checkpoint)
        self.code_sizes = (len(self.plans),) if self.plans else model.latent.code_sizes
        self._verifier = Verifier.of(checkpoint)
        self.macro_source = macros or macro_source(checkpoint, None)
        self._book = Book(read_learnt(checkpoint), self.macro_source())

    @property
    def book(self) -> Book:
        if (file := self.macro_source()) is not (book := self._book).file:
            self._book = book = Book(book.learnt, file, book)
        return book

    @property
    def macros(self) -> list[Macro]:
        """All that can be offered: the file's, and then the other learnt ones by their use."""
        return list(self.book.macros)

    @property
    def min_confidence(self) -> float | None:
        """None for a model with no confidence."""
        own, given = self._verifier.confidence, self.settings.min_confidence
        return None if own is None else round(own.threshold, 3) if given is None else given

    def reply(
        self,
        conversation: Conversation,
        seed: int | None = None,
        facts: Any = None,
        **decoding: Any,
    ) -> str:
        return self.reply_batch([read_context(conversation, facts)], seed, **decoding)[0]

    def reply_batch(
        self, conversations: Iterable[Conversation], seed: int | None = None, **decoding: Any
    ) -> list[str]:
        return [best.text for best in self.best(conversations, seed, **decoding)]

    def best(
        self, conversations: Iterable[Conversation], seed: int | None = None, **decoding: Any
    ) -> list[Candidate]:
        """The winning candidate for each conversation, or else the fallback."""
        contexts, seeds = self._read(conversations, seed)
        return [best for (best,) in self.choices(contexts, seeds, 1, **decoding)]

    def suggest(
        self, conversation: Conversation, n: int = 3, facts: Any = None, **decoding: Any
    ) -> list[Suggestion]:
        """Up to `n` different replies that pass, the best first; the same for the same input."""
        return self.suggest_batch([read_context(conversation, facts)], n, **decoding)[0]

    def suggest_batch(
        self,
        conversations: Iterable[Conversation],
        n: int = 3,
        seed: int | None = 0,
        **decoding: Any,
    ) -> list[list[Suggestion]]:
        contexts, seeds = self._read(conversations, seed or 0)
        return list(map(Suggestion.all_of, self.suggestions(contexts, seeds, n, **decoding)))

    def choices(
        self, contexts: Sequence[Context], seeds: Sequence[int], n: int, **decoding: Any
    ) -> list[list[Candidate]]:
        """Each context's reply, or its `n` suggestions, under a seed of its own."""
        if n != 1:
            return self.suggestions(contexts, seeds, n, **decoding)
        return [shown(*each, most=1) for each in self._checked(contexts, seeds, decoding)]

    def ranked(
        self, contexts: Sequence[Context], seeds: Sequence[int], **decoding: Any
    ) -> list[list[Candidate]]:
        """For each context, every reply that may be shown, or else the fallback."""
        return [shown(*each) for each in self._checked(contexts, seeds, decoding)]

    def suggestions(
        self, contexts: Sequence[Context], seeds: Sequence[int], n: int, **decoding: Any
    ) -> list[list[Candidate]]:
        checked = self._checked(contexts, seeds, self._varied(n, decoding))
        own = self._verifier.confidence
        return [suggested(*each, n, own.alternatives if own else 0.0) for each in checked]

    def check(
        self, conversation: Conversation, reply: str, facts: Any = None, **decoding: Any
    ) -> Verdict:
        """Whether any text, such as an agent's draft, would be shown as the reply."""
        if not (isinstance(reply, str) and reply.strip()):
            raise ConversationError("Give the reply to check, as a text that is not empty.")
        if len(reply) > MAX_TURN_CHARACTERS:
            raise ConversationError(f"The reply is over {MAX_TURN_CHARACTERS:,} characters.")
        context = self._context(read_context(conversation, facts))
        chosen = changed(self.settings.decoding(), decoding)
        ways = as_candidates(self.model, context, stream_safe(reply), chosen)
        judge = Judge(self._verifier, context, chosen)
        (found,) = judge.as_agents_choose([Offer(self.book, judge).verdict(ways)])
        return Verdict(not found.reasons, found.reasons, found.confidence, found.unsupported)

    def suggests_its_reply(self, n: int, **decoding: Any) -> bool:
        """Whether the first of `n` suggestions is the reply, as they share their candidates."""
        plan = decoding.pop("plan", None)
        own = changed(self.settings.decoding(), decoding).model_dump() | {"plan": plan}
        return self._varied(n, decoding | {"plan": plan}) == own

    def candidates(
        self,
        conversation: Conversation,
        seed: int | None = None,
        pinned: Mapping[int, int] | None = None,
        facts: Any = None,
        **decoding: Any,
    ) -> list[Candidate]:
        """Every reply that may be shown, the winner first, or else the fallback. `pinned` maps a
        codebook to the code it must use."""
        for book, code in (pinned or {}).items():
            if book not in range(len(self.code_sizes)) or code not in range(self.code_sizes[book]):
                raise SettingsError(
                    f"Cannot pin code {code} of codebook {book}: the sizes of this model's "
                    f"codebooks are {list(self.code_sizes)}, and both count from 0."
                )
        codes = [[pinned.get(book, -1) for book in range(len(self.code_sizes))]] if pinned else None
        contexts, seeds = self._read([read_context(conversation, facts)], seed)
        return shown(*next(self._checked(contexts, seeds, decoding, codes)))

    def likely_codes(
        self, conversation: Conversation, seed: int, before: Sequence[int]
    ) -> list[int]:
        """The planner's favourites in the codebook that follows the codes `before`."""
        survey, context = changed(self.settings.decoding(), _SURVEY), self._context(conversation)
        chances = next_code_chances(self.model, context, survey, seed, before)
        return sorted(chances, key=lambda code: -chances[code])

    def plan_probabilities(self, conversation: Conversation, facts: Any = None) -> dict[str, float]:
        """Of every named plan, the likeliest first."""
        if not self.plans:
            return {}
        context = self._context(read_context(conversation, facts))
        every = changed(self.settings.decoding(), {"candidates": 2 * len(self.plans)})
        chances = next_code_chances(self.model, context, every, 0, [])
        return {self.plans[code].name: chance for code, chance in chances.items()}

    def slotted(self, conversation: Conversation, reply: str) -> str:
        """A reply as a macro's text. Empty if it has a value that no slot gives."""
        if (checks := self._verifier.checks) is None:
            return escaped(reply)
        evidence = checks.evidence(self._context(conversation))
        found = slotted(reply, sentences(reply, evidence, checks.capitals), evidence, checks.own)
        template = Template(found.literals, tuple(best_slot([each]) for each in found.blanks))
        return template.written(self.book.learnt.fields) if found.literals else ""

    def check_plan(self, name: str) -> None:
        """Raises a SettingsError unless it names a plan or a macro."""
        macros, plans = self.book.by_name, [plan.name for plan in self.plans]
        if name in macros or any(plan.goes_by(name) for plan in self.plans):
            return
        if near := difflib.get_close_matches(str(name), [*plans, *macros], 1):
            raise SettingsError(unknown("plan", str(name), near))
        plan_code(self.plans, name)

    def plans_of(self, replies: Sequence[str]) -> list[str]:
        """The plan that the model's reply encoder gives each text."""
        if not (self.plans and replies):
            return []
        codes = cast(NamedPlans, self.model.latent).plans_of(replies)
        return [self.plans[code].name for code in codes]

    def unknown_words(self, text: str) -> list[str]:
        return self.vocabulary.unknown(text)

    def codeword_examples(self, codebook: int, code: int) -> list[str]:
        """Training replies that use a codeword, if any were kept with the checkpoint."""
        return self._examples[codebook].get(str(code), []) if self._examples else []

    def _varied(self, n: int, decoding: dict[str, Any]) -> dict[str, Any]:
        """The decoding whose candidates `n` suggestions are picked from."""
        if not (isinstance(n, int | np.integer) and 1 <= n <= MOST_SUGGESTIONS):
            raise SettingsError(f"Ask for 1 to {MOST_SUGGESTIONS} suggestions, not {n!r}.")
        plan = decoding.pop("plan", None)
        chosen = changed(self.settings.decoding(), decoding).model_dump()
        # With one plan, or with no latent, only the words can vary.
        if (plan is not None and "strategy" not in decoding) or not self.model.latent.size:
            chosen["strategy"] = "sample"
        if chosen["candidates"] <= n:
            chosen["candidates"] = max(16, 2 * n)
        return {**chosen, "plan": plan}

    def _read(
        self, conversations: Iterable[Conversation], seed: int | None
    ) -> tuple[list[Context], list[int]]:
        if not isinstance(seed, int | np.integer | None):
            raise SettingsError(f"The seed must be a whole number, not {seed!r}.")
        if isinstance(conversations, str | Mapping | Context):
            raise ConversationError(
                "reply_batch takes a list of conversations; for one, use reply."
            )
        contexts = list(map(read_context, conversations))
        return contexts, [secrets.randbits(63) if seed is None else int(seed)] * len(contexts)

    def _checked(
        self,
        contexts: Sequence[Context],
        seeds: Sequence[int],
        changes: Mapping[str, Any],
        pinned: list[list[int]] | None = None,
    ) -> Iterator[tuple[Iterator[Candidate], Decoding]]:
        """Every reply comes this way: each context's candidates are proposed, and then checked."""
        changes = dict(changes)
        plan = changes.pop("plan", None)
        decoding = changed(self.settings.decoding(), changes)
        self._spec.check_decoding(decoding)
        contexts, book = list(map(self._context, contexts)), self.book
        if book.bans.hold(decoding.fallback):
            raise SettingsError("The setting `fallback` has a banned phrase. Set another.")
        macro = None if plan is None else self._pinned_macro(book, plan)
        if plan is not None and macro is None:
            self.check_plan(plan)
            pinned = [[plan_code(self.plans, plan)]] * len(contexts)
        proposed = generate(self.model, contexts, decoding, seeds, pinned)
        for context, found in zip(contexts, proposed, strict=True):
            offer = Offer(book, Judge(self._verifier, context, decoding))
            offered: Iterable[Candidate] = (
                [offer.named(macro, found)] if macro else offer.candidates(found, bool(pinned))
            )
            if plan is None and not pinned:
                offered = offer.judge.as_agents_choose(offered)
            yield (self._named(each, plan) for each in offered), decoding

    def _pinned_macro(self, book: Book, name: str) -> Macro | None:
        """A learnt macro gives way to a plan of the same name."""
        is_plan = name in (plan.name for plan in self.plans)
        return None if is_plan and name not in book.listed else book.by_name.get(str(name))

    def _named(self, reply: Candidate, pinned: str | None) -> Candidate:
        """As a listed macro, as it was asked for, as the user calls its plan, or by its words."""
        if reply.plan or reply.is_barred:
            return reply
        if pinned or not self.plans:
            return replace(reply, plan=pinned or reply.macro)
        code = reply.codes[0]
        name = reply.macro if self.plans[code].names else None
        return replace(reply, plan=name or fitting_name(self.plans, code, reply.text))

    def _context(self, conversation: Conversation) -> Context:
        context = read_context(conversation)
        if not self.uses_facts and not all(isinstance(f.value, SystemText) for f in context.facts):
            warnings.warn("This model was trained without facts, and ignores them.", stacklevel=1)
        checks = self._verifier.checks
        return checks.arrival.as_in_the_logs(context) if checks and checks.arrival else context
