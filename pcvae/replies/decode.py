"""Choosing a reply's words: greedy, sampled, or by beam search."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from data_prep.vocabulary import BOS, EOS, PAD, SEP, UNK
from pcvae.backbones.interface import Backbone, DecoderState
from pcvae.inputs.noise import Noise
from pcvae.inputs.packing import to_device
from pcvae.models.sampling import choose
from pcvae.settings.fields import Decoding

# To see which replies have ended, the host must wait for the device.
_WORDS_A_LOOK = {"cpu": 1, "cuda": 8}


class Written(NamedTuple):
    ids: list[int]  # without EOS
    log_probabilities: tuple[float, ...]  # the model's own, of those and of EOS if it came


def decode(
    backbone: Backbone, state: DecoderState, noise: Noise, decoding: Decoding
) -> list[Written]:
    """One reply for each row of `state`."""
    if decoding.strategy == "beam":
        return _ended(*_beam_search(backbone, state, len(noise.keys), decoding))
    return _word_by_word(backbone, state, noise, decoding)


def _wide(backbone: Backbone) -> Tensor:
    """Of the type for scores and random numbers. In bf16, one in 500 of those would be 1."""
    weight = next(backbone.parameters())
    return weight.new_empty(0, dtype=torch.promote_types(weight.dtype, torch.float32))


def _ended(words: Tensor, scores: Tensor) -> list[Written]:
    pairs = zip(words.tolist(), scores.float().tolist(), strict=True)
    return [Written(w[: (end := [*w, EOS].index(EOS))], tuple(own[: end + 1])) for w, own in pairs]


def follow(backbone: Backbone, state: DecoderState, rows: int, ids: Sequence[int]) -> Tensor:
    """The log-probabilities (rows, T + 1) that each row gives to these words, and to their end."""
    device, scores = next(backbone.parameters()).device, []
    for last, word in zip([BOS, *ids], [*ids, EOS], strict=True):
        logits, state = backbone.step(state, torch.full((rows,), last, device=device))
        scores.append(logits[:, word] - logits.logsumexp(1))
    return torch.stack(scores, 1)


def _word_by_word(
    backbone: Backbone, state: DecoderState, noise: Noise, decoding: Decoding
) -> list[Written]:
    like, rows = _wide(backbone), np.arange(len(noise.keys))
    last = torch.full((len(rows),), BOS, device=like.device)
    words, scores = last.new_empty(len(rows), 0), like.new_empty(len(rows), 0)
    uniform = noise.uniform("words", decoding.max_reply_tokens, like)
    temperature = decoding.temperature if decoding.strategy == "sample" else 0.0
    found: dict[int, Written] = {}
    for position in range(decoding.max_reply_tokens):
        logits, state = backbone.step(state, last)
        unbarred = logits.log_softmax(1)
        forbid(logits, words, decoding.no_repeat_ngram)
        own = uniform.select(1, position)
        last = choose(logits, own, temperature, decoding.top_k, decoding.top_p)
        words = torch.cat([words, column := last.unsqueeze(1)], 1)
        scores = torch.cat([scores, unbarred.gather(1, column)], 1)
        if (position + 1) % _WORDS_A_LOOK[like.device.type]:
            continue
        goes_on = (words.cpu().numpy() != EOS).all(1)
        if not goes_on.any():
            break
        if len(rows) - goes_on.sum() > backbone.spare_rows:
            kept, done = (
                to_device(np.flatnonzero(each), like.device) for each in (goes_on, ~goes_on)
            )
            found.update(zip(rows[~goes_on], _ended(words[done], scores[done]), strict=True))
            words, scores, uniform, last = (each[kept] for each in (words, scores, uniform, last))
            rows, state = rows[goes_on], state.select(kept)
    found.update(zip(rows, _ended(words, scores), strict=True))
    return [found[row] for row in range(len(found))]


def _beam_search(
    backbone: Backbone, state: DecoderState, count: int, decoding: Decoding
) -> tuple[Tensor, Tensor]:
    """Finished hypotheses keep their place in the beam; the best mean log-probability wins."""
    like = _wide(backbone)
    width, device = decoding.beam_width, like.device
    firsts = torch.arange(count, device=device) * width
    state = state.select(torch.arange(count, device=device).repeat_interleave(width))
    scores = like.new_full((count, width), -torch.inf)
    scores[:, 0] = 0
    words = torch.full((count * width, 1), BOS, device=device)
    own = like.new_zeros(count * width, 0)
    for _ in range(decoding.max_reply_tokens):
        ended = words[:, -1] == EOS
        if ended.all():
            break
        logits, state = backbone.step(state, words[:, -1])
        unbarred = logits.log_softmax(1)
        forbid(logits, words[:, 1:], decoding.no_repeat_ngram)
        gains = logits.log_softmax(1)  # (count * width, V)
        gains[ended] = -torch.inf
        gains[ended, EOS] = 0
        scores, best = (scores.view(-1, 1) + gains).view(count, -1).topk(width)
        parents = (firsts[:, None] + best // gains.shape[1]).flatten()
        words = torch.cat([words[parents], (best % gains.shape[1]).view(-1, 1)], 1)
        own = torch.cat([own[parents], unbarred[parents, words[:, -1], None]], 1)
        state = state.select(parents)
    lengths = (words != EOS).sum(1).view(count, width)  # BOS stands in for the closing EOS
    winners = firsts + (scores / lengths).argmax(1)
    return words[winners, 1:], own[winners]


def forbid(logits: Tensor, written: Tensor, ngram: int) -> None:
    """Bar special tokens, an empty reply, and any word that would repeat an n-gram.

    `logits` (B, V) changes in place; `written` is (B, T).
    """
    length = written.shape[1]
    logits.index_fill_(1, _barred(length == 0, logits.device), -torch.inf)
    if 0 < ngram <= length:
        before, following = written.unfold(1, ngram, 1).split([ngram - 1, 1], 2)
        repeats = (before == written.unsqueeze(1).narrow(2, length - ngram + 1, ngram - 1)).all(2)
        logits.scatter_(1, torch.where(repeats, following.squeeze(2), PAD), -torch.inf)


@cache
def _barred(is_first: bool, device: torch.device) -> Tensor:
    return torch.tensor([PAD, UNK, BOS, SEP, *[EOS] * is_first], device=device)
