"""Training steps: the tuned and the plain on the same batches, and the parts of one."""

import math
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_

from pcvae.backbones.gru.network import GRUBackbone
from pcvae.bench.plain import PlainSeq2Seq, padded
from pcvae.bench.timing import alternate, seconds
from pcvae.devices import is_mixed
from pcvae.layers.products import product
from pcvae.models.build import new_model
from pcvae.settings.fields import Settings
from pcvae.training.feed import feed
from pcvae.training.loop import Trainer
from pcvae.workers import Workers

_PRODUCT_SIZE = {"cpu": 1536, "cuda": 8192}
_STEPS_A_TURN = {"cpu": 1, "cuda": 20}
_LOADED = 200  # batches
_PARTS = {
    "context_encoder": "backbone.context_encoder",
    "reply_encoder": "backbone.reply_encoder",
    "decoder": "backbone.decoder",
    "word_output": "backbone.output",
    "quantiser": "latent.quantiser",
    "planner_and_aca": "latent.planner",
    "act": "latent.transport",
}


def tuned_step(trainer: Trainer) -> Callable[[], None]:
    batches = feed(trainer.examples, trainer.order, trainer.workers, trainer.progress.step)
    return lambda: trainer.take_step(next(batches))


def loader_rate(trainer: Trainer) -> float:
    """Examples a second, once the features are in the cache."""
    examples, order = trainer.examples, trainer.order
    examples.prepare(math.inf)
    batches = feed(examples, order, Workers(), 0)
    took = seconds(lambda: [len(next(batches)) for _ in range(_LOADED)], torch.device("cpu"))
    return _LOADED * order.batch_size / took


def plain_step(trainer: Trainer) -> Callable[[], None]:
    settings, examples, device = trainer.settings, trainer.examples, trainer.workers.device
    backbone = cast(GRUBackbone, new_model(trainer.model.backbone.spec).backbone)
    model = PlainSeq2Seq(backbone).to(device)
    optimizer = torch.optim.Adam(model.parameters(), settings.learning_rate)
    steps = count()

    def step() -> None:
        numbers = trainer.order[next(steps)]
        context = padded([examples.context(number) for number in numbers])
        reply = padded([examples.reply(number) for number in numbers])
        optimizer.zero_grad()
        model(context.to(device), reply.to(device)).backward()
        clip_grad_norm_(model.parameters(), settings.clip_norm or torch.inf)
        optimizer.step()

    return step


def compare(seq2seq: Trainer, pcvae: Trainer, rounds: int) -> dict[str, Any]:
    device, settings, batch = seq2seq.workers.device, seq2seq.settings, seq2seq.order.batch_size
    size, repeats = _PRODUCT_SIZE[device.type], _STEPS_A_TURN[device.type]
    mixed = is_mixed(settings)
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if mixed else None)
    multiply = product if device.type == "cpu" else torch.mm

    def repeated(step: Callable[[], object]) -> Callable[[], object]:
        return lambda: [step() for _ in range(repeats)]

    steps = {"plain": plain_step(seq2seq), "seq2seq": tuned_step(seq2seq)}
    steps["pcvae"] = tuned_step(pcvae)
    times = alternate(
        {name: repeated(step) for name, step in steps.items()}
        | {"product": lambda: multiply(matrix, matrix)},
        rounds,
        device,
    )

    timed = [seq2seq.examples.batch(seq2seq.order[step]) for step in range(repeats * (rounds + 1))]
    context = sum(len(b.context.tokens) for b in timed) / len(timed) / batch
    reply = sum(len(b.reply.tokens) for b in timed) / len(timed) / batch
    flops_a_second = 2 * size**3 / times["product"]
    ceiling = flops_a_second / _flops(settings, len(seq2seq.vocabulary), context, reply)
    rates = {name: repeats * batch / times[name] for name in steps}
    return {
        "seq2seq_speedup": rates["seq2seq"] / rates["plain"],
        "pcvae_step_ratio": rates["seq2seq"] / rates["pcvae"],
        "examples_per_second": rates,
        "tokens_per_second": {name: rate * (context + reply) for name, rate in rates.items()},
        "step_ms": {name: 1000 * batch / rate for name, rate in rates.items()},
        "matmul_gflops": flops_a_second / 1e9,
        "ceiling_examples_per_second": ceiling,
        "share_of_ceiling": {name: rates[name] / ceiling for name in ("plain", "seq2seq")},
    }


def _flops(settings: Settings, words: int, context: float, reply: float) -> float:
    """Seq2Seq's products for one example's real tokens: six operations a weight, with backward."""
    hidden = settings.hidden_size
    gru = 3 * hidden * (settings.embedding_size + (2 * settings.gru_layers - 1) * hidden)
    return 6 * ((context + reply) * gru + reply * hidden * words)


def component_ms(trainer: Trainer, rounds: int) -> dict[str, float]:
    """Where a PCVAE step's time goes: each part replayed alone, forward and backward."""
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
