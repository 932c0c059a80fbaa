"""What the latent part, the training loop and decoding ask of any backbone."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from data_prep.context import Context
from data_prep.dataset import PreparedData
from pcvae.backbones.spec import BackboneSpec
from pcvae.devices import is_mixed
from pcvae.inputs.examples import Examples, context_ids
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Ids, Packed, pack
from pcvae.text.tokens import ModelVocabulary


class Prompts(NamedTuple):
    """Contexts to reply to, as the backbone reads them."""

    inputs: Packed  # as in `Batch.context`
    checksums: list[int]  # one for each context, which seeds its noise
    text: Callable[[int, Sequence[int]], str]  # a context's number and a reply's ids, to text
    ids: Callable[[int, str], Sequence[int]]  # the other way

    @classmethod
    def of(cls, rows: Sequence[Ids], vocabulary: ModelVocabulary) -> "Prompts":
        """For a backbone whose ids mean the same in every context."""
        return cls(
            pack(rows),
            [zlib.crc32(row.astype("<i8").tobytes()) for row in rows],
            lambda _, reply: vocabulary.text(reply),
            lambda _, text: vocabulary.read(text).tolist(),
        )


class DecoderState(Protocol):
    def select(self, rows: Tensor) -> Self:
        """The state of these rows alone; a row may be taken several times."""


class EncodedContext(Protocol):
    """A backbone's reading of one batch of contexts."""

    def encode_context(self, context: Packed) -> Tensor:
        """e_c, (B, D)."""

    def encode_reply(self, reply: Packed) -> Tensor:
        """e_x, (B, D)."""

    def reply_loss(self, e_c: Tensor, latent: Tensor, reply: Packed, noise: Noise) -> Tensor:
        """L_G: each reply's negative log-likelihood, summed over its tokens, (B,)."""

    def start(self, e_c: Tensor, latent: Tensor) -> DecoderState:
        """With several adjacent rows for each context, if `e_c` has them."""


class Backbone(nn.Module, ABC):
    memory_per_row = 1  # against the GRU's; batches that score or generate are divided by it
    memory_per_context = 1  # the same, for what a context keeps however few its rows are
    spare_rows = 0  # so many finished rows cost less to decode than to drop
    one_thread_rows = 0  # a CPU decodes up to so many rows quicker on one thread

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.spec, self.settings = spec, spec.settings

    @abstractmethod
    def encode(self, contexts: Packed, noise: Noise) -> EncodedContext: ...

    @abstractmethod
    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        """The last tokens (B,) to the next tokens' logits (B, V)."""

    @abstractmethod
    def initialise(self, examples: Examples, warn: Callable[[str], None]) -> Tensor:
        """Give a new run its first weights. Returns the word vectors (V, I), for the latent."""

    def examples(self, data: PreparedData, split: str) -> Examples:
        return Examples(data, split, self.spec.vocabulary, self.settings)

    def prompts(self, contexts: Sequence[Context]) -> Prompts:
        vocabulary = self.spec.vocabulary
        ids = [context_ids(context, vocabulary, self.settings) for context in contexts]
        return Prompts.of(ids, vocabulary)

    def pretrained_parameters(self) -> list[nn.Parameter]:
        """Those that follow `backbone_learning_rate`."""
        return []

    def unsaved(self) -> set[str]:
        """The entries of `state_dict` that checkpoints leave out, such as a frozen base."""
        return set()

    def load_unsaved(self) -> None:
        """Assign those entries, and any buffer that building on `meta` left empty."""

    def narrow_for_replies(self, device: torch.device) -> None:
        """Once a saved model has been restored."""

    def precision(self, like: Tensor) -> torch.autocast:
        """Only the backbone trains in bf16: it would blur which codeword is nearest."""
        mixed = self.training and is_mixed(self.settings)
        return torch.autocast("cuda" if like.is_cuda else "cpu", torch.bfloat16, enabled=mixed)
