"""A backbone joined to a latent part."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from data_prep.vocabulary import SPECIALS
from pcvae.inputs.examples import Batch
from pcvae.models.backbone import Backbone
from pcvae.models.gaussian import BagOfWords
from pcvae.models.latent import Loss, Step
from pcvae.pretrained.backbone import PretrainedBackbone
from pcvae.pretrained.library import Architecture
from pcvae.settings.fields import Settings
from pcvae.variants import find_variant


class Outcome(NamedTuple):
    total: Tensor  # this worker's share of Eq. 10, averaged over the global batch
    losses: dict[str, Tensor]  # (B,) each, unweighted
    codes: Tensor | None  # (B, K)


class DialogueModel(nn.Module):
    backbone: Any  # a Backbone, or a PretrainedBackbone that stands in for one

    def __init__(
        self, settings: Settings, words: int, architecture: Architecture | None = None
    ) -> None:
        super().__init__()
        self.settings = settings
        self.latent = find_variant(settings.model).latent_class()(settings, words)
        shape = words, self.latent.size, self.latent.encodes_replies
        if architecture is None:
            self.backbone = Backbone(settings, *shape)
        else:
            self.backbone = PretrainedBackbone(settings, architecture, *shape)
        self._start_at_zipfs_law(words)

    @torch.no_grad()
    def _start_at_zipfs_law(self, words: int) -> None:
        """Word ids are ranks by frequency. From equal logits, the quickest way to those frequencies
        is a huge constant e_c, which saturates the decoder and drowns the context."""
        logits = torch.from_numpy(-np.log(np.arange(words).clip(min=len(SPECIALS)) + 1.0))
        bags = [part.output for part in self.latent.modules() if isinstance(part, BagOfWords)]
        for output in (self.backbone.output, *bags):
            output.bias.copy_(logits)

    def forward(self, batch: Batch, step: Step) -> Outcome:
        reading = self.backbone.reading(batch.context, step.noise)
        e_c, inference = self.latent.infer(reading, batch, step)
        reconstruction = reading.reply_loss(e_c, inference.vector, batch.reply, step.noise)
        losses = {"reconstruction": Loss(reconstruction), **inference.losses}
        total = torch.stack([weight * values for values, weight in losses.values() if weight])
        return Outcome(
            total=total.sum() / step.batch_size,
            losses={name: loss.values for name, loss in losses.items()},
            codes=inference.codes,
        )
