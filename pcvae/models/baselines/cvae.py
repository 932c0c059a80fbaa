"""CVAE (Zhao, Zhao and Eskenazi, 2017): a Gaussian z whose prior depends on the context."""

import torch
from torch import Tensor

from pcvae.inputs.examples import Batch
from pcvae.inputs.noise import Noise
from pcvae.models.gaussian import BagOfWords, Gaussian, GaussianNetwork, kl_weight
from pcvae.models.latent import Draw, Inference, Latent, Loss, Step
from pcvae.settings.fields import Decoding, Settings


class CVAE(Latent):
    encodes_replies = True
    evidence_size = 0  # width of what the recognition network reads beside e_x and e_c

    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words)
        size, self.size = settings.vector_size, settings.latent_size
        self.prior = GaussianNetwork(size, settings)
        self.recognition = GaussianNetwork(2 * size + self.evidence_size, settings)
        self.bag_of_words = (
            BagOfWords(size + settings.latent_size, size, words) if settings.bow_weight else None
        )

    def forward(self, e_c: Tensor, e_x: Tensor | None, batch: Batch, step: Step) -> Inference:
        posterior = self.recognition(e_x, e_c)
        z = posterior.sample(step.noise)
        return Inference(z, self.losses(e_c, posterior, z, batch, step))

    def draw(self, e_c: Tensor, noise: Noise, decoding: Decoding, pinned: Tensor | None) -> Draw:
        return Draw(self.prior(e_c).sample(noise, decoding.z_scale))

    def losses(
        self, e_c: Tensor, posterior: Gaussian, z: Tensor, batch: Batch, step: Step
    ) -> dict[str, Loss]:
        losses = {"kl": Loss(posterior.kl(self.prior(e_c)), kl_weight(self.settings, step))}
        if self.bag_of_words is not None:
            bag = self.bag_of_words(torch.cat([e_c, z], 1), batch.reply)
            losses["bag_of_words"] = Loss(bag, self.settings.bow_weight)
        return losses
