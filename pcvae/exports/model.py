"""A self-contained model: a checkpoint without what only training needs."""

import json
import re
from contextlib import suppress

from data_prep.dataset import PreparedData
from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.backbones.spec import stored_spec_class
from pcvae.errors import RunError
from pcvae.grounding.checks import Checks
from pcvae.grounding.lookups import has_identifier
from pcvae.grounding.own_words import OwnWords
from pcvae.macros.file import MacroFile
from pcvae.runs import checkpoint
from pcvae.runs.ancestry import learnt_checks
from pcvae.runs.checkpoint import CODEWORD_EXAMPLES, MANIFEST, Checkpoint, json_bytes, staged_name
from pcvae.runs.macros import read_learnt
from pcvae.runs.plans import RENAMES, plans_file, read_plans
from pcvae.runs.run import Run

_MODEL = (
    checkpoint.WEIGHTS,
    checkpoint.SETTINGS,
    checkpoint.VOCABULARY,
    checkpoint.TOKENIZER,
    checkpoint.ARCHITECTURE,
    checkpoint.PLANS,
    checkpoint.CONFIDENCE,
    checkpoint.CHECKS,
    checkpoint.MACROS,
    checkpoint.MACRO_FILE,
    checkpoint.EARLIER_DATA,
)
_OURS = {*_MODEL, CODEWORD_EXAMPLES, MANIFEST, RENAMES}
_ENDING = re.compile(r"(?<=.)(?:s|d|m|ll|re|ve)$")  # a plan's name has "youre" for "you're"
_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")


def export(
    source: Checkpoint, out: Location, with_examples: bool = False, macros: MacroFile | None = None
) -> Checkpoint:
    """Unless `with_examples`, the training replies and the customers' details stay behind."""
    found = {child.name for child in out.children() if not child.name.startswith(".")}
    if (out.exists() and not out.is_dir()) or (found and not {MANIFEST} <= found <= _OURS):
        raise RunError(f"{out} holds something other than an exported model. Choose a new folder.")
    names = [*_MODEL, CODEWORD_EXAMPLES] if with_examples else _MODEL
    # A file that the manifest has lost is read too, so that the damage is reported.
    present = {*source.files, *(child.name for child in source.location.children())}
    files = {name: source.read(name) for name in names if name in present}
    if plans := read_plans(source):
        files[checkpoint.PLANS] = plans_file(plans)  # with the names that the user gave
    if source.settings.learns_checks and not with_examples:
        files |= _without_details(source)
    if macros and macros.source:
        files[checkpoint.MACRO_FILE] = json_bytes({"yaml": macros.source})
    try:
        exported = source.copy(out, files, staged=True)
    except PcvaeError:
        with suppress(PcvaeError):  # give a full disk its room back
            _remove_unlisted(out, RENAMES)
        raise
    _remove_unlisted(out)
    return exported


def own_words(source: Checkpoint) -> OwnWords | None:
    """For a run that was stored with no checks they are learnt now, if its data is still there."""
    if checkpoint.CHECKS in source.files:
        return Checks.from_bytes(source.read(checkpoint.CHECKS)).own
    run = Run.holding(source)
    with suppress(PcvaeError):
        data = PreparedData((run.description()["data"] if run else source.data)["location"])
        if data.fingerprint == source.data["fingerprint"]:
            return learnt_checks(data, source.settings.fact_tokens > 0).own
    return None


def _without_details(source: Checkpoint) -> dict[str, bytes]:
    own = own_words(source)
    may_keep = own.may_keep if own else lambda word: not has_identifier(word)
    files = stored_spec_class(source).shareable_files(source, may_keep)
    if checkpoint.MACROS in source.files:
        files[checkpoint.MACROS] = read_learnt(source).shareable(may_keep).to_bytes()
    if plans := read_plans(source):
        for code, trained in enumerate(json.loads(source.read(checkpoint.PLANS))):
            words = trained["name"].split("-")
            is_ours = all(may_keep(word) or may_keep(_ENDING.sub("", word)) for word in words)
            if plans[code].name == trained["name"] and not is_ours:
                plans[code] = plans[code]._replace(name=f"plan-{code}", names=())
        files[checkpoint.PLANS] = plans_file(plans)
    return files


def _remove_unlisted(out: Location, *spared: str) -> None:
    listed = Checkpoint(out).files if (out / MANIFEST).exists() else {}
    kept = {MANIFEST, *spared, *listed, *(staged_name(*item) for item in listed.items())}
    for child in out.children():
        if child.name not in kept and (child.name in _OURS or _DRAFT.fullmatch(child.name)):
            child.remove()
