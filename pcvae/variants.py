"""What `--model` can name: a latent part, and the settings that make the variant."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pcvae.errors import SettingsError, unknown
from pcvae.plugins import VARIABLE, PluginError, load_plugins
from pcvae.settings.fields import Group, Settings


@dataclass(frozen=True)
class Variant:
    # A `Latent` class, or "module:Class" so that checking a command line does not import torch.
    latent: type | str
    settings: Mapping[str, Any]
    needs_acts: bool = False
    needs_future: bool = False
    plugin_settings: type[Group] = Group
    needs_gru: bool = False

    def latent_class(self, settings: Settings) -> Any:
        latent = NAMED_PLANS if settings.named_plans else self.latent
        return pkgutil.resolve_name(latent) if isinstance(latent, str) else latent


VARIANTS: dict[str, Variant] = {}
# Any other name that a plug-in gives to a setting is its own, whatever a later release adds.
_RESERVED = {"model", "preset", "backbone", "seed", "max_steps", "plugin_settings"}


def register(
    name: str,
    latent: type | str,
    needs_acts: bool = False,
    needs_future: bool = False,
    plugin_settings: type[Group] = Group,
    needs_gru: bool = False,
    **settings: Any,
) -> None:
    """Make `name` a model. `settings` change its defaults; `plugin_settings` declares new ones."""
    if name in VARIANTS:
        raise PluginError(f"There is already a model {name!r}. Register yours by another name.")
    if taken := sorted(plugin_settings.model_fields.keys() & _RESERVED):
        raise PluginError(f"There is already a setting {taken[0]!r}. Give yours another name.")
    VARIANTS[name] = Variant(latent, settings, needs_acts, needs_future, plugin_settings, needs_gru)


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        load_plugins(VARIANTS)
    if name not in VARIANTS:
        raise SettingsError(
            f"{unknown('model', name, VARIANTS)} If it is a plug-in, install its package or "
            f"name its file: {VARIABLE}=path/to/model.py"
        )
    return VARIANTS[name]


def check_plans(settings: Settings) -> None:
    fits = find_variant(settings.model).latent == PRIOR_CONTEXT and settings.codebooks == 1
    if settings.named_plans and not (fits and settings.codebook_size <= MOST_PLANS):
        raise SettingsError(
            f"named_plans needs a pcvae model with codebooks=1, and at most {MOST_PLANS} codewords."
        )


def check_pretrained(settings: Settings) -> None:
    if find_variant(settings.model).needs_gru:
        raise SettingsError(f"{settings.model} works only on the GRU. Leave out --backbone.")
    if settings.word_vectors is not None:
        raise SettingsError("A pretrained backbone has its own vectors. Leave out word_vectors.")


def check_accumulation(settings: Settings) -> None:
    """Parts of a batch give the whole batch's gradient only if no example affects another."""
    if settings.accumulation_steps == 1:
        return
    latent = find_variant(settings.model).latent
    if latent != PRIOR_CONTEXT:
        reason = None if latent in _BY_EXAMPLE else f"{settings.model} may compare examples"
    elif settings.normalise_codes and not settings.named_plans:
        reason = "batch normalisation (normalise_codes) needs the whole batch"
    elif settings.lambda2 or settings.restart_every:
        reason = "ACT (lambda2) and restarts (restart_every) need the whole batch"
    else:
        reason = None
    if reason:
        raise SettingsError(
            f"accumulation_steps would change the training: {reason}. "
            "Lower batch_size, or set activation_checkpointing=true."
        )


MOST_PLANS = 64
NAMED_PLANS = "pcvae.models.prior_context.plans:NamedPlans"
PRIOR_CONTEXT = "pcvae.models.prior_context.latent:PriorContext"
BASELINES = "pcvae.models.baselines"
NO_LATENT = "pcvae.models.latent:Latent"
_BY_EXAMPLE = (NO_LATENT, f"{BASELINES}.cvae:CVAE", f"{BASELINES}.kgcvae:KnowledgeGuidedCVAE")

register("seq2seq", NO_LATENT, candidates=1)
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
    aca_warmup_steps=0,
    act_probes="scaled",
    act_targets="any",
    kl_warmup_steps=0,
    bow_weight=0.0,
)

# The ablations of Table 2, named for what they keep, and Table 5's random restart.
register("pcvae-none", f"{BASELINES}.cvae:CVAE")
register("pcvae-vq", PRIOR_CONTEXT, aca_weight=0.0, lambda2=0.0)
register("pcvae-act", PRIOR_CONTEXT, aca_weight=0.0)
register("pcvae-aca", PRIOR_CONTEXT, lambda2=0.0)
register("pcvae-restart", PRIOR_CONTEXT, lambda2=0.0, restart_every=200)

_BASELINE: dict[str, Any] = {"lambda1": 1.0}
_ANNEALED: dict[str, Any] = _BASELINE | {"kl_warmup_steps": 1000}
_WITH_BOW: dict[str, Any] = _ANNEALED | {"bow_weight": 1.0}
register("cvae", f"{BASELINES}.cvae:CVAE", **_WITH_BOW)
register("kgcvae", f"{BASELINES}.kgcvae:KnowledgeGuidedCVAE", needs_acts=True, **_WITH_BOW)
register(
    "sepacvae", f"{BASELINES}.sepacvae:SeparatedCVAE", needs_gru=True, **_ANNEALED, bow_weight=0.0
)
register("dcvae", f"{BASELINES}.dcvae:DiscreteCVAE", needs_gru=True, **_WITH_BOW)
register(
    "nexus",
    f"{BASELINES}.nexus:Nexus",
    needs_future=True,
    needs_gru=True,
    kl_warmup_steps=0,
    **_BASELINE,
)
