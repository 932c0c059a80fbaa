"""What a variant adds to the backbone. The base class adds nothing: it is Seq2Seq."""

from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, nn

from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.noise import Noise
from pcvae.settings.fields import Decoding, Settings
from pcvae.workers import Workers


@dataclass(frozen=True)
class Step:
    """What a forward pass knows beyond its own examples."""

    number: int
    noise: Noise
    batch_size: int  # over all workers
    workers: Workers = field(default_factory=Workers)

    def gather(self, rows: Tensor) -> Tensor:
        return self.workers.gather(rows, self.batch_size)


class Loss(NamedTuple):
    values: Tensor  # (B,) unweighted, one for each example
    weight: float = 1.0  # 0 for a figure that is only reported


class Inference(NamedTuple):
    """The latent of a known reply."""

    vector: Tensor  # (B, Latent.size) for the decoder
    losses: dict[str, Loss]  # "kl" and "code_cost" count towards the likelihood bound
    codes: Tensor | None = None  # (B, K)


class Draw(NamedTuple):
    """A latent drawn from the context alone."""

    vector: Tensor  # (B, Latent.size)
    codes: Tensor | None = None  # (B, K)
    code_probabilities: Tensor | None = None  # (B, K) each given the codes before it


class Latent(nn.Module):
    size = 0  # width of the vector that the decoder receives beside e_c
    encodes_replies = False  # whether `forward` needs e_x
    code_sizes: tuple[int, ...] = ()  # how many values each discrete code can take

    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__()
        self.settings = settings

    def initialise(self, examples: Examples, embedding: Tensor) -> None:
        """Fill buffers from the training split, once, before a new run's first step."""

    def forward(self, e_c: Tensor, e_x: Tensor | None, batch: Batch, step: Step) -> Inference:
        """Training and scoring: e_c and e_x are (B, D)."""
        return Inference(e_c[:, :0], {})

    def draw(self, e_c: Tensor, noise: Noise, decoding: Decoding, pinned: Tensor | None) -> Draw:
        """Generation. `pinned` (B, K) fixes codes; -1 leaves one free."""
        return Draw(e_c[:, :0])
