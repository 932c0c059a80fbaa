"""Finding a pretrained model, by hub name or folder. Only `transformers`' own code ever runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pcvae.errors import BackboneError

Architecture = dict[str, Any]  # the model's config.json

_CHOOSES_CODE = ("_", "auto_map", "attn_implementation", "experts_implementation", "quantization")


def require_library(library: str = "transformers") -> None:
    if not find_spec(library):
        raise BackboneError(
            "A pretrained backbone needs the `transformers` extra: "
            "pip install 'pcvae[transformers]'"
        )


def import_transformers() -> Any:
    require_library()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def is_folder(source: str) -> bool:
    """A hub's name is `model` or `owner/model`."""
    return Path(source).is_dir() or source.startswith((".", "/", "~")) or source.count("/") > 1


def read_architecture(source: str, revision: str | None = None) -> Architecture:
    with fetching(source, "configuration") as transformers:
        architecture, _ = transformers.PreTrainedConfig.get_config_dict(source, revision=revision)
    return {key: value for key, value in architecture.items() if key != "_commit_hash"}


def without_code(architecture: Architecture) -> Architecture:
    """Less the keys by which a file could choose the code that runs."""
    return {
        key: without_code(value) if isinstance(value, dict) else value
        for key, value in architecture.items()
        if not str(key).startswith(_CHOOSES_CODE)
    }


def is_decoder_only(source: str) -> bool:
    """False too of what cannot be read, which the backbone's own check then reports."""
    try:
        architecture = read_architecture(source)
    except BackboneError:
        return False
    from transformers.models.auto import modeling_auto as auto

    kind = str(architecture.get("model_type"))
    # BERT and BART have heads that generate alone, but were not trained to.
    others = {
        *auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
        *auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    }
    has_encoder = kind in others or architecture.get("is_encoder_decoder")
    return kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not has_encoder


def fetch_weights(source: str, model_class: Any, **options: Any) -> Any:
    with fetching(source, "weights"):
        model, report = model_class.from_pretrained(source, output_loading_info=True, **options)
    # `transformers` fills what a file lacks with random numbers.
    if missing := sorted(report["missing_keys"]):
        raise BackboneError(
            f"{source} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Give a whole model."
        )
    return model


@contextmanager
def fetching(source: str, part: str) -> Iterator[Any]:
    transformers = import_transformers()
    if is_folder(source) and not Path(source).is_dir():
        raise BackboneError(f"There is no folder {source}. Every worker must be able to read it.")
    try:
        yield transformers
    except Exception as error:  # the hub, HTTP and each file format raise their own
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        if is_folder(source):
            advice = "Give a folder that `save_pretrained` wrote."
        elif "gated" in cause.lower():
            advice = "Accept its terms on its page, and log in with `hf auth login`."
        else:
            advice = "Check the name and the connection to the hub, or give a folder that holds it."
        raise BackboneError(f"Cannot get the {part} of {source}: {cause} {advice}") from error
