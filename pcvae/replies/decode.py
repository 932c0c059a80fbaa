"""Choosing a reply's words: greedy, sampled, or by beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from data_prep.vocabulary import BOS, EOS, PAD, SEP, UNK
from pcvae.backbones.interface import Backbone, DecoderState
from pcvae.inputs.noise import Noise
from pcvae.models.sampling import choose
from pcvae.settings.fields import Decoding


class Written(NamedTuple):
    ids: list[int]  # without EOS
    log_probabilities: tuple[float, ...]  # the model's own, of those and of EOS if it came


def decode(
    backbone: Backbone, state: DecoderState, noise: Noise, decoding: Decoding
) -> list[Written]:
    """One reply for each row of `state`."""
    if decoding.strategy == "beam":
        words, scores = _beam_search(backbone, state, len(noise.keys), decoding)
    else:
        words, scores = _word_by_word(backbone, state, noise, decoding)
    pairs = zip(words.tolist(), scores.tolist(), strict=True)
    return [Written(ids[: (end := ids.index(EOS))], tuple(own[: end + 1])) for ids, own in pairs]


def follow(backbone: Backbone, state: DecoderState, rows: int, ids: Sequence[int]) -> Tensor:
    """The log-probabilities (rows, T + 1) that each row gives to these words, and to their end."""
    device, scores = next(backbone.parameters()).device, []
    for last, word in zip([BOS, *ids], [*ids, EOS], strict=True):
        logits, state = backbone.step(state, torch.full((rows,), last, device=device))
        scores.append(logits[:, word] - logits.logsumexp(1))
    return torch.stack(scores, 1)


def _word_by_word(
    backbone: Backbone, state: DecoderState, noise: Noise, decoding: Decoding
) -> tuple[Tensor, Tensor]:
    like = next(backbone.parameters())
    count, longest, device = len(noise.keys), decoding.max_reply_tokens, like.device
    words = torch.full((count, longest + 1), EOS, device=device)
    scores = torch.zeros(count, longest, device=device)
    uniform = noise.uniform("words", longest, like)
    temperature = decoding.temperature if decoding.strategy == "sample" else 0.0
    rows, last = torch.arange(count, device=device), words.new_full((count,), BOS)
    for position in range(longest):
        logits, state = backbone.step(state, last)
        total = logits.logsumexp(1)
        forbid(logits, words[rows, :position], decoding.no_repeat_ngram)
        last = choose(logits, uniform[rows, position], temperature, decoding.top_k, decoding.top_p)
        words[rows, position] = last
        scores[rows, position] = (logits.gather(1, last[:, None])[:, 0] - total).float()
        going = (last != EOS).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(rows):
            rows, last, state = rows[going], last[going], state.select(going)
    return words, scores


def _beam_search(
    backbone: Backbone, state: DecoderState, count: int, decoding: Decoding
) -> tuple[Tensor, Tensor]:
    """Finished hypotheses keep their place in the beam; the best mean log-probability wins."""
    like = next(backbone.parameters())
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
    return torch.cat([words[winners, 1:], words.new_full((count, 1), EOS)], 1), own[winners]


def forbid(logits: Tensor, written: Tensor, ngram: int) -> None:
    """Bar special tokens, an empty reply, and any word that would repeat an n-gram.

    `logits` (B, V) changes in place; `written` is (B, T).
    """
    for token in (PAD, UNK, BOS, SEP):
        logits[:, token] = -torch.inf
    length = written.shape[1]
    if length == 0:
        logits[:, EOS] = -torch.inf
    elif 0 < ngram <= length:
        grams = written.unfold(1, ngram, 1)  # (B, T - n + 1, n)
        repeats = (grams[..., :-1] == written[:, None, length - ngram + 1 :]).all(2)
        logits.scatter_(1, torch.where(repeats, grams[..., -1], PAD), -torch.inf)
