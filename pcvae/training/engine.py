"""What the loop asks of an optimiser, and the plain torch one. `cluster` has DeepSpeed's."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from pcvae.inputs.examples import Batch
from pcvae.models.dialogue import DialogueModel, Outcome
from pcvae.models.latent import Step
from pcvae.settings.fields import Settings
from pcvae.training.feed import Parts
from pcvae.workers import Workers

MOMENTS = ("exp_avg", "exp_avg_sq")


class TrainingState(NamedTuple):
    """Whole copies on the CPU, however the engine divides them."""

    weights: dict[str, Tensor]  # parameters and buffers
    moments: dict[str, Tensor]  # "<parameter>.<moment>"; empty before the first update
    updates: int  # Adam's step count


class Engine(Protocol):
    """Every worker makes each of these calls together."""

    def forward(self, batch: Batch, step: Step) -> Outcome: ...

    def accumulate(self, loss: Tensor) -> None:
        """Keep the gradient of a part of the batch for the next `update`."""

    def update(self, loss: Tensor, learning_rate: float) -> bool:
        """Sum the gradients of the workers' shares of the loss, clip, and take an Adam step.
        If anything is non-finite, no worker changes a weight and all return False."""

    def state(self) -> TrainingState: ...

    def load(self, state: TrainingState) -> None: ...

    def evaluating(self) -> AbstractContextManager[DialogueModel]:
        """The model as it now is, in evaluation mode, which each worker may call alone."""

    def close(self) -> None: ...


EngineFactory = Callable[[DialogueModel, Workers], Engine]


class TorchEngine:
    def __init__(self, model: DialogueModel, workers: Workers) -> None:
        self.model = model.to(workers.device).train()
        self.parameters = model.trainable()
        self.optimizer = new_adam(self.model)
        self.updates = 0

    def forward(self, batch: Batch, step: Step) -> Outcome:
        return self.model(batch, step)

    def accumulate(self, loss: Tensor) -> None:
        self._add_gradients(spoilt_if_not_finite(loss))

    def _add_gradients(self, loss: Tensor) -> None:
        parameters = list(self.parameters.values())
        # An unused parameter gets a zero gradient, as it does under DeepSpeed.
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            earlier = parameter.grad
            parameter.grad = (gradient if earlier is None else earlier + gradient).contiguous()

    def update(self, loss: Tensor, learning_rate: float) -> bool:
        self._add_gradients(loss)
        if finite := clip_if_finite(self.model, loss):
            set_rates(self.optimizer, self.model.settings, learning_rate, self.updates)
            self.optimizer.step()
            self.updates += 1
        self.optimizer.zero_grad()
        return finite

    def state(self) -> TrainingState:
        weights = {name: copy(values) for name, values in self.model.saved_state().items()}
        moments = {
            f"{name}.{moment}": copy(self.optimizer.state[parameter][moment])
            for name, parameter in self.parameters.items()
            for moment in (MOMENTS if self.updates else ())
        }
        return TrainingState(weights, moments, self.updates)

    def load(self, state: TrainingState) -> None:
        self.model.load_saved(state.weights)
        self.updates = state.updates
        self.optimizer.state.clear()
        for name, parameter in self.parameters.items() if state.updates else ():
            self.optimizer.state[parameter] = {
                "step": torch.tensor(float(state.updates), device=parameter.device),
                **{m: state.moments[f"{name}.{m}"].to(parameter, copy=True) for m in MOMENTS},
            }

    def evaluating(self) -> AbstractContextManager[DialogueModel]:
        return evaluating(self.model)

    def close(self) -> None:
        pass


def learn(engine: Engine, parts: Parts, rate: float) -> tuple[Outcome, bool]:
    """One update from all the parts of a batch, and whether it was applied."""
    outcomes: list[Outcome] = []
    for batch, step in parts:
        if outcomes:
            engine.accumulate(outcomes[-1].total)
        outcomes.append(engine.forward(batch, step))
    updated = engine.update(outcomes[-1].total, rate)
    return Outcome.join(outcomes), updated


@contextmanager
def evaluating(model: DialogueModel) -> Iterator[DialogueModel]:
    try:
        yield model.eval()
    finally:
        model.train()


def new_adam(model: DialogueModel) -> torch.optim.Adam:
    old, trainable = set(model.backbone.pretrained_parameters()), model.trainable().values()
    groups = [
        {"params": [p for p in trainable if (p in old) == is_old], "pretrained": is_old}
        for is_old in (False, True)
    ]
    return torch.optim.Adam([group for group in groups if group["params"]], fused=True)


def set_rates(adam: torch.optim.Adam, settings: Settings, rate: float, updates: int) -> None:
    """Pretrained weights follow the same schedule from their own rate, after a warm-up."""
    warm_up = min(1.0, (updates + 1) / max(1, settings.backbone_warmup_steps))
    share = warm_up * settings.backbone_learning_rate / settings.learning_rate
    for group in adam.param_groups:
        group["lr"] = rate * share if group["pretrained"] else rate


def spoilt_if_not_finite(loss: Tensor) -> Tensor:
    """A non-finite loss then spoils its gradients, so every worker learns of it from those."""
    return loss * (1 + 0 * loss.detach())


def clip_if_finite(model: DialogueModel, loss: Tensor | None = None) -> bool:
    """Whether the gradients, and the loss if given, are finite. If so, clip the gradients."""
    parameters = list(model.parameters())
    norm = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
    size = (norm if loss is None else norm + 0 * loss.detach()).item()  # a host synchronisation
    if 0 < model.settings.clip_norm < size < torch.inf:
        torch.nn.utils.clip_grads_with_norm_(parameters, model.settings.clip_norm, norm)
    return size < torch.inf


def copy(values: Tensor) -> Tensor:
    return values.detach().to("cpu", copy=True).contiguous()
