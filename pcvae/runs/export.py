"""A self-contained model: a checkpoint without what only training needs."""

import re
from contextlib import suppress

from data_prep.errors import PcvaeError
from data_prep.storage import Location
from pcvae.errors import RunError
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import CODEWORD_EXAMPLES, MANIFEST, Checkpoint, staged_name
from pcvae.runs.plans import RENAMES, plans_file, read_plans

_MODEL = (
    checkpoint.WEIGHTS,
    checkpoint.SETTINGS,
    checkpoint.VOCABULARY,
    checkpoint.TOKENIZER,
    checkpoint.ARCHITECTURE,
    checkpoint.PLANS,
    checkpoint.CONFIDENCE,
)
_OURS = {*_MODEL, CODEWORD_EXAMPLES, MANIFEST, RENAMES}
_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")


def export(source: Checkpoint, out: Location, with_examples: bool = False) -> Checkpoint:
    """Codeword examples are the user's own training replies, so they stay behind unless asked."""
    found = {child.name for child in out.children() if not child.name.startswith(".")}
    if (out.exists() and not out.is_dir()) or (found and not {MANIFEST} <= found <= _OURS):
        raise RunError(f"{out} holds something other than an exported model. Choose a new folder.")
    names = [*_MODEL, CODEWORD_EXAMPLES] if with_examples else _MODEL
    # A file that the manifest has lost is read too, so that the damage is reported.
    present = {*source.files, *(child.name for child in source.location.children())}
    files = {name: source.read(name) for name in names if name in present}
    if plans := read_plans(source):
        files[checkpoint.PLANS] = plans_file(plans)  # with the names that the user gave
    try:
        exported = Checkpoint.write(out, files, source.progress, source.data, staged=True)
    except PcvaeError:
        with suppress(PcvaeError):  # give a full disk its room back
            _remove_unlisted(out, RENAMES)
        raise
    _remove_unlisted(out)
    return exported


def _remove_unlisted(out: Location, *spared: str) -> None:
    listed = Checkpoint(out).files if (out / MANIFEST).exists() else {}
    kept = {MANIFEST, *spared, *listed, *(staged_name(*item) for item in listed.items())}
    for child in out.children():
        if child.name not in kept and (child.name in _OURS or _DRAFT.fullmatch(child.name)):
            child.remove()
