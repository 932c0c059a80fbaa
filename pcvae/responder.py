"""A trained model that replies."""

import json
import secrets
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from data_prep.context import Context
from pcvae.backbones.spec import load_spec
from pcvae.conversation import Conversation, read_context
from pcvae.decoding.confidence import Confidence
from pcvae.decoding.generate import Candidate, generate, next_code_chances
from pcvae.decoding.suggestions import Suggestion, pick
from pcvae.devices import choose_device
from pcvae.errors import ConversationError, SettingsError
from pcvae.models.build import restored_model, store_by_columns
from pcvae.models.prior_context.plans import NamedPlans
from pcvae.runs.checkpoint import CONFIDENCE, Checkpoint
from pcvae.runs.find import Place, find_checkpoint
from pcvae.runs.plans import plan_code, read_plans
from pcvae.settings.fields import Decoding
from pcvae.settings.resolve import changed

# The planner is flattened a little, so that it also names its less likely codes.
_SURVEY = {"candidates": 256, "code_temperature": 1.5}
MOST_SUGGESTIONS = 64


def load(run: Place, device: str = "cpu") -> "Responder":
    """The best checkpoint of a run or a search, or an exported model."""
    return Responder(find_checkpoint(run), device)


class Responder:
    """Holds no state between calls, so threads may share it.

    The same conversation, seed and decoding settings give the same reply. With no seed, each
    call draws a new one.
    """

    def __init__(self, checkpoint: Checkpoint, device: str = "cpu") -> None:
        self.checkpoint = checkpoint
        self.settings = checkpoint.settings
        self.step = checkpoint.progress.step
        self.uses_facts = self.settings.fact_tokens > 0
        self._spec = load_spec(checkpoint)
        self.vocabulary = self._spec.vocabulary
        model = restored_model(self._spec, checkpoint.tensors())
        if (chosen := choose_device(device)).type == "cpu":
            store_by_columns(model)
        self.model = model.to(chosen)
        # Read now: a run that is still training may prune this checkpoint.
        self._examples = checkpoint.codeword_examples()
        self.plans = read_plans(checkpoint)
        self.code_sizes = (len(self.plans),) if self.plans else model.latent.code_sizes
        self._confidence = None
        if CONFIDENCE in checkpoint.files:
            self._confidence = Confidence(**json.loads(checkpoint.read(CONFIDENCE)))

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
        """The winning candidate for each conversation."""
        return [best for (best,) in self._generate(conversations, seed, decoding)]

    def suggest(
        self, conversation: Conversation, n: int = 3, facts: Any = None, **decoding: Any
    ) -> list[Suggestion]:
        """Up to `n` different replies, the best first. The same input gives the same ones."""
        return self.suggest_batch([read_context(conversation, facts)], n, **decoding)[0]

    def suggest_batch(
        self,
        conversations: Iterable[Conversation],
        n: int = 3,
        seed: int | None = 0,
        **decoding: Any,
    ) -> list[list[Suggestion]]:
        varied = self._varied(n, decoding)
        ranked = self._generate(conversations, seed or 0, varied, keep=None)
        return [[*map(Suggestion.of, pick(each, n, varied["prefer_supported"]))] for each in ranked]

    def choices(
        self, contexts: Sequence[Context], seeds: Sequence[int], n: int, **decoding: Any
    ) -> list[list[Candidate]]:
        """Each context's reply, or its `n` suggestions, under a seed of its own."""
        if n == 1:
            return self._ranked(contexts, seeds, decoding)
        varied = self._varied(n, decoding)
        ranked = self._ranked(contexts, seeds, varied, keep=None)
        return [pick(each, n, varied["prefer_supported"]) for each in ranked]

    def suggests_its_reply(self, n: int, decoding: Decoding) -> bool:
        """Whether the first of `n` suggestions is the reply, as they share their candidates."""
        own = decoding.model_dump()
        return self._varied(n, dict(own)) == {**own, "plan": None}

    def candidates(
        self,
        conversation: Conversation,
        seed: int | None = None,
        pinned: Mapping[int, int] | None = None,
        facts: Any = None,
        **decoding: Any,
    ) -> list[Candidate]:
        """Every reply drawn, the winner first. `pinned` maps a codebook to the code it must use."""
        for book, code in (pinned or {}).items():
            if book not in range(len(self.code_sizes)) or code not in range(self.code_sizes[book]):
                raise SettingsError(
                    f"Cannot pin code {code} of codebook {book}: the sizes of this model's "
                    f"codebooks are {list(self.code_sizes)}, and both count from 0."
                )
        codes = [[pinned.get(book, -1) for book in range(len(self.code_sizes))]] if pinned else None
        return self._generate([read_context(conversation, facts)], seed, decoding, codes, None)[0]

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

    def _generate(
        self,
        conversations: Iterable[Conversation],
        seed: int | None,
        changes: Mapping[str, Any],
        pinned: list[list[int]] | None = None,
        keep: int | None = 1,
    ) -> list[list[Candidate]]:
        if not isinstance(seed, int | np.integer | None):
            raise SettingsError(f"The seed must be a whole number, not {seed!r}.")
        if isinstance(conversations, str | Mapping | Context):
            raise ConversationError(
                "reply_batch takes a list of conversations; for one, use reply."
            )
        seed = secrets.randbits(63) if seed is None else int(seed)
        return self._ranked(conversations, seed, changes, pinned, keep)

    def _ranked(
        self,
        conversations: Iterable[Conversation],
        seed: int | Sequence[int],
        changes: Mapping[str, Any],
        pinned: list[list[int]] | None = None,
        keep: int | None = 1,
    ) -> list[list[Candidate]]:
        changes = dict(changes)
        plan = changes.pop("plan", None)
        decoding = changed(self.settings.decoding(), changes)
        self._spec.check_decoding(decoding)
        contexts = [self._context(conversation) for conversation in conversations]
        if plan is not None:
            pinned = [[plan_code(self.plans, plan)]] * len(contexts)
        ranked = generate(self.model, contexts, decoding, seed, pinned, keep)
        return [self._described(*pair) for pair in zip(contexts, ranked, strict=True)]

    def _described(self, context: Context, found: list[Candidate]) -> list[Candidate]:
        if self.plans:
            found = [replace(each, plan=self.plans[each.codes[0]].name) for each in found]
        if self._confidence is not None:
            pairs = zip(found, self._confidence.of(context, found), strict=True)
            found = [replace(each, confidence=confidence) for each, confidence in pairs]
        return found

    def _context(self, conversation: Conversation) -> Context:
        context = read_context(conversation)
        if context.facts and not self.uses_facts:
            warnings.warn("This model was trained without facts, and ignores them.", stacklevel=1)
        return context
