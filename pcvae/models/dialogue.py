"""A backbone joined to a latent part."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pcvae.backbones.interface import Backbone
from pcvae.backbones.spec import BackboneSpec
from pcvae.errors import RunError
from pcvae.inputs.examples import Batch
from pcvae.models.latent import Loss, Step
from pcvae.variants import find_variant


class Outcome(NamedTuple):
    total: Tensor  # this worker's share of Eq. 10, averaged over the global batch
    losses: dict[str, Tensor]  # (B,) each, unweighted
    codes: Tensor | None  # (B, K)

    @staticmethod
    def join(parts: "Sequence[Outcome]") -> "Outcome":
        if len(parts) == 1:
            return parts[0]
        codes = [part.codes for part in parts if part.codes is not None]
        return Outcome(
            torch.stack([part.total for part in parts]).sum(),
            {name: torch.cat([part.losses[name] for part in parts]) for name in parts[0].losses},
            torch.cat(codes) if codes else None,
        )


class DialogueModel(nn.Module):
    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.settings = settings = spec.settings
        latent_class = find_variant(settings.model).latent_class(settings)
        self.latent = latent_class(settings, len(spec.vocabulary))
        self.backbone: Backbone = spec.build(self.latent.size, self.latent.encodes_replies)

    def forward(self, batch: Batch, step: Step) -> Outcome:
        encoded = self.backbone.encode(batch.context, step.noise)
        e_c, inference = self.latent.infer(encoded, batch, step)
        reconstruction = encoded.reply_loss(e_c, inference.vector, batch.reply, step.noise)
        losses = {"reconstruction": Loss(reconstruction), **inference.losses}
        total = torch.stack([weight * values for values, weight in losses.values() if weight])
        return Outcome(
            total=total.sum() / step.batch_size,
            losses={name: loss.values for name, loss in losses.items()},
            codes=inference.codes,
        )

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: values for name, values in self.named_parameters() if values.requires_grad}

    def saved_state(self) -> dict[str, Tensor]:
        """The weights and buffers that a checkpoint holds."""
        unsaved = {f"backbone.{name}" for name in self.backbone.unsaved()}
        return {name: values for name, values in self.state_dict().items() if name not in unsaved}

    def load_saved(self, weights: Mapping[str, Tensor], assign: bool = False) -> None:
        try:
            if different := weights.keys() ^ self.saved_state().keys():
                raise RuntimeError(f"only one of them has {min(different)}.")
            self.load_state_dict(weights, strict=False, assign=assign)
        except RuntimeError as error:
            model = self.settings.model
            raise RunError(f"The weights do not fit the model {model!r}: {error}") from None
