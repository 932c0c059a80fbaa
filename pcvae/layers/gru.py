"""A stacked GRU that does no arithmetic on padding: our own layers on a CPU, cuDNN on a GPU."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pcvae.inputs.packing import Packed
from pcvae.layers.recurrence import gru_layer

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class States(NamedTuple):
    outputs: Tensor  # (N, H) the top layer at every token
    final: Tensor  # (layers, B, H)


class PackedGRU(nn.Module):
    """Has nn.GRU's parameters, names and results, for inputs [token's vector; condition]."""

    def __init__(self, input_size: int, hidden_size: int, layers: int) -> None:
        super().__init__()
        self.hidden_size, self.layers = hidden_size, layers
        gates, bound = 3 * hidden_size, hidden_size**-0.5
        for layer in range(layers):
            below = hidden_size if layer else input_size
            shapes = [(gates, below), (gates, hidden_size), (gates,), (gates,)]
            for name, shape in zip(_WEIGHTS, shapes, strict=True):
                values = torch.empty(shape).uniform_(-bound, bound)
                self.register_parameter(f"{name}_l{layer}", nn.Parameter(values))

    def weights(self, layer: int) -> list[Tensor]:
        return [getattr(self, f"{name}_l{layer}") for name in _WEIGHTS]

    def forward(
        self,
        vectors: Tensor,  # (N, I), or (U, I) with `lookup`
        lookup: Tensor | None,  # (N,) each token's row of `vectors`
        packed: Packed,
        initial: Tensor | None = None,  # (layers, B, H)
        condition: Tensor | None = None,  # (B, C) joins the input at every step
    ) -> States:
        if initial is None:
            initial = vectors.new_zeros(self.layers, len(packed), self.hidden_size)
        else:
            initial = initial.index_select(1, packed.order)
        run = self._cudnn if vectors.is_cuda else self._own_layers
        return run(vectors, lookup, packed, initial, condition)

    def _own_layers(
        self,
        inputs: Tensor,
        lookup: Tensor | None,
        packed: Packed,
        initial: Tensor,
        condition: Tensor | None,
    ) -> States:
        finals = []
        for layer in range(self.layers):
            weights, row_gates = self.weights(layer), None
            if condition is not None:
                weights[0], w_condition = weights[0].split([inputs.shape[1], condition.shape[1]], 1)
                row_gates = F.linear(condition.index_select(0, packed.order), w_condition)
            inputs = gru_layer(inputs, lookup, row_gates, initial[layer], weights, packed)
            finals.append(inputs.index_select(0, packed.last))
            lookup = condition = None
        return States(inputs, torch.stack(finals))

    def _cudnn(
        self,
        inputs: Tensor,
        lookup: Tensor | None,
        packed: Packed,
        initial: Tensor,
        condition: Tensor | None,
    ) -> States:
        if lookup is not None:
            inputs = inputs.index_select(0, lookup)
        if condition is not None:
            inputs = torch.cat([inputs, condition.index_select(0, packed.rows)], 1)
        # Cast here: autocast would run cuDNN's GRU in fp16 whatever type it was asked for.
        mixed = torch.is_autocast_enabled("cuda")
        dtype = torch.get_autocast_dtype("cuda") if mixed else inputs.dtype
        weights = [w.to(dtype) for layer in range(self.layers) for w in self.weights(layer)]
        with torch.autocast("cuda", enabled=False), warnings.catch_warnings():
            # ZeRO owns the weights' memory, so cuDNN must copy them; that is small beside a step.
            warnings.filterwarnings("ignore", "RNN module weights are not part of single")
            outputs, final = torch.gru(
                inputs.to(dtype),
                torch.tensor(packed.step_sizes),
                initial.to(dtype),
                weights,
                has_biases=True,
                num_layers=self.layers,
                dropout=0.0,
                train=torch.is_grad_enabled(),
                bidirectional=False,
            )
        return States(outputs, torch.empty_like(final).index_copy(1, packed.order, final))

    def step(self, inputs: Tensor, state: Tensor) -> Tensor:
        """One token for generation: (B, I + C) and (layers, B, H) to the next state."""
        states = []
        for layer in range(self.layers):
            inputs = torch.gru_cell(inputs, state[layer], *self.weights(layer))
            states.append(inputs)
        return torch.stack(states)
