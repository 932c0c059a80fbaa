"""PCVAE's latent: codewords y that the planner predicts, then z given y."""

import torch
from torch import Tensor, nn

from pcvae.inputs.examples import Batch
from pcvae.inputs.noise import Noise
from pcvae.models.gaussian import BagOfWords, GaussianNetwork, kl_weight
from pcvae.models.latent import Draw, Inference, Latent, Loss, Step
from pcvae.models.prior_context.planner import Planner
from pcvae.models.prior_context.quantiser import GlobalBatchNorm, Quantiser, restart_unused
from pcvae.models.prior_context.transport import Transport
from pcvae.settings.fields import Decoding, Settings


class PriorContext(Latent):
    encodes_replies = True
    allowed: Tensor | None  # (K, E) the codes that may be chosen, if not all

    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words)
        size, y_size = settings.vector_size, settings.codebooks * settings.codeword_size
        self.size = settings.latent_size + (y_size if settings.decoder_sees_codes else 0)
        self.code_sizes = (settings.codebook_size,) * settings.codebooks
        self.restart_every = settings.restart_every
        # A bias before the norm has only rounding noise for a gradient, which Adam amplifies.
        self.to_e_y = nn.Sequential(
            nn.Linear(2 * size, size),
            nn.GELU(),
            nn.Linear(size, y_size, bias=not settings.normalise_codes),
        )
        self.norm = GlobalBatchNorm(y_size) if settings.normalise_codes else None
        self.register_buffer("allowed", None)
        self.quantiser = Quantiser(settings)
        self.planner = Planner(settings)
        self.transport = Transport(settings)
        self.prior = GaussianNetwork(size + y_size, settings)
        self.recognition = GaussianNetwork(2 * size, settings)
        self.bag_of_words = (
            BagOfWords(size + settings.latent_size, size, words) if settings.bow_weight else None
        )

    def encode(self, e_c: Tensor, e_x: Tensor, batch: Batch, step: Step) -> Tensor:
        """e_y, (B, K * W)."""
        e_y = self.to_e_y(torch.cat([e_x, e_c], 1))
        return e_y if self.norm is None else self.norm(e_y, step)

    def forward(self, e_c: Tensor, e_x: Tensor | None, batch: Batch, step: Step) -> Inference:
        assert e_x is not None
        settings = self.settings
        e_y = self.encode(e_c, e_x, batch, step).unflatten(1, (settings.codebooks, -1))  # (B, K, W)
        quantised = self.quantiser(e_y, step, self.allowed)
        y, codes = quantised.y.flatten(1), quantised.codes

        posterior = self.recognition(e_x, e_c)
        z = posterior.sample(step.noise)
        planning, aca = self.planner(e_c, quantised.y.detach(), codes, e_y)
        losses = {
            "kl": Loss(posterior.kl(self.prior(e_c, y)), kl_weight(settings, step)),
            "vq": Loss(quantised.loss),
            "code_cost": Loss(planning),
            "quantisation_error": Loss(quantised.error, 0),
        }
        if aca is not None:
            losses["aca"] = Loss(aca, settings.aca_weight * step.warm_up(settings.aca_warmup_steps))
        if settings.lambda2 and self.training:
            idle = self.quantiser.idle
            act = self.transport(e_y, codes, quantised.codebook, idle, step, self.allowed)
            losses["act"] = Loss(act.expand(len(e_c)), settings.lambda2)
        if self.bag_of_words is not None:
            bag = self.bag_of_words(torch.cat([e_c, z], 1), batch.reply)
            losses["bag_of_words"] = Loss(bag, settings.bow_weight)
        return Inference(self._for_decoder(z, y), losses, codes)

    def draw(self, e_c: Tensor, noise: Noise, decoding: Decoding, pinned: Tensor | None) -> Draw:
        uniform = noise.uniform("codes", self.settings.codebooks, e_c)
        y, codes, probabilities = self.planner.sample(
            e_c, self.quantiser.codebook, uniform, decoding.code_temperature, pinned
        )
        z = self.prior(e_c, y.flatten(1)).sample(noise, decoding.z_scale)
        return Draw(self._for_decoder(z, y.flatten(1)), codes, probabilities)

    def restart(self, weights: dict[str, Tensor], moments: dict[str, Tensor], step: int) -> None:
        restart_unused(weights, moments, self.restart_every, self.settings.seed, step)

    def _for_decoder(self, z: Tensor, y: Tensor) -> Tensor:
        return torch.cat([z, y], 1) if self.settings.decoder_sees_codes else z
