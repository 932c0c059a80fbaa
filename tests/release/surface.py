"""The release's documented names, flags and presets, described as JSON."""

import inspect
import pkgutil

import typer

from client.cli import app
from pcvae.recipes.resolve import resolve

NAMES = {
    "pcvae": "load BackboneError ConversationError PcvaeError RunError SettingsError",
    "pcvae:Responder": "reply reply_batch candidates unknown_words codeword_examples",
    "pcvae.models.latent": "Latent Draw Inference Loss",
    "pcvae.models.latent:Latent": "forward draw initialise infer propose",
    "pcvae.models.latent:Step": "gather warm_up",
    "pcvae.models.gaussian": "kl_weight GaussianNetwork BagOfWords",
    "pcvae.models.sampling": "choose",
    "pcvae.settings.fields": "Group setting",
    "pcvae.variants": "register",
    "pcvae.evaluation": "evaluate",
    "pcvae.metrics.scores": "score_replies",
    "pcvae.metrics.bleu": "corpus_bleu",
    "pcvae.metrics.diversity": "distinct",
    "pcvae.metrics.dullness": "is_dull self_chat_lengths",
    "pcvae.metrics.samples": "precision_recall",
    "pcvae.metrics.spread": "standard_errors",
    "pcvae.metrics.word_vectors": "load_word_vectors derive_word_vectors",
    "pcvae.metrics.retrieval": "Retriever random_replies",
    "pcvae.metrics.retrieval:Retriever": "replies extra_references",
    "data_prep.dataset": "PreparedData",
    "tune.studies.definition": "load_study",
    "tune.studies.plans": "Scale make_plan",
    "tune.studies.work": "run_cell",
}
PRESETS = ["tiny", "small", "paper", "pretrained"]


def signature(name):
    """Each parameter's name, kind and default. Of an error, the classes that catch it."""
    thing = pkgutil.resolve_name(name)
    if isinstance(thing, type) and issubclass(thing, Exception):
        return [base.__name__ for base in thing.__mro__]
    return [
        {"name": p.name, "kind": p.kind.name, "default": _default(p.default)}
        for p in inspect.signature(thing).parameters.values()
    ]


def _default(value):
    if value is inspect.Parameter.empty:
        return "required"
    return repr(value) if isinstance(value, str | int | float | tuple | None) else "optional"


def signatures():
    names = [
        f"{owner}{'.' if ':' in owner else ':'}{member}"
        for owner, members in NAMES.items()
        for member in members.split()
    ]
    return {name: signature(name) for name in names}


def flags():
    """By command: its arguments by position, and its options by name."""
    commands = typer.main.get_command(app).commands
    return {name: dict(_flags(command)) for name, command in commands.items()}


def _flags(command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for parameter in command.params:
        takes = "many" if parameter.multiple or parameter.nargs < 0 else "one"
        takes = "nothing" if getattr(parameter, "is_flag", False) else takes
        names = [*parameter.opts, *parameter.secondary_opts]
        for name in [f"#{arguments.index(parameter)}"] if parameter in arguments else names:
            yield name, {"takes": takes, "required": parameter.required}


def resolved(preset, model="pcvae"):
    return resolve({"preset": preset, "model": model}).model_dump(mode="json")
