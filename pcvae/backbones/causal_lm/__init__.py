"""A decoder-only language model, with LoRA adapters or with all its weights trained."""
