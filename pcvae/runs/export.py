"""A self-contained model: a checkpoint without what only training needs."""

from data_prep.storage import Location
from pcvae.errors import RunError
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Checkpoint

_MODEL = (
    checkpoint.WEIGHTS,
    checkpoint.SETTINGS,
    checkpoint.VOCABULARY,
    checkpoint.TOKENIZER,
    checkpoint.ARCHITECTURE,
)


def export(source: Checkpoint, out: Location, with_examples: bool = False) -> Checkpoint:
    """Codeword examples are the user's own training replies, so they stay behind unless asked."""
    if out.exists() and not (out.is_dir() and _holds_only_an_export(out)):
        raise RunError(f"{out} holds something other than an exported model. Choose a new folder.")
    names = [*_MODEL, checkpoint.CODEWORD_EXAMPLES] if with_examples else _MODEL
    files = {name: source.read(name) for name in names if name in source.files}
    exported = Checkpoint.write(out, files, source.progress, source.data)
    for name in {*_MODEL, checkpoint.CODEWORD_EXAMPLES} - files.keys():
        (out / name).remove()
    return exported


def _holds_only_an_export(folder: Location) -> bool:
    names = {child.name for child in folder.children()}
    ours = {*_MODEL, checkpoint.MANIFEST, checkpoint.CODEWORD_EXAMPLES}
    return not names or (checkpoint.MANIFEST in names and names <= ours)
