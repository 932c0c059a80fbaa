"""All of a backbone but its weights, and the registry of kinds. Imports no torch."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from data_prep.dataset import PreparedData
from pcvae.errors import RunError, unknown
from pcvae.runs.checkpoint import Checkpoint
from pcvae.settings.fields import Decoding, Settings
from pcvae.text.tokens import ModelVocabulary


class BackboneSpec(ABC):
    network: str  # its `Backbone` as "module:Class", so that only `build` imports torch
    memory_advice = "Choose smaller sizes."  # for weights that do not fit

    def __init__(self, settings: Settings, vocabulary: Any) -> None:
        self.settings = settings
        self.vocabulary: ModelVocabulary = vocabulary

    @classmethod
    @abstractmethod
    def create(cls, settings: Settings, data: PreparedData, parent: Checkpoint | None) -> Self:
        """For a new run, or for a fine-tune of `parent`."""

    @classmethod
    @abstractmethod
    def load(cls, settings: Settings, checkpoint: Checkpoint) -> Self:
        """The inverse of `files`."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """What a checkpoint needs, beside settings and weights, to build the model again."""

    @classmethod
    def shareable_files(
        cls, checkpoint: Checkpoint, may_keep: Callable[[str], bool]
    ) -> dict[str, bytes]:
        """Those of `files` that hold words of the logs, with only the words that may be kept."""
        return {}

    @property
    def longest_message(self) -> int:
        """The tokens that it reads of the turn that it answers."""
        return self.settings.turn_tokens

    def build(self, latent_size: int, encodes_replies: bool) -> Any:
        """A `Backbone`. To restore a saved model, this is called on the `meta` device."""
        return pkgutil.resolve_name(self.network)(self, latent_size, encodes_replies)

    @classmethod  # noqa: B027
    def check(cls, settings: Settings, parent: Checkpoint | None) -> None:
        """Refuse what cannot be trained, before anything starts or is stored."""

    def check_decoding(self, decoding: Decoding) -> None:  # noqa: B027
        """Refuse what cannot be generated."""


_KINDS: dict[str, tuple[type[BackboneSpec] | str, Callable[[Settings], object]]] = {}


def register_backbone(
    spec: type[BackboneSpec] | str, when: Callable[[Settings], object], kind: str = ""
) -> None:
    """`spec`, a class or "module:Class", serves the new runs whose settings `when` accepts; the
    last to register wins. Checkpoints store `kind`, which is otherwise the class's name."""
    name = spec.rpartition(":")[2] if isinstance(spec, str) else spec.__name__
    _KINDS[kind or name] = (spec, when)


def backbone_kind(settings: Settings) -> str:
    return next(kind for kind, (_, when) in reversed(_KINDS.items()) if when(settings))


def spec_class(settings: Settings, kind: str | None = None) -> type[BackboneSpec]:
    if (kind := kind or backbone_kind(settings)) not in _KINDS:
        raise RunError(f"{unknown('backbone', kind, _KINDS)} Import the code that registers it.")
    spec, _ = _KINDS[kind]
    return pkgutil.resolve_name(spec) if isinstance(spec, str) else spec


def stored_spec_class(checkpoint: Checkpoint) -> type[BackboneSpec]:
    return spec_class(checkpoint.settings, checkpoint.backbone)


def load_spec(checkpoint: Checkpoint) -> BackboneSpec:
    return stored_spec_class(checkpoint).load(checkpoint.settings, checkpoint)


for _kind, _class, _when in [
    ("gru", "GRUSpec", lambda settings: True),
    ("copying", "CopyingSpec", lambda settings: settings.attention),
    ("encoder_decoder", "EncoderDecoderSpec", lambda settings: settings.backbone),
    ("causal_lm", "CausalLMSpec", lambda settings: settings.backbone and settings.decoder_only),
]:
    register_backbone(f"pcvae.backbones.{_kind}.spec:{_class}", _when, _kind)
