"""A merged model in a folder that `transformers` loads with no code of ours."""

import tempfile
from pathlib import Path
from typing import cast

from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.backbones.causal_lm.network import CausalLMBackbone
from pcvae.backbones.causal_lm.spec import CausalLMSpec
from pcvae.backbones.spec import load_spec
from pcvae.errors import RunError
from pcvae.hub import import_transformers
from pcvae.models.build import restored_model
from pcvae.runs.checkpoint import Checkpoint


def write_merged(checkpoint: Checkpoint, out: Location) -> list[str]:
    """Returns what such a folder cannot carry."""
    if not isinstance(spec := load_spec(checkpoint), CausalLMSpec):
        raise RunError(
            "Only a model with a decoder-only backbone can be written for transformers. "
            "Leave out --format."
        )
    if out.exists() and (not out.is_dir() or any(out.children())):
        raise RunError(f"{out} is not empty. Choose a new folder.")
    settings, restored = spec.settings, restored_model(spec, checkpoint.tensors())
    model, tokenizer = cast(CausalLMBackbone, restored.backbone).model, spec.vocabulary
    if model.config.get_text_config().tie_word_embeddings:
        model.tie_weights()
    model.generation_config = import_transformers().GenerationConfig(
        eos_token_id=tokenizer.end_id,
        pad_token_id=tokenizer.end_id,
        suppress_tokens=[id for id in spec.special_ids if id != tokenizer.end_id] or None,
        min_new_tokens=1,
        max_new_tokens=settings.max_reply_tokens,
    )
    with tempfile.TemporaryDirectory() as draft:
        try:
            model.save_pretrained(draft, max_shard_size="2GB")
            tokenizer.original.save_pretrained(draft)
        except Exception as error:  # safetensors raises its own for a full disk
            raise RunError(f"Cannot write the model in {draft}: {error}") from error
        _copy(Path(draft), out)
    lost = ["suggestions", "the checks that withhold false or private replies", "confidence"]
    lost += ["plans and steering (it replies with no plan)"] * bool(restored.latent.size)
    lost += [
        'the writing of facts (add a line "Facts: name: value; name: value" to a user turn)'
    ] * bool(settings.fact_tokens)
    return lost


def _copy(folder: Path, out: Location) -> None:
    """The configuration goes last, since a folder without one is no model. All, or nothing."""
    files = sorted(
        (f for f in folder.rglob("*") if f.is_file()), key=lambda f: f.name == "config.json"
    )
    try:
        for file in files:
            (out / file.relative_to(folder).as_posix()).write_bytes(file.read_bytes())
    except PcvaeError:
        for child in out.children():
            child.remove()
        raise
