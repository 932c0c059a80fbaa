"""A plug-in that uses every documented hook and part that styles.py leaves out."""

import torch
from torch import nn

from pcvae.models.gaussian import BagOfWords, GaussianNetwork, kl_weight
from pcvae.models.latent import Draw, Inference, Latent, Loss
from pcvae.variants import register


class Hooks(Latent):
    encodes_replies = True

    def __init__(self, settings, words):
        super().__init__(settings, words)
        width, self.size = settings.vector_size, settings.latent_size
        self.prior = GaussianNetwork(width, settings)
        self.posterior = GaussianNetwork(2 * width, settings)
        self.future = BagOfWords(self.size, width, words)
        self.act = nn.Linear(self.size, 1)
        self.register_buffer("shift", torch.zeros(()))

    def initialise(self, examples, embedding):
        self.shift.fill_(embedding.std() / len(examples))

    def infer(self, backbone, batch, step):
        e_c = backbone.encode_context(batch.context) + self.shift
        return e_c, self(e_c, backbone.encode_reply(batch.reply), batch, step)

    def propose(self, backbone, contexts, noise, decoding, pinned):
        e_c = backbone.encode_context(contexts) + self.shift
        e_c = e_c.repeat_interleave(decoding.candidates, 0)
        return e_c, self.draw(e_c, noise, decoding, pinned)

    def forward(self, e_c, e_x, batch, step):
        posterior = self.posterior(e_x - step.gather(e_x).mean(0), e_c)
        z = posterior.sample(step.noise)
        losses = {
            "kl": Loss(posterior.kl(self.prior(e_c)), kl_weight(self.settings, step)),
            "future": Loss(self.future(z, batch.future), 0.1 * step.warm_up(8)),
            "act": Loss((self.act(z)[:, 0] - batch.acts % 3).square(), 1 / (1 + step.number)),
        }
        return Inference(z, losses)

    def draw(self, e_c, noise, decoding, pinned):
        return Draw(self.prior(e_c).sample(noise, decoding.z_scale))


register("hooks", Hooks, needs_acts=True, needs_future=True, needs_gru=True, kl_warmup_steps=20)
