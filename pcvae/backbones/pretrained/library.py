"""Everything that is asked of `transformers`: which models, and how they are found and built."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pcvae.errors import BackboneError
from pcvae.settings.fields import Settings

Architecture = dict[str, Any]  # the model's config.json

# Named classes, so that no file can choose the code that runs.
_FAMILIES = {"t5": "T5", "mt5": "MT5", "bart": "Bart"}
_CHOOSES_CODE = ("_", "auto_map", "attn_implementation", "experts_implementation", "quantization")


def require_extra() -> None:
    if not find_spec("transformers"):
        raise BackboneError(
            "A pretrained backbone needs the `transformers` extra: "
            "pip install 'pcvae[transformers]'"
        )


def is_folder(source: str) -> bool:
    """A hub's name is `model` or `owner/model`."""
    return Path(source).is_dir() or source.startswith((".", "/", "~")) or source.count("/") > 1


def fetch_architecture(source: str) -> Architecture:
    with _fetching(source, "configuration") as transformers:
        architecture, _ = transformers.PreTrainedConfig.get_config_dict(source)
    _family(architecture, source)
    return {key: value for key, value in architecture.items() if key != "_commit_hash"}


def fetch_tokenizer(source: str) -> str:
    """The whole tokeniser as JSON, which the `tokenizers` library reads alone."""
    config = _config(fetch_architecture(source))
    with _fetching(source, "tokeniser") as transformers:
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


def ordinary_pieces(tokenizer: Any) -> dict[int, str]:
    """All but the special ones, in the order of their ids."""
    special = {id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    pieces = {id: piece for piece, id in tokenizer.get_vocab().items()}
    return {id: pieces[id] for id in sorted(pieces.keys() - special)}


def fetch_model(source: str) -> Any:
    architecture = fetch_architecture(source)
    with _fetching(source, "weights"):
        model, report = _model_class(architecture).from_pretrained(
            source, config=_config(architecture), dtype="float32", output_loading_info=True
        )
    if missing := sorted(report["missing_keys"]):
        raise BackboneError(
            f"{source} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Give a whole encoder-decoder."
        )
    return model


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


def check_lengths(architecture: Architecture, settings: Settings, reply_tokens: int) -> None:
    """BART has learnt a fixed number of positions; T5 has no such limit."""
    positions = architecture.get("max_position_embeddings")
    turns = settings.context_tokens or settings.context_turns * (settings.turn_tokens + 1)
    longest = max(turns + settings.fact_tokens, reply_tokens + 1)
    if positions is not None and longest > positions:
        raise BackboneError(
            f"{settings.backbone} reads at most {positions:,} tokens, and these settings allow "
            f"{longest:,}. Lower context_turns, turn_tokens or max_reply_tokens."
        )


def _family(architecture: Architecture, source: str = "The backbone") -> str:
    if (kind := architecture.get("model_type")) not in _FAMILIES:
        found = "has no config.json with a model_type" if kind is None else f"is a {kind!r} model"
        raise BackboneError(
            f"{source} {found}. A backbone must be an encoder-decoder of the type "
            f"{', '.join(_FAMILIES)}, such as google/flan-t5-small."
        )
    return _FAMILIES[kind]


def _config(architecture: Architecture) -> Any:
    plain = {key: value for key, value in architecture.items() if not key.startswith(_CHOOSES_CODE)}
    return _model_class(architecture).config_class.from_dict(plain)


def _model_class(architecture: Architecture) -> Any:
    return getattr(_transformers(), f"{_family(architecture)}ForConditionalGeneration")


def _transformers() -> Any:
    require_extra()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def _fetching(source: str, part: str) -> Iterator[Any]:
    transformers = _transformers()
    if is_folder(source) and not Path(source).is_dir():
        raise BackboneError(f"There is no folder {source}. Every worker must be able to read it.")
    try:
        yield transformers
    except Exception as error:  # the hub, HTTP and each file format raise their own
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        advice = (
            "Give a folder that `save_pretrained` wrote."
            if is_folder(source)
            else "Check the name and the connection to the hub, or give a folder that holds it."
        )
        raise BackboneError(f"Cannot get the {part} of {source}: {cause} {advice}") from error
