"""NEXUS (Shen et al., 2018), reconstructed: a code c that recovers the history and the future."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from data_prep.vocabulary import SEP
from pcvae.backbones.gru.network import Encoder, GRUBackbone
from pcvae.inputs.examples import Batch
from pcvae.inputs.noise import Noise
from pcvae.layers.mlp import MLP, standardised
from pcvae.models.gaussian import GaussianNetwork, kl_weight
from pcvae.models.latent import Draw, Inference, Latent, Loss, Step
from pcvae.settings.fields import Decoding, Settings

_LEAST_LOG_VARIANCE = -4.0


class Recovery(nn.Module):
    """p(vector | c) of Eq. 3, a diagonal Gaussian."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.hidden = MLP(settings.latent_size, settings.vector_size, settings.mlp_layers)
        self.moments = nn.Linear(settings.vector_size, 2 * settings.vector_size)

    def forward(self, c: Tensor, target: Tensor) -> Tensor:
        """The target's negative log-density, (B,)."""
        mean, spread = self.moments(self.hidden(c)).chunk(2, 1)
        # Without a floor, a dimension that barely varies would earn an unlimited reward.
        log_variance = _LEAST_LOG_VARIANCE + F.softplus(spread - _LEAST_LOG_VARIANCE)
        error = (target - mean).square() * (-log_variance).exp()
        return 0.5 * (math.log(2 * math.pi) + log_variance + error).sum(1)


class Nexus(Latent):
    encodes_replies = True

    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words)
        self.size = settings.latent_size
        self.future_encoder = Encoder(settings)
        self.prior = GaussianNetwork(settings.vector_size, settings)
        self.recognition = GaussianNetwork(3 * settings.vector_size, settings)
        self.history = Recovery(settings)
        self.future = Recovery(settings)

    def infer(self, backbone: GRUBackbone, batch: Batch, step: Step) -> tuple[Tensor, Inference]:  # type: ignore[override]
        settings, after = self.settings, batch.future
        assert after is not None
        e_c, e_x = backbone.encode_context(batch.context), backbone.encode_reply(batch.reply)
        goes_on = after.sum_rows((after.tokens != SEP).to(e_c.dtype)) > 0
        e_f = self.future_encoder(*backbone.embed(after.tokens), after)
        # The paper's vectors are GRU states, and bounded. Ours could grow to slip past the KL.
        history, future = standardised(e_c), standardised(e_f) * goes_on[:, None]
        for_decoder = self.recognition(e_x, history, future).sample(step.noise)

        # The same c again, with no path to the two encoders: to be easily recovered, they would
        # otherwise learn a constant. They learn from the decoder alone.
        history, future = history.detach(), future.detach()
        posterior = self.recognition(e_x, history, future)
        c = posterior.sample(step.noise)
        losses = {
            "kl": Loss(posterior.kl(self.prior(history)), kl_weight(settings, step)),  # Eq. 7
            "history": Loss(self.history(c, history), settings.history_weight),
            "future": Loss(self.future(c, future) * goes_on, settings.future_weight),
        }
        return e_c, Inference(for_decoder, losses)

    def draw(self, e_c: Tensor, noise: Noise, decoding: Decoding, pinned: Tensor | None) -> Draw:
        return Draw(self.prior(standardised(e_c)).sample(noise, decoding.z_scale))
