"""Each family, with a template of our own that uses the features of its real one."""

import json
from pathlib import Path

import pytest
import torch
import transformers

import pcvae
from data_prep.storage import Location
from pcvae.backbones.causal_lm import tree
from pcvae.backbones.causal_lm.spec import BaseModel, CausalLMSpec, add_adapters
from pcvae.exports.merged import write_merged
from pcvae.recipes.resolve import resolve
from pcvae.runs.find import find_checkpoint
from tests.tiny_backbones import CHAT_TEMPLATE, write_decoder
from tests.toy import train_tiny

QUESTION = "Any trains to Ely?"
DATED = (
    "{% if strftime_now is defined %}{% set day = strftime_now('%d %b %Y') %}{% endif %}"
    "<|start|>system\nToday: {{ day }}<|end|>\n"
)
THINKING = "{{ 'no thoughts\n' if add_generation_prompt and enable_thinking is false }}"
ALTERNATING = (
    "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('Take turns.') }}{% endif %}{% endfor %}"
)
RENAMED = CHAT_TEMPLATE.replace("m.role", "m.role | replace('assistant', 'model')").replace(
    "|>assistant", "|>model"
)
SYSTEM = "{% if messages[0].role != 'system' %}<|start|>system\nBe kind.<|end|>\n{% endif %}"
TEMPLATES = {
    "llama": DATED + CHAT_TEMPLATE,
    "smollm3": DATED + CHAT_TEMPLATE + THINKING,
    "qwen2": SYSTEM + CHAT_TEMPLATE,
    "qwen3": CHAT_TEMPLATE + THINKING,
    "granite": DATED + SYSTEM + CHAT_TEMPLATE,
    "mistral": ALTERNATING + CHAT_TEMPLATE,
    **dict.fromkeys(["gemma", "gemma3_text"], ALTERNATING + RENAMED),
    **dict.fromkeys(
        ["phi3", "olmo2"], CHAT_TEMPLATE + "{{ eos_token if not add_generation_prompt }}"
    ),
    **dict.fromkeys(["phi", "gpt2", "gpt_neox"]),
}


@pytest.mark.parametrize("family", sorted(tree.FAMILIES))
@pytest.mark.slow
def test_a_family_trains_and_its_export_replies_alike(family, toy_data, tmp_path):
    source = write_decoder(tmp_path / "base", family, TEMPLATES[family])
    if family == "gemma3_text":
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        tokenizer.add_special_tokens({"extra_special_tokens": [f"<image {n}>" for n in range(4)]})
        tokenizer.save_pretrained(source)  # the last lies one past the output layer
    choices = {"model": "seq2seq", "max_steps": 1, "max_reply_tokens": 6, "validation_size": 2}
    train_tiny(toy_data, tmp_path / "run", backbone=source, **choices)
    write_merged(find_checkpoint(tmp_path / "run"), Location(tmp_path / "out"))

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    asked = [{"role": "user", "content": QUESTION}]
    inputs = tokenizer.apply_chat_template(asked, add_generation_prompt=True, return_tensors="pt")
    ours = pcvae.load(tmp_path / "run").model.backbone.spec.vocabulary.prompt(asked)
    assert (ours - ours[0]).tolist() == (
        inputs["input_ids"][0] - inputs["input_ids"][0, 0]
    ).tolist()
    prompt = tokenizer.decode(inputs["input_ids"][0])
    assert ("01 Jan 2025" in prompt) == (DATED in (TEMPLATES[family] or ""))
    assert ("no thoughts" in prompt) == (THINKING in (TEMPLATES[family] or ""))
    transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out").generate(**inputs)


def test_a_prompt_stays_within_longropes_first_length(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0] * 4}
    sizes = {"rope_parameters": rope | {"rope_theta": 1e4}, "original_max_position_embeddings": 256}
    source = write_decoder(tmp_path, "phi3", **sizes)
    assert json.loads(Path(source, "config.json").read_text())["max_position_embeddings"] == 512
    spec = CausalLMSpec(resolve({"backbone": source}), BaseModel.latest(source))
    assert spec.writer.room + spec.reply_room == 256


@pytest.mark.parametrize("text_only", [True, False])
def test_a_vision_tower_gets_no_adapters_unless_a_stored_run_has_them(text_only):
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.Gemma3Config(
        text_config=small, vision_config=small | {"num_attention_heads": 2}
    )
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
        add_adapters(model, 2, text_only)
    trained = [name for name, values in model.named_parameters() if values.requires_grad]
    assert trained and all("language_model" in name for name in trained) == text_only
