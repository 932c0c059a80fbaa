"""What `--model` can name: a latent part, and the settings that make the variant."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pcvae.errors import SettingsError, unknown

if TYPE_CHECKING:
    from pcvae.models.latent import Latent


@dataclass(frozen=True)
class Variant:
    # A class, or "module:Class" so that checking a command line does not import torch.
    latent: "type[Latent] | str"
    settings: Mapping[str, Any]
    needs_acts: bool = False

    def latent_class(self) -> "type[Latent]":
        return pkgutil.resolve_name(self.latent) if isinstance(self.latent, str) else self.latent


VARIANTS: dict[str, Variant] = {}


def register(
    name: str, latent: "type[Latent] | str", needs_acts: bool = False, **settings: Any
) -> None:
    VARIANTS[name] = Variant(latent, settings, needs_acts)


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise SettingsError(unknown("model", name, VARIANTS))
    return VARIANTS[name]


PRIOR_CONTEXT = "pcvae.models.prior_context.latent:PriorContext"

register("seq2seq", "pcvae.models.latent:Latent", candidates=1)
register("pcvae", PRIOR_CONTEXT)
register(
    "pcvae-literal",
    PRIOR_CONTEXT,
    condition_every_step=False,
    decoder_sees_codes=False,
    normalise_codes=False,
    vq_reduction="sum",
    beta_weights="codebook",
    beta=0.25,
    aca_weight=1.0,
    act_probes="scaled",
    act_targets="any",
    kl_warmup_steps=0,
    bow_weight=0.0,
)
