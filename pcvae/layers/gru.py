"""A stacked GRU that does no arithmetic on padding: our own layers on a CPU, cuDNN on a GPU.

Our layer has its own backward pass. Only `h @ W_hh` and the gates stay inside the time loop. Input
projections and weight gradients are one product each, and each distinct word is projected once.
"""

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.amp import custom_bwd, custom_fwd
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from pcvae.inputs.packing import Packed
from pcvae.layers.products import add_by_rows, add_product, large_empty, sum_over_rows

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_FEW_TOKENS = 1500  # below which torch's own loop is the quicker way to read them
_tanh_backward = torch.ops.aten.tanh_backward.grad_input
_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input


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
        if vectors.is_cuda or (len(packed.tokens) < _FEW_TOKENS and not torch.is_grad_enabled()):
            inputs = vectors if lookup is None else vectors.index_select(0, lookup)
            return self._stock(inputs, packed, initial, condition)
        inputs, finals = vectors, []
        for layer in range(self.layers):
            weights, row_gates = self.weights(layer), None
            if condition is not None:
                weights[0], w_condition = weights[0].split([inputs.shape[1], condition.shape[1]], 1)
                row_gates = F.linear(condition.index_select(0, packed.order), w_condition)
            inputs = gru_layer(inputs, lookup, row_gates, initial[layer], weights, packed)
            finals.append(inputs.index_select(0, packed.last))
            lookup = condition = None
        return States(inputs, torch.stack(finals))

    def _stock(
        self, inputs: Tensor, packed: Packed, initial: Tensor, condition: Tensor | None
    ) -> States:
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


def gru_layer(
    inputs: Tensor,  # (N, I), or (U, I) with `lookup`
    lookup: Tensor | None,  # (N,) each token's row of `inputs`
    row_gates: Tensor | None,  # (B, 3H) added at every step; longest sequence first
    initial: Tensor,  # (B, H) longest sequence first
    weights: list[Tensor],  # W_ih, W_hh, b_ih, b_hh, as nn.GRU keeps them
    packed: Packed,
) -> Tensor:  # (N, H)
    w_ih, w_hh, b_ih, b_hh = weights
    size = w_hh.shape[1]
    # A token's gates are laid out as [n from input | r | z | n from state], so that the input's
    # product fills the first three blocks, and the state's product adds to the last three.
    bias = torch.cat([b_ih[2 * size :], b_ih[: 2 * size] + b_hh[: 2 * size], b_hh[2 * size :]])
    if row_gates is not None:
        row_gates = row_gates.roll(size, 1)
    initial = initial.to(w_hh.dtype)  # autocast must not narrow the state
    return _Layer.apply(inputs, row_gates, initial, w_ih.roll(size, 0), w_hh, bias, lookup, packed)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    return torch.index_select(table, 0, index, out=large_empty(table, len(index), table.shape[1]))


def _by_step(gates: Tensor, sizes: list[int]) -> list[tuple[Tensor, ...]]:
    """Views of (N, 4H) for each step: n, r, z, state's n, [r|z], input's part, state's part."""
    size = gates.shape[1] // 4
    spans = [(0, 1), (1, 2), (2, 3), (3, 4), (1, 3), (0, 3), (1, 4)]
    return list(zip(*(gates[:, a * size : b * size].split(sizes) for a, b in spans), strict=True))


class _Layer(torch.autograd.Function):
    @staticmethod
    @custom_fwd(device_type="cpu")
    def forward(
        ctx: Any,
        inputs: Tensor,
        row_gates: Tensor | None,
        initial: Tensor,
        w_ih: Tensor,
        w_hh: Tensor,
        bias: Tensor,
        lookup: Tensor | None,
        packed: Packed,
    ) -> Tensor:
        (batch, size), sizes = initial.shape, packed.step_sizes
        gates = large_empty(bias, len(inputs), 4 * size).copy_(bias)
        add_by_rows(gates[:, : 3 * size], inputs, w_ih.T.contiguous())
        if lookup is not None:
            gates = _rows(gates, lookup)
        states = large_empty(gates, batch + len(gates), size)  # initial states, then outputs
        states[:batch] = state = initial
        w_state = w_hh.T.contiguous()
        steps = zip(_by_step(gates, sizes), states[batch:].split(sizes), strict=True)
        for (n, r, z, state_n, rz, from_input, from_state), output in steps:
            state = state[: len(output)]
            if row_gates is not None:
                from_input += row_gates[: len(output)]
            add_product(from_state, state, w_state)
            rz.sigmoid_()
            n.addcmul_(r, state_n).tanh_()
            state = torch.lerp(n, state, z, out=output)
        ctx.save_for_backward(inputs, w_ih, w_hh, gates, states, lookup)
        ctx.packed = packed
        return states[batch:]

    @staticmethod
    @once_differentiable
    @custom_bwd(device_type="cpu")
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        inputs, w_ih, w_hh, gates, states, lookup = ctx.saved_tensors
        size, sizes = w_hh.shape[1], ctx.packed.step_sizes
        before = _rows(states, ctx.packed.previous)  # (N, H)
        d_gates = large_empty(gates, *gates.shape)
        d_state = states.new_zeros(sizes[0], size)
        d_rows = states.new_zeros(sizes[0], 3 * size) if ctx.needs_input_grad[1] else None
        steps = zip(
            _by_step(gates, sizes),
            _by_step(d_gates, sizes),
            before.split(sizes),
            d_outputs.split(sizes),
            strict=True,
        )
        for values, gradients, previous, d_output in reversed(list(steps)):
            n, r, z, state_n, rz, _, _ = values
            d_n, d_r, d_z, d_state_n, d_rz, d_from_input, d_from_state = gradients
            d_h = d_state[: len(n)].add_(d_output)
            torch.sub(previous, n, out=d_z).mul_(d_h)
            _tanh_backward(torch.addcmul(d_h, d_h, z, value=-1, out=d_n), n, grad_input=d_n)
            torch.mul(d_n, state_n, out=d_r)
            torch.mul(d_n, r, out=d_state_n)
            _sigmoid_backward(d_rz, rz, grad_input=d_rz)
            add_product(d_h.mul_(z), d_from_state, w_hh)
            if d_rows is not None:
                d_rows[: len(n)] += d_from_input
        d_w_hh = sum_over_rows(d_gates[:, size:], before)
        if lookup is not None:
            d_gates = d_gates.new_zeros(len(inputs), 4 * size).index_add_(0, lookup, d_gates)
        d_projected = d_gates[:, : 3 * size]
        d_inputs = add_by_rows(large_empty(inputs, *inputs.shape).zero_(), d_projected, w_ih)
        d_w_ih = sum_over_rows(d_projected, inputs)
        return d_inputs, d_rows, d_state, d_w_ih, d_w_hh, d_gates.sum(0), None, None
