"""Where a PCVAE step's time goes: each part replayed alone, forward and backward."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pcvae.bench.timing import alternate
from pcvae.models.build import new_model
from pcvae.training.feed import feed
from pcvae.training.loop import Trainer

_PARTS = {
    "context_encoder": "backbone.context_encoder",
    "reply_encoder": "backbone.reply_encoder",
    "decoder": "backbone.decoder",
    "word_output": "backbone.output",
    "quantiser": "latent.quantiser",
    "planner_and_aca": "latent.planner",
    "act": "latent.transport",
}


def component_ms(trainer: Trainer, rounds: int) -> dict[str, float]:
    device = trainer.workers.device
    model = new_model(trainer.model.backbone.spec).to(device)
    work: dict[str, Callable[[], object]] = {}

    def capture(name: str, module: nn.Module, arguments: tuple) -> None:
        mixed = torch.is_autocast_enabled(device.type)
        work[name] = partial(_replay, module, [_leaf(value) for value in arguments], device, mixed)

    hooks = [
        model.get_submodule(path).register_forward_pre_hook(partial(capture, name))
        for name, path in _PARTS.items()
    ]
    batches = feed(trainer.examples, trainer.order, trainer.workers, 0)
    model(*next(batches)[0]).total.backward()
    for hook in hooks:
        hook.remove()
    work["adam"] = torch.optim.Adam(model.parameters(), lr=0, fused=True).step
    work["data"] = partial(next, batches)
    return {name: 1000 * time for name, time in alternate(work, rounds, device).items()}


def _leaf(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach().requires_grad_(value.requires_grad)
    return value


def _replay(module: nn.Module, arguments: list, device: torch.device, mixed: bool) -> None:
    with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
        result = module(*arguments)
    outputs = result if isinstance(result, tuple) else (result,)
    torch.autograd.backward([out.sum() for out in outputs if out is not None and out.requires_grad])
