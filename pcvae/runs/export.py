"""A self-contained model: a checkpoint without what only training needs."""

from data_prep.storage import Location
from pcvae.errors import RunError
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint

_MODEL = (checkpoint.WEIGHTS, checkpoint.SETTINGS, checkpoint.VOCABULARY)


def export(source: Checkpoint, out: Location, with_examples: bool = False) -> Checkpoint:
    """Codeword examples are the user's own training replies, so they stay behind unless asked."""
    if out.exists() and not (out.is_dir() and _holds_only_an_export(out)):
        raise RunError(f"{out} holds something other than an exported model. Choose a new folder.")
    names = list(_MODEL)
    if with_examples and checkpoint.CODEWORD_EXAMPLES in source.files:
        names.append(checkpoint.CODEWORD_EXAMPLES)
    files = {name: source.read(name) for name in names}
    exported = Checkpoint.write(out, files, source.progress, source.data)
    if checkpoint.CODEWORD_EXAMPLES not in files:
        (out / checkpoint.CODEWORD_EXAMPLES).remove()
    return exported


def _holds_only_an_export(folder: Location) -> bool:
    names = {child.name for child in folder.children()}
    ours = {*_MODEL, checkpoint.MANIFEST, checkpoint.CODEWORD_EXAMPLES}
    return not names or (checkpoint.MANIFEST in names and names <= ours)
