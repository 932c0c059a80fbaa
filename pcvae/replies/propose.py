"""Candidates from the model: draw latents for each context, and decode them together."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np
import torch

from data_prep.context import Context
from data_prep.vocabulary import SEP
from pcvae.backbones.interface import EncodedContext, Prompts
from pcvae.devices import one_thread
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.packing import Packed, pack
from pcvae.models.dialogue import DialogueModel
from pcvae.models.prior_context.plans import NamedPlans
from pcvae.replies.candidate import Candidate
from pcvae.replies.decode import decode, follow
from pcvae.replies.select import agreement
from pcvae.settings.fields import Decoding

_ROWS = {"cpu": 512, "cuda": 8192}


@torch.inference_mode()
def generate(
    model: DialogueModel,
    contexts: Sequence[Context],
    decoding: Decoding,
    seed: int | Sequence[int],
    pinned: Sequence[Sequence[int]] | None = None,
) -> list[list[Candidate]]:
    """Each context's candidates, the best first. `pinned` fixes its codes; -1 leaves one free.

    A candidate's noise depends on its own context and that context's seed, never on its neighbours.
    """
    device, count = next(model.parameters()).device, decoding.candidates
    seeds = seed if isinstance(seed, Sequence) else [seed] * len(contexts)
    size = batch_size(model, decoding)
    results = []
    for start in range(0, len(contexts), size):
        chunk = contexts[start : start + size]
        prompts = model.backbone.prompts(chunk)
        noise = _noise(prompts, count, seeds[start : start + size])
        fixed = None
        if pinned is not None:
            fixed = torch.tensor(pinned[start : start + size], device=device)
            fixed = fixed.repeat_interleave(count, 0)

        packed = prompts.inputs.to(device)
        with _threads(model, len(noise.keys)):
            encoded = model.backbone.encode(packed, noise)
            e_c, draw = model.latent.propose(encoded, packed, noise, decoding, fixed)
            written = decode(model.backbone, encoded.start(e_c, draw.vector), noise, decoding)

        replies = [each.ids for each in written]
        codes, chances, weights = (_rows(t, len(replies)) for t in draw[1:])
        similar = (
            _similarity(encoded, packed, replies) if decoding.selection == "similarity" else []
        )
        for number in range(len(chunk)):
            rows = range(number * count, (number + 1) * count)
            agreed = agreement([replies[i] for i in rows], [w for i in rows for w in weights[i]])
            merits = similar[rows.start : rows.stop] or agreed
            ranked = [
                Candidate(
                    prompts.text(number, replies[i]),
                    codes[i],
                    chances[i],
                    agreed[i - rows.start],
                    probability=chances[i][0] if weights[i] else None,
                    weight=weights[i][0] if weights[i] else 1 / count,
                    tokens=len(replies[i]),
                    log_probabilities=written[i].log_probabilities,
                )
                for _, i in sorted(zip(merits, rows, strict=True), key=lambda pair: -pair[0])
            ]
            if pinned is not None and isinstance(model.latent, NamedPlans):
                ranked = _obedient_first(model.latent, ranked)
            results.append(ranked)
    return results


@torch.inference_mode()
def as_candidates(
    model: DialogueModel, context: Context, text: str, decoding: Decoding
) -> list[Candidate]:
    """A given text as if the model had written it, once under each latent that it would draw."""
    if not model.latent.size:
        decoding = decoding.model_copy(update={"candidates": 1})
    prompts, count = model.backbone.prompts([context]), decoding.candidates
    packed, noise = prompts.inputs.to(next(model.parameters()).device), _noise(prompts, count, [0])
    ids = prompts.ids(0, text)[: decoding.max_reply_tokens]
    with _threads(model, count):
        encoded = model.backbone.encode(packed, noise)
        e_c, draw = model.latent.propose(encoded, packed, noise, decoding, None)
        scores = follow(model.backbone, encoded.start(e_c, draw.vector), count, ids).tolist()
    chances, weights = _rows(draw.code_probabilities, count), _rows(draw.weights, count)
    found = Candidate(text, tokens=len(ids))
    return [
        replace(found, probability=chance[0] if weight else None, log_probabilities=tuple(own))
        for chance, weight, own in zip(chances, weights, scores, strict=True)
    ]


def batch_size(model: DialogueModel, decoding: Decoding) -> int:
    """How many contexts are decoded together."""
    rows = decoding.candidates * (decoding.beam_width if decoding.strategy == "beam" else 1)
    backbone, device = model.backbone, next(model.parameters()).device
    each = max(rows * backbone.memory_per_row, backbone.memory_per_context)
    return max(1, _ROWS[device.type] // each)


@torch.inference_mode()
def next_code_chances(
    model: DialogueModel, context: Context, decoding: Decoding, seed: int, before: Sequence[int]
) -> dict[int, float]:
    """The codes drawn after `before`, with their probabilities. No reply is written."""
    prompts, book = model.backbone.prompts([context]), len(before)
    packed = prompts.inputs.to(next(model.parameters()).device)
    noise = _noise(prompts, decoding.candidates, [seed])
    pinned = packed.tokens.new_full((decoding.candidates, len(model.latent.code_sizes)), -1)
    pinned[:, :book] = pinned.new_tensor(before)
    encoded = model.backbone.encode(packed, noise)
    _, draw = model.latent.propose(encoded, packed, noise, decoding, pinned)
    codes, chances = (_rows(t, len(pinned)) for t in (draw.codes, draw.code_probabilities))
    return {code[book]: chance[book] for code, chance in zip(codes, chances, strict=True)}


def _threads(model: DialogueModel, rows: int) -> AbstractContextManager:
    is_small = rows <= model.backbone.one_thread_rows
    return one_thread() if is_small and torch.get_num_threads() > 1 else nullcontext()


def _obedient_first(latent: NamedPlans, ranked: list[Candidate]) -> list[Candidate]:
    """Those that the reply encoder puts back in the plan that they were written for."""
    pairs = zip(ranked, latent.plans_of([each.text for each in ranked]), strict=True)
    return [each for each, plan in sorted(pairs, key=lambda pair: pair[0].codes[0] != pair[1])]


def _noise(prompts: Prompts, count: int, seeds: Sequence[int]) -> Noise:
    own, keys = np.array([seed % 2**64 for seed in seeds], np.uint64), np.array(prompts.checksums)
    return Noise(mix(own[:, None], keys[:, None], np.arange(count)).ravel())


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
