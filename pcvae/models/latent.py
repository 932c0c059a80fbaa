"""What a variant adds to the backbone. The base class adds nothing: it is Seq2Seq."""

from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, nn

from pcvae.backbones.interface import EncodedContext
from pcvae.inputs.examples import Batch, Examples
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import Packed
from pcvae.settings.fields import Decoding, Settings
from pcvae.workers import Workers


@dataclass(frozen=True)
class Step:
    """What a forward pass knows beyond its own examples."""

    number: int
    noise: Noise
    batch_size: int  # over all workers
    workers: Workers = field(default_factory=Workers)
    is_whole: bool = True  # false under accumulation, where `gather` cannot be used

    def gather(self, rows: Tensor) -> Tensor:
        return self.workers.gather(rows, self.batch_size)

    def warm_up(self, steps: int, start: int = 0) -> float:
        """A weight that is 0 before step `start`, and rises to 1 over the next `steps`."""
        return min(1.0, max(0, self.number + 1 - start) / max(1, steps))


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
    weights: Tensor | None = None  # (B, 1) the chance of each, if they are listed and not drawn


class Latent(nn.Module):
    size = 0  # width of the vector that the decoder receives beside e_c
    encodes_replies = False  # whether `forward` needs e_x
    code_sizes: tuple[int, ...] = ()  # how many values each discrete code can take
    restart_every = 0  # steps between calls of `restart`; 0 for none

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

    def restart(self, weights: dict[str, Tensor], moments: dict[str, Tensor], step: int) -> None:
        """Change the model's whole training state in place, as every engine gives it."""

    # Only a variant that changes what is encoded needs to override the next two.

    def infer(self, backbone: EncodedContext, batch: Batch, step: Step) -> tuple[Tensor, Inference]:
        """What the decoder starts from, e_c and the latent, for known replies."""
        e_c = backbone.encode_context(batch.context)
        e_x = backbone.encode_reply(batch.reply) if self.encodes_replies else None
        return e_c, self(e_c, e_x, batch, step)

    def propose(
        self,
        backbone: EncodedContext,
        contexts: Packed,
        noise: Noise,
        decoding: Decoding,
        pinned: Tensor | None,
    ) -> tuple[Tensor, Draw]:
        """The same from contexts alone, with `decoding.candidates` adjacent rows for each."""
        e_c = backbone.encode_context(contexts).repeat_interleave(decoding.candidates, 0)
        return e_c, self.draw(e_c, noise, decoding, pinned)
