"""The paper's MLP, and a norm for inputs of unknown scale."""

from torch import Tensor, nn
from torch.nn import functional as F


class MLP(nn.Module):
    """A projection, then residual GELU layers. With stacked tanh layers instead, the context
    fades and the decoder learns one reply for everything."""

    def __init__(self, input_size: int, size: int, layers: int) -> None:
        super().__init__()
        self.projection = nn.Linear(input_size, size)
        self.layers = nn.ModuleList(nn.Linear(size, size) for _ in range(layers))

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.projection(inputs)
        for layer in self.layers:
            values = values + F.gelu(layer(values))
        return values


def standardised(vectors: Tensor) -> Tensor:
    return F.layer_norm(vectors, vectors.shape[-1:])
