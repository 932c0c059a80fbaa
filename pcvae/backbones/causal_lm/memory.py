"""What bounds a training's memory. None of it changes a result."""

import os
from functools import partial
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from pcvae.hub import import_transformers
from pcvae.settings.fields import Settings

_CPU_BYTES = 1.5e9
_GPU_SHARE = 0.4
_CHECKPOINTED = 0.4  # of a layer's bytes: its input, its keys, and the holes it leaves in the heap


def keep_few_kernels() -> None:
    """oneDNN keeps a bf16 kernel for each of its last 1,024 shapes, and every step has new ones.
    They pin the heap between the activations, which then grows by gigabytes."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")  # read at the first product


class ActivationBudget:
    """What one step's forward passes may take. Layers are checkpointed to stay within it."""

    def __init__(self, model: Any, settings: Settings, device: torch.device) -> None:
        self.model, self.left = model, _CPU_BYTES
        if settings.activation_checkpointing:
            self.left = 0
        elif settings.zero_stage == 3:  # every worker must make the same calls
            self.left = torch.inf
        elif device.type == "cuda":
            self.left = _GPU_SHARE * torch.cuda.get_device_properties(device).total_memory

    def spend(self, tokens: int) -> None:
        """Before a pass: the layers whose activations do not fit will compute them again."""
        if not self.model.training:
            return
        config = self.model.config.get_text_config()
        width = self.model.get_input_embeddings().embedding_dim
        inner = getattr(config, "intermediate_size", None)
        inner = inner if isinstance(inner, int) else 4 * width
        # Bytes, about. Norms and attention keep theirs in fp32.
        each = tokens * (4 * 10 * width + self.model.dtype.itemsize * 4 * inner)
        kind = import_transformers().modeling_layers.GradientCheckpointingLayer
        layers = [module for module in self.model.modules() if isinstance(module, kind)]
        self.left -= len(layers) * _CHECKPOINTED * each
        more = (1 - _CHECKPOINTED) * each
        # The last layers keep theirs, which are then freed before any is computed again.
        for layer in reversed(layers):
            layer.gradient_checkpointing = more > self.left
            layer._gradient_checkpointing_func = partial(checkpoint, use_reentrant=False)
            self.left -= 0 if layer.gradient_checkpointing else more
