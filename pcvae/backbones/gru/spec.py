"""The GRU backbone keeps the commonest words of the data's vocabulary."""

import json
from typing import Self

from data_prep.dataset import PreparedData
from data_prep.vocabulary import Vocabulary
from pcvae.backbones.spec import BackboneSpec
from pcvae.errors import SettingsError
from pcvae.runs.checkpoint import VOCABULARY, Checkpoint, json_bytes
from pcvae.settings.fields import Settings


class GRUSpec(BackboneSpec):
    network = "pcvae.backbones.gru.network:GRUBackbone"
    vocabulary: Vocabulary

    @classmethod
    def create(cls, settings: Settings, data: PreparedData, parent: Checkpoint | None) -> Self:
        stored = data.vocabulary.to_json()
        words = stored["words"][: settings.max_vocabulary]  # which keep their ids
        casing = {word: stored["casing"][word] for word in words if word in stored["casing"]}
        if parent is not None and not parent.settings.attention:
            before = cls.load(settings, parent).vocabulary.to_json()
            words, casing = [*dict.fromkeys(before["words"] + words)], before["casing"] | casing
        return cls(settings, Vocabulary(words, casing))

    @classmethod
    def load(cls, settings: Settings, checkpoint: Checkpoint) -> Self:
        return cls(settings, Vocabulary.from_json(json.loads(checkpoint.read(VOCABULARY))))

    @classmethod
    def check(cls, settings: Settings, parent: Checkpoint | None) -> None:
        if settings.copying:
            raise SettingsError("Copying needs attention. Set attention=true, or copying=false.")

    def files(self) -> dict[str, bytes]:
        return {VOCABULARY: json_bytes(self.vocabulary.to_json())}
