"""The attending backbone makes its own vocabulary from the data's texts and facts."""

import json
from collections.abc import Callable
from typing import Any, Self

from data_prep.dataset import PreparedData
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.backbones.spec import BackboneSpec
from pcvae.cache import cached_json
from pcvae.errors import SettingsError
from pcvae.runs.ancestry import learnt_checks
from pcvae.runs.checkpoint import VOCABULARY, Checkpoint, json_bytes
from pcvae.settings.fields import Decoding, Settings
from pcvae.variants import find_variant

_COUNTED_BY = {
    *("max_vocabulary", "copying", "fact_tokens", "whole_turns", "whole_values", "field_states"),
}


class CopyingSpec(BackboneSpec):
    network = "pcvae.backbones.copying.network:CopyingBackbone"
    vocabulary: CopyVocabulary

    @classmethod
    def create(cls, settings: Settings, data: PreparedData, parent: Checkpoint | None) -> Self:
        guards = settings.copying and settings.learns_checks

        def learn() -> dict[str, Any]:
            checks = learnt_checks(data, settings.fact_tokens > 0, parent) if guards else None
            may_keep = checks.own.may_keep if checks else bool
            return CopyVocabulary.from_split(data.split("train"), settings, may_keep).to_json()

        key = [data.key, guards, parent and parent.files, settings.model_dump(include=_COUNTED_BY)]
        vocabulary = CopyVocabulary.from_json(cached_json("vocabularies", key, learn))
        if parent is None or not parent.settings.attention:
            return cls(settings, vocabulary)
        return cls(settings, cls.load(settings, parent).vocabulary.with_newer(vocabulary))

    @classmethod
    def load(cls, settings: Settings, checkpoint: Checkpoint) -> Self:
        return cls(settings, CopyVocabulary.from_json(json.loads(checkpoint.read(VOCABULARY))))

    @property
    def longest_message(self) -> int:
        return self.settings.context_tokens or self.settings.turn_tokens

    def files(self) -> dict[str, bytes]:
        return {VOCABULARY: json_bytes(self.vocabulary.to_json())}

    @classmethod
    def shareable_files(
        cls, checkpoint: Checkpoint, may_keep: Callable[[str], bool]
    ) -> dict[str, bytes]:
        vocabulary = cls.load(checkpoint.settings, checkpoint).vocabulary
        return {VOCABULARY: json_bytes(vocabulary.shareable(may_keep).to_json())}

    @classmethod
    def check(cls, settings: Settings, parent: Checkpoint | None) -> None:
        if find_variant(settings.model).needs_gru:
            raise SettingsError(f"{settings.model} cannot attend or copy. Set attention=false.")
        cls.check_decoding(settings)

    @staticmethod
    def check_decoding(decoding: Decoding) -> None:
        if decoding.selection == "similarity":
            raise SettingsError(
                "A model with attention selects by consensus. Leave out `selection`."
            )
