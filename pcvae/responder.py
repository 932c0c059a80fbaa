"""A trained model that replies."""

import secrets
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from data_prep.context import Context
from pcvae.backbones.spec import load_spec
from pcvae.conversation import Conversation, read_context
from pcvae.decoding.generate import Candidate, generate, next_code_chances
from pcvae.devices import choose_device
from pcvae.errors import ConversationError, SettingsError
from pcvae.models.build import restored_model, store_by_columns
from pcvae.runs.checkpoint import Checkpoint
from pcvae.runs.find import Place, find_checkpoint
from pcvae.settings.resolve import changed

# The planner is flattened a little, so that it also names its less likely codes.
_SURVEY = {"candidates": 256, "code_temperature": 1.5}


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
        self.code_sizes = model.latent.code_sizes
        # Read now: a run that is still training may prune this checkpoint.
        self._examples = checkpoint.codeword_examples()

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
        if isinstance(conversations, str | Mapping | Context):
            raise ConversationError(
                "reply_batch takes a list of conversations; for one, use reply."
            )
        return [best for (best,) in self._generate(conversations, seed, decoding)]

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

    def unknown_words(self, text: str) -> list[str]:
        return self.vocabulary.unknown(text)

    def codeword_examples(self, codebook: int, code: int) -> list[str]:
        """Training replies that use a codeword, if any were kept with the checkpoint."""
        return self._examples[codebook].get(str(code), []) if self._examples else []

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
        decoding = changed(self.settings.decoding(), changes)
        self._spec.check_decoding(decoding)
        contexts = [self._context(conversation) for conversation in conversations]
        seed = secrets.randbits(63) if seed is None else int(seed)
        return generate(self.model, contexts, decoding, seed, pinned, keep)

    def _context(self, conversation: Conversation) -> Context:
        context = read_context(conversation)
        if context.facts and not self.uses_facts:
            warnings.warn("This model was trained without facts, and ignores them.", stacklevel=1)
        return context
