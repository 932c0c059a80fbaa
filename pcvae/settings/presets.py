"""Sizes and budgets, as changes to the defaults."""

from typing import Any

DEFAULT_PRESET = "auto"
DEFAULT_WITH_BACKBONE = "pretrained"  # with T5 or BART

# Under any preset, on data that has facts.
WITH_FACTS: dict[str, Any] = {"fact_tokens": 256, "prefer_supported": True}

# The preset `auto` is these, its backbone's recipe, and what it chooses from the data.
AUTO: dict[str, Any] = {
    "named_rows_first": True,
    "whole_turns": True,
    "end_cut_replies": False,
    "gru_layers": 1,
    "vector_size": 128,
    "mlp_layers": 1,
    "latent_size": 8,
    "codebooks": 1,
    "codebook_size": 64,
    "learning_rate": 3e-3,
    "plateau_factor": 0.5,
    "min_learning_rate": 4e-4,
    "validation_size": 500,
    "score_margin": 0.05,
    "fit_confidence": True,
    "candidates": 8,
    "prefer_supported": True,
    "abstain": True,
    "no_repeat_ngram": 6,
    "precision": "auto",
}
_WHOLE_DIALOGUES = {"context_turns": 100, "context_tokens": 512, "batch_by_dialogue": True}
RECIPES: dict[str, dict[str, Any]] = {
    "gru": {},
    "copying": {
        "attention": True,
        "copying": True,
        "whole_values": True,
        "field_states": True,
        "asked_fields": True,
        "zero_stage": 0,  # dividing so small a model saves nothing, and costs a second exchange
        **_WHOLE_DIALOGUES,
    },
    "encoder_decoder": {},
    "causal_lm": {
        **_WHOLE_DIALOGUES,
        "learning_rate": 1e-3,
        "backbone_warmup_steps": 10,
        "bf16_replies": True,
        "validation_size": 64,
        "no_repeat_ngram": 0,  # a code or a name can be many pieces long
        "log_every": 10,
    },
}
WITH_NAMED_PLANS: dict[str, Any] = {
    "named_plans": True,
    "plans_by_outcome": True,
    "reply_as_bag": True,  # beside a plan, z carries next to nothing
    "codeword_size": 64,
    "aca_weight": 0.0,
    "lambda2": 0.0,
    "z_scale": 0.0,
}

# Under auto, with a decoder-only backbone and no choice of a model: it scores higher than plans.
PLAIN_DECODER: dict[str, Any] = {
    "model": "seq2seq",
    "strategy": "sample",
    "temperature": 0.7,
    "candidates": 16,
}

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "auto": AUTO | RECIPES["copying"] | WITH_NAMED_PLANS,  # for the default model
    "small": {
        "max_vocabulary": 4000,
        "embedding_size": 96,
        "hidden_size": 128,
        "vector_size": 128,
        "codebook_size": 256,
        "batch_size": 96,
        "learning_rate": 3e-3,
        "max_steps": 3000,
        "decay_steps": 3000,
        "validate_every": 500,
        "validation_size": 500,
    },
    "pretrained": {
        "turn_tokens": 80,  # pieces are shorter than words
        "vector_size": 256,
        "latent_size": 8,
        "codebook_size": 64,
        "batch_size": 32,
        "max_steps": 500,
        "decay_steps": 500,
        "validate_every": 250,
        "validation_size": 128,
        "candidates": 8,
        "no_repeat_ngram": 6,
        "max_reply_tokens": 80,
        "log_every": 10,
    },
    "tiny": {
        "max_vocabulary": 2000,
        "embedding_size": 24,
        "hidden_size": 32,
        "vector_size": 32,
        "latent_size": 4,
        "codebooks": 2,
        "codebook_size": 16,
        "codeword_size": 4,
        "planner_size": 32,
        "batch_size": 16,
        "learning_rate": 5e-3,
        "max_steps": 200,
        "validate_every": 100,
        "validation_size": 32,
        "candidates": 4,
        "max_reply_tokens": 20,
        "log_every": 10,
    },
}
