"""Draw latents for each context, decode them together, and rank them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from data_prep.context import Context
from data_prep.vocabulary import SEP
from pcvae.backbones.interface import EncodedContext, Prompts
from pcvae.decoding.consensus import agreement
from pcvae.decoding.words import decode
from pcvae.grounding import Evidence
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.packing import Packed, pack
from pcvae.models.dialogue import DialogueModel
from pcvae.settings.fields import Decoding

_ROWS = {"cpu": 512, "cuda": 8192}


@dataclass(frozen=True)
class Candidate:
    text: str
    codes: tuple[int, ...]  # one for each codebook; empty for a model without codes
    code_probabilities: tuple[float, ...]  # the planner's, each given the codes before it
    agreement: float  # mean n-gram F1 against the other candidates
    unsupported: list[str] = field(default_factory=list, hash=False)  # values not in the context
    plan: str | None = None  # these three are None for a model that has none
    probability: float | None = None  # of the plan
    confidence: float | None = None


@torch.inference_mode()
def generate(
    model: DialogueModel,
    contexts: Sequence[Context],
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
    size = max(1, _ROWS[device.type] // (rows_each * model.backbone.memory_per_row))
    results = []
    for start in range(0, len(contexts), size):
        chunk = contexts[start : start + size]
        prompts = model.backbone.prompts(chunk)
        noise = _noise(prompts, count, seed)
        fixed = None
        if pinned is not None:
            fixed = torch.tensor(pinned[start : start + size], device=device)
            fixed = fixed.repeat_interleave(count, 0)

        packed = prompts.inputs.to(device)
        encoded = model.backbone.encode(packed, noise)
        e_c, draw = model.latent.propose(encoded, packed, noise, decoding, fixed)
        replies = decode(model.backbone, encoded.start(e_c, draw.vector), noise, decoding)

        codes, chances = (_rows(t, len(replies)) for t in (draw.codes, draw.code_probabilities))
        groups = [range(first, first + count) for first in range(0, len(replies), count)]
        # Named plans are listed, not drawn, so each counts by its probability.
        likely = [chance[0] if model.settings.named_plans else None for chance in chances]
        merits = agreed = [
            merit
            for rows in groups
            for merit in agreement([replies[i] for i in rows], _once(rows, codes, likely))
        ]
        if decoding.selection == "similarity":
            merits = _similarity(encoded, packed, replies)
        for number, rows in enumerate(groups):
            evidence, ranked = Evidence(chunk[number]), []
            for i in sorted(rows, key=merits.__getitem__, reverse=True):
                text = prompts.text(number, replies[i])
                found = evidence.unsupported(text)
                ranked.append(
                    Candidate(text, codes[i], chances[i], agreed[i], found, None, likely[i])
                )
                if keep == 1 and not (decoding.prefer_supported and ranked[-1].unsupported):
                    break
            if decoding.prefer_supported:
                ranked.sort(key=lambda candidate: bool(candidate.unsupported))
            results.append(ranked[:keep])
    return results


@torch.inference_mode()
def next_code_chances(
    model: DialogueModel, context: Context, decoding: Decoding, seed: int, before: Sequence[int]
) -> dict[int, float]:
    """The codes drawn after `before`, with their probabilities. No reply is written."""
    prompts, book = model.backbone.prompts([context]), len(before)
    packed = prompts.inputs.to(next(model.parameters()).device)
    noise = _noise(prompts, decoding.candidates, seed)
    pinned = packed.tokens.new_full((decoding.candidates, len(model.latent.code_sizes)), -1)
    pinned[:, :book] = pinned.new_tensor(before)
    encoded = model.backbone.encode(packed, noise)
    _, draw = model.latent.propose(encoded, packed, noise, decoding, pinned)
    codes, chances = (_rows(t, len(pinned)) for t in (draw.codes, draw.code_probabilities))
    return {code[book]: chance[book] for code, chance in zip(codes, chances, strict=True)}


def _once(rows: range, codes: list[tuple], chances: list[float | None]) -> list[float]:
    """Each plan's chance, shared among the rows that took it."""
    takers = Counter(codes[i] for i in rows)
    return [chance / takers[codes[i]] for i in rows if (chance := chances[i]) is not None]


def _noise(prompts: Prompts, count: int, seed: int) -> Noise:
    keys = np.array(prompts.checksums)
    return Noise(mix(seed % 2**64, keys[:, None], np.arange(count)).ravel())


def _similarity(
    backbone: EncodedContext, contexts: Packed, replies: list[list[int]]
) -> list[float]:
    """SepaCVAE's rule: each reply's dot product with its context, as one encoder reads both."""
    e_c = backbone.encode_context(contexts)
    turns = pack([np.array([*reply, SEP]) for reply in replies]).to(e_c.device)
    encoded = backbone.encode_context(turns).unflatten(0, (len(e_c), -1))
    return (encoded * e_c[:, None]).sum(2).flatten().tolist()


def _rows(values: torch.Tensor | None, count: int) -> list[tuple]:
    return [()] * count if values is None else [tuple(row) for row in values.tolist()]
