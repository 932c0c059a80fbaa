"""An encoder-decoder's tokeniser and architecture: fetched once, then kept in checkpoints."""

import json
from typing import Any, Self

from data_prep.dataset import PreparedData
from pcvae.backbones.encoder_decoder.pieces import OrdinaryPieces, ordinary_pieces
from pcvae.backbones.spec import BackboneSpec
from pcvae.errors import BackboneError
from pcvae.hub import (
    Architecture,
    fetch_weights,
    fetching,
    import_transformers,
    read_architecture,
    without_code,
)
from pcvae.runs.checkpoint import ARCHITECTURE, TOKENIZER, Checkpoint, json_bytes
from pcvae.settings.fields import Decoding, Settings
from pcvae.variants import check_pretrained

# Named classes, so that no file can choose the code that runs.
_FAMILIES = {"t5": "T5", "mt5": "MT5", "bart": "Bart"}


class EncoderDecoderSpec(BackboneSpec):
    network = "pcvae.backbones.encoder_decoder.network:EncoderDecoderBackbone"
    vocabulary: OrdinaryPieces

    def __init__(self, settings: Settings, tokenizer: str, config: Architecture) -> None:
        super().__init__(settings, OrdinaryPieces(tokenizer))
        self.architecture = config

    @classmethod
    def create(
        cls, settings: Settings, data: PreparedData | None, parent: Checkpoint | None
    ) -> Self:
        if parent is not None:
            return cls.load(settings, parent)
        source = str(settings.backbone)
        return cls(settings, fetch_tokenizer(source), fetch_architecture(source))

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
        """BART has learnt a fixed number of positions; T5 has no such limit."""
        settings = self.settings
        positions = self.architecture.get("max_position_embeddings")
        turns = settings.context_tokens or settings.context_turns * (settings.turn_tokens + 1)
        longest = max(turns + settings.fact_tokens, decoding.max_reply_tokens + 1)
        if positions is not None and longest > positions:
            raise BackboneError(
                f"{settings.backbone} reads at most {positions:,} tokens, and these settings allow "
                f"{longest:,}. Lower context_turns, turn_tokens or max_reply_tokens."
            )


def fetch_architecture(source: str) -> Architecture:
    _family(architecture := read_architecture(source), source)
    return architecture


def fetch_tokenizer(source: str) -> str:
    """The whole tokeniser as JSON, which the `tokenizers` library reads alone."""
    config = _config(fetch_architecture(source))
    with fetching(source, "tokeniser") as transformers:
        found = transformers.AutoTokenizer.from_pretrained(
            source, config=config, trust_remote_code=False
        )
        tokenizer = found.backend_tokenizer
    # From a folder with no tokeniser's files, transformers makes one that knows no text.
    ordinary = ordinary_pieces(tokenizer)
    if len(ordinary) < 2 or max(ordinary) >= config.vocab_size:
        raise BackboneError(
            f"{source} has no tokeniser that fits its model. Save the tokeniser beside the weights."
        )
    return tokenizer.to_str()


def fetch_model(source: str) -> Any:
    architecture = fetch_architecture(source)
    config = _config(architecture)
    return fetch_weights(source, _model_class(architecture), config=config, dtype="float32")


def blank_model(architecture: Architecture, settings: Settings) -> Any:
    config = _config(architecture)
    if (rate := settings.backbone_dropout) is not None:
        for name in ("dropout_rate", "dropout", "attention_dropout", "activation_dropout"):
            if hasattr(config, name):
                setattr(config, name, rate)
    # Under ZeRO-3 every worker must run every layer.
    config.encoder_layerdrop = config.decoder_layerdrop = 0.0
    model = _model_class(architecture)(config)
    if settings.activation_checkpointing:
        model.activation_checkpointing_enable({"use_reentrant": False})
        model.disable_input_require_grads()
    return model


def _family(architecture: Architecture, source: str = "The backbone") -> str:
    if (kind := architecture.get("model_type")) not in _FAMILIES:
        found = "has no config.json with a model_type" if kind is None else f"is a {kind!r} model"
        raise BackboneError(
            f"{source} {found}. A backbone is a decoder-only language model that this version of "
            "transformers knows, such as HuggingFaceTB/SmolLM2-360M-Instruct, or an "
            f"encoder-decoder of the type {', '.join(_FAMILIES)}."
        )
    return _FAMILIES[kind]


def _config(architecture: Architecture) -> Any:
    return _model_class(architecture).config_class.from_dict(without_code(architecture))


def _model_class(architecture: Architecture) -> Any:
    return getattr(import_transformers(), f"{_family(architecture)}ForConditionalGeneration")
