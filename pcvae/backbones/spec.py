"""All of a backbone but its weights, and the registry of kinds. Imports no torch."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.errors import RunError
from pcvae.runs.checkpoint import Checkpoint
from pcvae.settings.fields import Decoding, Settings

if TYPE_CHECKING:
    from torch import nn


class ModelVocabulary(Protocol):
    """Ids below `len()` are those that a model can write. The specials come first."""

    words: list[str]

    def __len__(self) -> int: ...

    def read(self, text: str) -> np.ndarray: ...

    def text(self, ids: Iterable[int]) -> str: ...

    def unknown(self, text: str) -> list[str]: ...


class BackboneSpec(ABC):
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

    @abstractmethod
    def build(self, latent_size: int, encodes_replies: bool) -> "nn.Module":
        """A `Backbone`. To restore a saved model, this is called on the `meta` device."""

    @classmethod  # noqa: B027
    def check(cls, settings: Settings, parent: Checkpoint | None) -> None:
        """Refuse what cannot be trained, before anything starts or is stored."""

    def check_decoding(self, decoding: Decoding) -> None:  # noqa: B027
        """Refuse what cannot be generated."""

    def export_transformers(self, checkpoint: Checkpoint, out: Location) -> list[str]:
        """Write a folder that `transformers` loads. Returns what that cannot carry."""
        raise RunError(
            "Only a model with a decoder-only backbone can be written for transformers. "
            "Leave out --format."
        )


_KINDS: list[tuple[type[BackboneSpec] | str, Callable[[Settings], object]]] = []


def register_backbone(spec: type[BackboneSpec] | str, when: Callable[[Settings], object]) -> None:
    """`spec`, a class or "module:Class", serves the settings that `when` accepts. The last wins."""
    _KINDS.insert(0, (spec, when))


def spec_class(settings: Settings) -> type[BackboneSpec]:
    spec = next(spec for spec, when in _KINDS if when(settings))
    return pkgutil.resolve_name(spec) if isinstance(spec, str) else spec


def load_spec(checkpoint: Checkpoint) -> BackboneSpec:
    return spec_class(checkpoint.settings).load(checkpoint.settings, checkpoint)


register_backbone("pcvae.backbones.gru.spec:GRUSpec", lambda settings: True)
register_backbone("pcvae.backbones.attention.spec:AttentionSpec", lambda s: s.attention)
register_backbone("pcvae.backbones.pretrained.spec:PretrainedSpec", lambda s: s.backbone)
register_backbone(
    "pcvae.backbones.decoder.spec:DecoderSpec", lambda s: s.backbone and s.decoder_only
)
