"""A model with its first weights, or with saved ones."""

import os
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from data_prep.dataset import PreparedData
from pcvae.backbones.copying.vocabulary import concealed
from pcvae.backbones.spec import BackboneSpec, load_spec, spec_class
from pcvae.errors import RunError, TrainingError
from pcvae.layers.gru import PackedGRU
from pcvae.layers.words import WordEmbedding, WordOutput
from pcvae.models.dialogue import DialogueModel
from pcvae.models.prior_context.planner import CodeOutput
from pcvae.runs.checkpoint import Checkpoint
from pcvae.settings.fields import Settings


def new_model(spec: BackboneSpec) -> DialogueModel:
    """The same weights for the same seed, on any worker."""
    _check_memory(spec)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(spec.settings.seed)
        model = DialogueModel(spec)
    model.backbone.load_unsaved()
    return model


def _check_memory(spec: BackboneSpec) -> None:
    """The system would kill a process that tried. A save holds Adam's two moments as well."""
    with torch.device("meta"):
        parameters = list(DialogueModel(spec).parameters())
    needed = sum(values.nbytes * (3 if values.requires_grad else 1) for values in parameters)
    if needed > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise TrainingError(
            f"This model has {sum(values.numel() for values in parameters):,} parameters. Training "
            f"it needs over {needed / 1e9:,.0f} GB of memory, and this machine has "
            f"{memory / 1e9:,.0f} GB. {spec.memory_advice}"
        )


def first_model(
    settings: Settings, data: PreparedData, parent: Checkpoint | None, warn: Callable[[str], None]
) -> DialogueModel:
    """The model before a run's first step."""
    model = new_model(spec_class(settings).create(settings, data, parent))
    if parent is not None:
        _inherit_weights(model, parent)
    else:
        examples = model.backbone.examples(data, "train")
        model.latent.initialise(examples, model.backbone.initialise(examples, warn))
    return model


def restored_model(spec: BackboneSpec, weights: Mapping[str, Tensor]) -> DialogueModel:
    """Ready to generate. It takes over `weights`, and draws no random number."""
    with torch.device("meta"):
        model = DialogueModel(spec)
    model.load_saved(weights, assign=True)
    model.backbone.load_unsaved()
    return model.eval().requires_grad_(False)


def ready_to_reply(model: DialogueModel, device: torch.device) -> DialogueModel:
    model.backbone.narrow_for_replies(device)
    if device.type == "cpu":
        store_by_columns(model)
    return model.to(device)


def store_by_columns(model: DialogueModel) -> None:
    """Change the layout of the weights, not their values, to suit decoding on a CPU. With several
    threads, MKL multiplies a few rows by a transposed weight up to four times slower."""
    for module in model.modules():
        if type(module) in (nn.Linear, WordOutput, PackedGRU, CodeOutput):
            for weight in (w for name, w in module.named_parameters() if "weight" in name):
                weight.data = weight.mT.contiguous().mT


def check_inheritance(settings: Settings, parent: Checkpoint) -> None:
    """Refuse a parent whose weights do not fit these settings, without making any."""
    with torch.device("meta"):
        _inherit_weights(DialogueModel(spec_class(settings).load(settings, parent)), parent)


@torch.no_grad()
def _inherit_weights(model: DialogueModel, parent: Checkpoint) -> None:
    """Copy another model's weights, matching words by their text. New words keep fresh rows."""
    weights = parent.tensors()
    their_ids = {word: index for index, word in enumerate(load_spec(parent).vocabulary.words)}
    own_words = model.backbone.spec.vocabulary.words
    found = (their_ids.get(word, their_ids.get(concealed(word))) for word in own_words)
    shared = [(index, theirs) for index, theirs in enumerate(found) if theirs is not None]
    for name, values in model.saved_state().items():
        owner = model.get_submodule(name.rpartition(".")[0])
        skip = 1 if isinstance(owner, WordEmbedding | WordOutput) else 0
        if name not in weights or weights[name].shape[skip:] != values.shape[skip:]:
            raise RunError(
                f"The run to start from has no {name} of shape {list(values.shape)}. "
                "Keep its model and sizes, or leave out --init-from."
            )
        if values.is_meta:
            continue
        if skip:
            rows = [(a, b) for a, b in shared if a < len(values) and b < len(weights[name])]
            values[[own for own, _ in rows]] = weights[name][[theirs for _, theirs in rows]]
        else:
            values.copy_(weights[name])
