"""The parts of a Gaussian latent z."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Packed
from pcvae.layers.mlp import MLP
from pcvae.layers.words import WordOutput
from pcvae.models.latent import Step
from pcvae.settings.fields import Settings


class Gaussian(NamedTuple):
    mean: Tensor  # (B, Z)
    log_variance: Tensor  # (B, Z)

    def sample(self, noise: Noise, scale: float = 1.0) -> Tensor:
        return self.at(noise.normal("z", self.mean), scale)

    def at(self, deviates: Tensor, scale: float = 1.0) -> Tensor:
        """The sample that standard normal `deviates` (B, Z) stand for."""
        return self.mean + scale * (0.5 * self.log_variance).exp() * deviates

    def kl(self, prior: "Gaussian") -> Tensor:
        """KL(self ‖ prior), summed over dimensions, (B,)."""
        log_ratio = self.log_variance - prior.log_variance
        gap = (self.mean - prior.mean).square() * (-prior.log_variance).exp()
        return 0.5 * (log_ratio.exp() + gap - log_ratio - 1).sum(1)


class GaussianNetwork(nn.Module):
    """A prior or recognition network."""

    def __init__(self, input_size: int, settings: Settings) -> None:
        super().__init__()
        self.hidden = MLP(input_size, settings.vector_size, layers=1)
        self.moments = nn.Linear(settings.vector_size, 2 * settings.latent_size)

    def forward(self, *inputs: Tensor) -> Gaussian:
        return Gaussian(*self.moments(self.hidden(torch.cat(inputs, 1))).chunk(2, 1))


class BagOfWords(nn.Module):
    """Predicts a reply's words in no order, which the decoder cannot do for the latent."""

    def __init__(self, input_size: int, hidden_size: int, words: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(input_size, hidden_size)
        self.output = WordOutput(hidden_size, words)
        self.output.start_at_zipfs_law()

    def forward(self, inputs: Tensor, reply: Packed) -> Tensor:
        log_probabilities = self.output(self.hidden(inputs).tanh()).log_softmax(1)  # (B, V)
        positions = reply.rows * log_probabilities.shape[1] + reply.tokens
        return -reply.sum_rows(log_probabilities.flatten().index_select(0, positions))  # (B,)


def kl_weight(settings: Settings, step: Step) -> float:
    return settings.lambda1 * step.warm_up(settings.kl_warmup_steps)
