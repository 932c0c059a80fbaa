"""Draw latents for each context, decode them together, and rank them by consensus."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from data_prep.vocabulary import Vocabulary
from pcvae.decoding.consensus import agreement
from pcvae.decoding.words import decode
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.packing import Ids, pack
from pcvae.models.dialogue import DialogueModel
from pcvae.settings.fields import Decoding

_ROWS = {"cpu": 512, "cuda": 8192}


@dataclass(frozen=True)
class Candidate:
    text: str
    codes: tuple[int, ...]  # one for each codebook; empty for a model without codes
    code_probabilities: tuple[float, ...]  # the planner's, each given the codes before it
    agreement: float  # mean n-gram F1 against the other candidates


@torch.inference_mode()
def generate(
    model: DialogueModel,
    vocabulary: Vocabulary,
    contexts: Sequence[Ids],
    decoding: Decoding,
    seed: int,
    pinned: Sequence[Sequence[int]] | None = None,
    keep: int | None = 1,
) -> list[list[Candidate]]:
    """The best `keep` candidates for each context. `pinned` fixes its codes; -1 leaves one free.

    A candidate's noise depends on the seed and its own context, never on its neighbours.
    """
    device, count = next(model.parameters()).device, decoding.candidates
    rows_each = count * (decoding.beam_width if decoding.strategy == "beam" else 1)
    size = max(1, _ROWS[device.type] // rows_each)
    results = []
    for start in range(0, len(contexts), size):
        chunk = contexts[start : start + size]
        keys = np.array([zlib.crc32(context.astype("<i8").tobytes()) for context in chunk])
        noise = Noise(mix(seed % 2**64, keys[:, None], np.arange(count)).ravel())
        fixed = None
        if pinned is not None:
            fixed = torch.tensor(pinned[start : start + size], device=device)
            fixed = fixed.repeat_interleave(count, 0)

        e_c = model.backbone.encode_context(pack(chunk).to(device)).repeat_interleave(count, 0)
        draw = model.latent.draw(e_c, noise, decoding, fixed)
        replies = decode(model.backbone, model.backbone.start(e_c, draw.vector), noise, decoding)

        codes, chances = (_rows(t, len(replies)) for t in (draw.codes, draw.code_probabilities))
        for first in range(0, len(replies), count):
            scores = agreement(replies[first : first + count])
            ranked = sorted(enumerate(scores, first), key=lambda pair: -pair[1])[:keep]
            results.append(
                [Candidate(vocabulary.text(replies[i]), codes[i], chances[i], s) for i, s in ranked]
            )
    return results


def _rows(values: torch.Tensor | None, count: int) -> list[tuple]:
    return [()] * count if values is None else [tuple(row) for row in values.tolist()]
