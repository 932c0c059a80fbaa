"""The base model: one exact revision of it, its weights, and the adapters put on them.
A checkpoint names it and holds only what was trained."""

import hashlib
import json
import re
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from data_prep.dataset import PreparedData
from pcvae.backbones.causal_lm.prompt import LAST_TURN, ChatTokenizer, PromptWriter
from pcvae.backbones.spec import BackboneSpec
from pcvae.errors import BackboneError, SettingsError
from pcvae.hub import (
    fetch_weights,
    fetching,
    import_transformers,
    is_folder,
    read_architecture,
    require_library,
    without_code,
)
from pcvae.runs.checkpoint import ARCHITECTURE, Checkpoint, json_bytes
from pcvae.settings.fields import Decoding, Settings
from pcvae.variants import check_pretrained

_READ = {".json", ".safetensors", ".bin", ".jinja", ".model", ".txt"}
_DROPOUT = re.compile(r"dropout(_prob|_rate)?$|pdrop$|layerdrop$")
_LEAST_PROMPT = 64  # tokens


class BaseModel:
    def __init__(self, name: str, revision: str, text_only: bool = True) -> None:
        self.name, self.revision = name, revision
        self.text_only = text_only  # whether adapters leave out a vision tower
        self._where = {"revision": None if is_folder(name) else revision}

    @classmethod
    def latest(cls, name: str) -> Self:
        """A hub's revision is its commit. A folder's is a digest of its files."""
        with fetching(name, "configuration") as transformers:
            if not is_folder(name):
                cached = Path(transformers.utils.cached_file(name, "config.json"))
                return cls(name, cached.parent.name)
            digest = hashlib.sha256()
            for path in sorted(p for p in Path(name).iterdir() if p.suffix in _READ):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            return cls(name, digest.hexdigest())

    @classmethod
    def pinned(cls, name: str, revision: str, text_only: bool = False) -> Self:
        if is_folder(name) and cls.latest(name).revision != revision:
            raise BackboneError(
                f"The base model in {name} has changed since this model was trained on it. "
                "Restore its files, or train a new run."
            )
        return cls(name, revision, text_only)

    @cached_property
    def architecture(self) -> dict[str, Any]:
        architecture = read_architecture(self.name, **self._where)
        if "quantization_config" in architecture:
            raise BackboneError(f"{self.name} is quantised. Give the model that it was made from.")
        return without_code(architecture)

    def config(self, training: bool = False) -> Any:
        """Dropout would follow a worker's batch and not the example, so training has none."""
        values = self.architecture
        with fetching(self.name, "configuration") as transformers:
            config = transformers.CONFIG_MAPPING[values["model_type"]].from_dict(dict(values))
        text = config.get_text_config()
        for key, value in text.to_dict().items() if training else ():
            if _DROPOUT.search(key) and isinstance(value, float):
                setattr(text, key, 0.0)
        return config

    def tokenizer(self) -> Any:
        config = self.config()
        with fetching(self.name, "tokeniser") as transformers:
            found = transformers.AutoTokenizer.from_pretrained(
                self.name, config=config, trust_remote_code=False, **self._where
            )
            # From a folder with no tokeniser's files, transformers makes one that knows no text.
            pieces = found.backend_tokenizer.get_vocab_size(with_added_tokens=False)
        if pieces - len(found.all_special_ids) < 2 or found.eos_token is None:
            raise BackboneError(
                f"{self.name} has no tokeniser that fits its model. Save it beside the weights."
            )
        return found

    def blank(self, dtype: str) -> Any:
        auto = import_transformers().AutoModelForCausalLM
        return auto.from_config(self.config(), dtype=dtype, trust_remote_code=False)

    def load(self, dtype: str, training: bool) -> Any:
        auto, config = import_transformers().AutoModelForCausalLM, self.config(training)
        return fetch_weights(
            self.name, auto, config=config, dtype=dtype, trust_remote_code=False, **self._where
        )


def add_adapters(model: Any, rank: int, text_only: bool) -> Any:
    """LoRA (Hu et al., 2021) on every linear layer but the output, in place. Freezes the rest."""
    require_library("peft")
    from peft import LoraConfig, LoraModel
    from peft.tuners.tuners_utils import cast_adapter_dtype

    others = None
    if text_only and model.config.get_text_config() is not model.config:
        own = next(name for name, part in model.named_modules() if part is model.get_decoder())
        others = rf"(?!{re.escape(own)}\.).*" if own else None
    config = LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", exclude_modules=others
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # of GPT-2's transposed layers
            adapters = LoraModel(model, config, "default")
    except ValueError as error:
        raise BackboneError(f"LoRA does not fit this model: {error} Set lora_rank=0.") from error
    cast_adapter_dtype(model, "default")  # they stay in fp32 on a bf16 base
    for layer in model.modules():
        if hasattr(layer, "cast_input_dtype_enabled"):
            layer.cast_input_dtype_enabled = False  # autocast would only cast it back
    return adapters


class CausalLMSpec(BackboneSpec):
    memory_advice = (
        "Train adapters (lora_rank=16), set precision=bf16, or choose a smaller backbone."
    )
    network = "pcvae.backbones.causal_lm.network:CausalLMBackbone"
    vocabulary: ChatTokenizer

    def __init__(self, settings: Settings, base: BaseModel) -> None:
        super().__init__(settings, ChatTokenizer(base.tokenizer(), settings.whole_turns))
        self.base, config = base, base.config().get_text_config()
        # Gemma's tokeniser has a special token that its output layer lacks.
        self.special_ids = [id for id in self.vocabulary.special_ids if id < config.vocab_size]
        positions = getattr(config, "max_position_embeddings", None) or 2**20
        # Past its first length, LongRoPE would change the frequencies for a whole batch.
        if (rope := getattr(config, "rope_parameters", None) or {}).get("rope_type") == "longrope":
            positions = rope.get("original_max_position_embeddings", positions)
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
        return cls(settings, BaseModel.pinned(**stored))

    def files(self) -> dict[str, bytes]:
        names = ("name", "revision", "text_only")
        return {ARCHITECTURE: json_bytes({name: getattr(self.base, name) for name in names})}

    @property
    def longest_message(self) -> int:
        whole = min(self.writer.room, LAST_TURN * self.settings.context_tokens or self.writer.room)
        return whole if self.settings.whole_turns else self.settings.turn_tokens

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
