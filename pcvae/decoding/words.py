"""Choosing a reply's words: greedy, sampled, or by beam search."""

import torch
from torch import Tensor

from data_prep.vocabulary import BOS, EOS, PAD, SEP, UNK
from pcvae.backbones.interface import Backbone, DecoderState
from pcvae.inputs.noise import Noise
from pcvae.models.sampling import choose
from pcvae.settings.fields import Decoding


def decode(
    backbone: Backbone, state: DecoderState, noise: Noise, decoding: Decoding
) -> list[list[int]]:
    """The words of one reply for each row of `state`, without EOS."""
    if decoding.strategy == "beam":
        words = _beam_search(backbone, state, len(noise.keys), decoding)
    else:
        words = _word_by_word(backbone, state, noise, decoding)
    return [row[: row.index(EOS)] for row in words.tolist()]


def _word_by_word(
    backbone: Backbone, state: DecoderState, noise: Noise, decoding: Decoding
) -> Tensor:
    like = next(backbone.parameters())
    count, longest, device = len(noise.keys), decoding.max_reply_tokens, like.device
    words = torch.full((count, longest + 1), EOS, device=device)
    uniform = noise.uniform("words", longest, like)
    temperature = decoding.temperature if decoding.strategy == "sample" else 0.0
    rows, last = torch.arange(count, device=device), words.new_full((count,), BOS)
    for position in range(longest):
        logits, state = backbone.step(state, last)
        forbid(logits, words[rows, :position], decoding.no_repeat_ngram)
        last = choose(logits, uniform[rows, position], temperature, decoding.top_k, decoding.top_p)
        words[rows, position] = last
        going = (last != EOS).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(rows):
            rows, last, state = rows[going], last[going], state.select(going)
    return words


def _beam_search(backbone: Backbone, state: DecoderState, count: int, decoding: Decoding) -> Tensor:
    """Finished hypotheses keep their place in the beam; the best mean log-probability wins."""
    like = next(backbone.parameters())
    width, device = decoding.beam_width, like.device
    firsts = torch.arange(count, device=device) * width
    state = state.select(torch.arange(count, device=device).repeat_interleave(width))
    scores = like.new_full((count, width), -torch.inf)
    scores[:, 0] = 0
    words = torch.full((count * width, 1), BOS, device=device)
    for _ in range(decoding.max_reply_tokens):
        ended = words[:, -1] == EOS
        if ended.all():
            break
        logits, state = backbone.step(state, words[:, -1])
        forbid(logits, words[:, 1:], decoding.no_repeat_ngram)
        gains = logits.log_softmax(1)  # (count * width, V)
        gains[ended] = -torch.inf
        gains[ended, EOS] = 0
        scores, best = (scores.view(-1, 1) + gains).view(count, -1).topk(width)
        parents = (firsts[:, None] + best // gains.shape[1]).flatten()
        words = torch.cat([words[parents], (best % gains.shape[1]).view(-1, 1)], 1)
        state = state.select(parents)
    lengths = (words != EOS).sum(1).view(count, width)  # BOS stands in for the closing EOS
    winners = words[firsts + (scores / lengths).argmax(1), 1:]
    return torch.cat([winners, winners.new_full((count, 1), EOS)], 1)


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
