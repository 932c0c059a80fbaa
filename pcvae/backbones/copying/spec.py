"""The attending backbone makes its own vocabulary from the data's texts and facts."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from data_prep.dataset import PreparedData
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.backbones.spec import BackboneSpec
from pcvae.errors import SettingsError
from pcvae.grounding.checks import learnt_checks
from pcvae.runs.checkpoint import VOCABULARY, Checkpoint, json_bytes
from pcvae.settings.fields import Decoding, Settings
from pcvae.variants import find_variant

if TYPE_CHECKING:
    from torch import nn


class CopyingSpec(BackboneSpec):
    vocabulary: CopyVocabulary

    @classmethod
    def create(cls, settings: Settings, data: PreparedData, parent: Checkpoint | None) -> Self:
        guards = settings.copying and settings.learns_checks
        may_keep = learnt_checks(data, settings.fact_tokens > 0).own.may_keep if guards else bool
        return cls(settings, CopyVocabulary.from_split(data.split("train"), settings, may_keep))

    @classmethod
    def load(cls, settings: Settings, checkpoint: Checkpoint) -> Self:
        return cls(settings, CopyVocabulary.from_json(json.loads(checkpoint.read(VOCABULARY))))

    def files(self) -> dict[str, bytes]:
        return {VOCABULARY: json_bytes(self.vocabulary.to_json())}

    @classmethod
    def shareable_files(
        cls, checkpoint: Checkpoint, may_keep: Callable[[str], bool]
    ) -> dict[str, bytes]:
        vocabulary = cls.load(checkpoint.settings, checkpoint).vocabulary
        return {VOCABULARY: json_bytes(vocabulary.shareable(may_keep).to_json())}

    def build(self, latent_size: int, encodes_replies: bool) -> "nn.Module":
        from pcvae.backbones.copying.network import CopyingBackbone

        return CopyingBackbone(self, latent_size, encodes_replies)

    @classmethod
    def check(cls, settings: Settings, parent: Checkpoint | None) -> None:
        if find_variant(settings.model).needs_gru:
            raise SettingsError(f"{settings.model} cannot attend or copy. Set attention=false.")
        _check_selection(settings)

    def check_decoding(self, decoding: Decoding) -> None:
        _check_selection(decoding)


def _check_selection(decoding: Decoding) -> None:
    if decoding.selection == "similarity":
        raise SettingsError("A model with attention selects by consensus. Leave out `selection`.")
