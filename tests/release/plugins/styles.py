"""The plug-in of docs/extending.md, as it was released."""

import torch
from torch import nn
from torch.nn import functional as F

from pcvae.models.gaussian import kl_weight
from pcvae.models.latent import Draw, Inference, Latent, Loss
from pcvae.models.sampling import choose
from pcvae.settings.fields import Group, setting
from pcvae.variants import register


class StyleSettings(Group):
    styles: int = setting(8, "Number of reply styles.", ge=2)


class Styles(Latent):
    encodes_replies = True

    def __init__(self, settings, words):
        super().__init__(settings, words)
        styles = settings.plugin_settings["styles"]
        self.size, self.code_sizes = settings.latent_size, (styles,)
        self.prior = nn.Linear(settings.vector_size, styles)
        self.posterior = nn.Linear(2 * settings.vector_size, styles)
        self.embed = nn.Linear(styles, self.size, bias=False)

    def forward(self, e_c, e_x, batch, step):
        """Training and scoring: the reply is known."""
        log_q = self.posterior(torch.cat([e_x, e_c], 1)).log_softmax(1)  # (B, styles)
        q, log_p = log_q.exp(), self.prior(e_c).log_softmax(1)
        style = choose(log_q, step.noise.uniform("style", 1, e_c)[:, 0], temperature=1.0)
        chosen = F.one_hot(style, q.shape[1]) + (q - q.detach())  # straight through
        kl = Loss((q * (log_q - log_p)).sum(1), kl_weight(self.settings, step))
        return Inference(self.embed(chosen), {"kl": kl}, codes=style[:, None])

    def draw(self, e_c, noise, decoding, pinned):
        """Generation: only the context is known."""
        logits = self.prior(e_c)
        style = choose(logits, noise.uniform("style", 1, e_c)[:, 0], decoding.code_temperature)
        if pinned is not None:
            style = torch.where(pinned[:, 0] < 0, style, pinned[:, 0])
        vector = self.embed(F.one_hot(style, logits.shape[1]).to(e_c.dtype))
        return Draw(vector, style[:, None], logits.softmax(1).gather(1, style[:, None]))


register("styles", Styles, plugin_settings=StyleSettings, lambda1=0.3, kl_warmup_steps=100)
