"""A checkpoint names its base model and holds only what was trained; the rest comes from there."""

import json
from typing import Any, Self

from data_prep.dataset import PreparedData
from pcvae.backbones.causal_lm.base import BaseModel
from pcvae.backbones.causal_lm.prompt import PromptWriter
from pcvae.backbones.causal_lm.template import ChatTokenizer
from pcvae.backbones.spec import BackboneSpec
from pcvae.errors import BackboneError, SettingsError
from pcvae.hub import require_library
from pcvae.runs.checkpoint import ARCHITECTURE, Checkpoint, json_bytes
from pcvae.settings.fields import Decoding, Settings
from pcvae.variants import check_pretrained

_LEAST_PROMPT = 64  # tokens


class CausalLMSpec(BackboneSpec):
    memory_advice = (
        "Train adapters (lora_rank=16), set precision=bf16, or choose a smaller backbone."
    )
    network = "pcvae.backbones.causal_lm.network:CausalLMBackbone"
    vocabulary: ChatTokenizer

    def __init__(self, settings: Settings, base: BaseModel) -> None:
        super().__init__(settings, ChatTokenizer(base.tokenizer()))
        self.base, config = base, base.config().get_text_config()
        positions = getattr(config, "max_position_embeddings", None) or 2**20
        self.reply_room = max(settings.turn_tokens, settings.max_reply_tokens, positions // 8) + 1
        self.writer = PromptWriter(self.vocabulary, settings, positions - self.reply_room)
        if self.writer.room < _LEAST_PROMPT:
            raise BackboneError(
                f"{base.name} reads at most {positions:,} tokens, which leaves too few for the "
                "context. Lower turn_tokens and max_reply_tokens."
            )

    @classmethod
    def create(
        cls, settings: Settings, data: PreparedData | None, parent: Checkpoint | None
    ) -> Self:
        if parent is not None:
            return cls.load(settings, parent)
        return cls(settings, BaseModel.latest(str(settings.backbone)))

    @classmethod
    def load(cls, settings: Settings, checkpoint: Checkpoint) -> Self:
        stored = json.loads(checkpoint.read(ARCHITECTURE))
        return cls(settings, BaseModel.pinned(stored["name"], stored["revision"]))

    def files(self) -> dict[str, bytes]:
        return {ARCHITECTURE: json_bytes({"name": self.base.name, "revision": self.base.revision})}

    def build(self, latent_size: int, encodes_replies: bool) -> Any:
        backbone = super().build(latent_size, encodes_replies)
        if self.settings.zero_stage == 3 and not backbone.shares:
            raise SettingsError(
                f"{self.base.name} reads one example at a time, which ZeRO-3 cannot. "
                "Set zero_stage=2."
            )
        return backbone

    @classmethod
    def check(cls, settings: Settings, parent: Checkpoint | None) -> None:
        import torch

        check_pretrained(settings)
        require_library("peft")
        if settings.backbone_dropout:
            raise SettingsError(
                "A decoder-only backbone has no dropout. Leave out backbone_dropout."
            )
        spec = cls.create(settings, None, parent)
        spec.check_decoding(settings)
        with torch.device("meta"):
            spec.build(0, False)

    def check_decoding(self, decoding: Decoding) -> None:
        if decoding.selection == "similarity":
            raise SettingsError("A decoder-only model selects by consensus. Leave out `selection`.")
        if decoding.max_reply_tokens >= self.reply_room:
            raise SettingsError(
                f"This model has room for replies of {self.reply_room - 1:,} tokens. "
                "Lower max_reply_tokens."
            )
