"""A pretrained backbone's tokeniser and architecture: fetched once, then kept in checkpoints."""

import json
from typing import Self

from data_prep.dataset import PreparedData
from pcvae.backbones.encoder_decoder import library
from pcvae.backbones.encoder_decoder.pieces import Pieces
from pcvae.backbones.spec import BackboneSpec
from pcvae.hub import Architecture
from pcvae.runs.checkpoint import ARCHITECTURE, TOKENIZER, Checkpoint, json_bytes
from pcvae.settings.fields import Decoding, Settings
from pcvae.variants import check_pretrained


class EncoderDecoderSpec(BackboneSpec):
    network = "pcvae.backbones.encoder_decoder.network:EncoderDecoderBackbone"
    vocabulary: Pieces

    def __init__(self, settings: Settings, tokenizer: str, config: Architecture) -> None:
        super().__init__(settings, Pieces(tokenizer))
        self.architecture = config

    @classmethod
    def create(
        cls, settings: Settings, data: PreparedData | None, parent: Checkpoint | None
    ) -> Self:
        if parent is not None:
            return cls.load(settings, parent)
        source = str(settings.backbone)
        return cls(settings, library.fetch_tokenizer(source), library.fetch_architecture(source))

    @classmethod
    def load(cls, settings: Settings, checkpoint: Checkpoint) -> Self:
        architecture = json.loads(checkpoint.read(ARCHITECTURE))
        return cls(settings, checkpoint.read(TOKENIZER).decode(), architecture)

    def files(self) -> dict[str, bytes]:
        tokenizer = self.vocabulary.definition.encode()
        return {TOKENIZER: tokenizer, ARCHITECTURE: json_bytes(self.architecture)}

    @classmethod
    def check(cls, settings: Settings, parent: Checkpoint | None) -> None:
        check_pretrained(settings)
        cls.create(settings, None, parent).check_decoding(settings)

    def check_decoding(self, decoding: Decoding) -> None:
        library.check_lengths(self.architecture, self.settings, decoding.max_reply_tokens)
