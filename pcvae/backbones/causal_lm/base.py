"""The base model: one exact revision of it, its weights, and the adapters put on them."""

import hashlib
import re
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pcvae.errors import BackboneError
from pcvae.hub import (
    check_weights,
    fetching,
    import_transformers,
    is_folder,
    read_architecture,
    require_library,
    without_code,
)

_READ = {".json", ".safetensors", ".bin", ".jinja", ".model", ".txt"}
_DROPOUT = re.compile(r"dropout(_prob|_rate)?$|pdrop$|layerdrop$")


class BaseModel:
    def __init__(self, name: str, revision: str) -> None:
        self.name, self.revision = name, revision
        self._where = {"revision": None if is_folder(name) else revision}

    @classmethod
    def latest(cls, name: str) -> Self:
        """A hub's revision is its commit. A folder's is a digest of its files."""
        with fetching(name, "configuration") as transformers:
            if not is_folder(name):
                return cls(
                    name, Path(transformers.utils.cached_file(name, "config.json")).parent.name
                )
            digest = hashlib.sha256()
            for path in sorted(p for p in Path(name).iterdir() if p.suffix in _READ):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            return cls(name, digest.hexdigest())

    @classmethod
    def pinned(cls, name: str, revision: str) -> Self:
        if is_folder(name) and cls.latest(name).revision != revision:
            raise BackboneError(
                f"The base model in {name} has changed since this model was trained on it. "
                "Restore its files, or train a new run."
            )
        return cls(name, revision)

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
        config = self.config(training)
        with fetching(self.name, "weights") as transformers:
            model, report = transformers.AutoModelForCausalLM.from_pretrained(
                self.name,
                config=config,
                dtype=dtype,
                trust_remote_code=False,
                output_loading_info=True,
                **self._where,
            )
        check_weights(self.name, report)
        return model


def add_adapters(model: Any, rank: int) -> Any:
    """LoRA (Hu et al., 2021) on every linear layer but the output, in place. Freezes the rest."""
    require_library("peft")
    from peft import LoraConfig, LoraModel
    from peft.tuners.tuners_utils import cast_adapter_dtype

    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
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
