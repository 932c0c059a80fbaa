import itertools

import numpy as np
import pytest
import torch

from data_prep.vocabulary import BOS, EOS
from pcvae.inputs.noise import Noise, mix
from pcvae.models import sampling
from pcvae.recipes.resolve import resolve
from pcvae.replies.decode import decode, forbid
from pcvae.replies.select import agreement
from pcvae.settings.fields import Decoding
from tests.toy import untrained_model

STRATEGIES = ["greedy", "beam", "sample"]


def untrained(words, rows=6):
    backbone = untrained_model(resolve({"preset": "tiny", "model": "seq2seq"}), words).backbone
    backbone.requires_grad_(False).output.weight.mul_(8)
    e_c = 3 * torch.randn(rows, 32, generator=torch.Generator().manual_seed(0))
    return backbone, backbone.start(e_c, e_c[:, :0]), Noise(mix(np.arange(rows)))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_model_that_wants_only_special_tokens_still_says_a_word(strategy):
    backbone, state, noise = untrained(12)
    backbone.output.bias[:5] = 50
    for reply, _ in decode(backbone, state, noise, Decoding(strategy=strategy)):
        assert len(reply) == 1
        assert reply[0] >= 5


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("n", [1, 2, 3])
def test_no_ngram_is_repeated(strategy, n):
    backbone, state, noise = untrained(8)
    backbone.output.bias[EOS] = -50
    for reply, _ in decode(backbone, state, noise, Decoding(strategy=strategy, no_repeat_ngram=n)):
        grams = list(zip(*(reply[offset:] for offset in range(n)), strict=False))
        assert len(grams) == len(set(grams)) >= 3


def test_a_wide_beam_finds_the_best_of_all_replies():
    backbone, state, noise = untrained(8)

    def mean_log_probability(row, words):
        own, total = state.select(torch.tensor([row])), 0
        for position, word in enumerate(words):
            logits, own = backbone.step(own, torch.tensor([[BOS, *words][position]]))
            forbid(logits, torch.tensor([words[:position]]), 0)
            total += logits.log_softmax(1)[0, word]
        return total / min(len(words) + (words[-1] != EOS), 4)

    replies = [list(r) for n in (1, 2, 3) for r in itertools.product((5, 6, 7), repeat=n)]
    decoding = Decoding(strategy="beam", beam_width=64, max_reply_tokens=3, no_repeat_ngram=0)
    for row, (found, _) in enumerate(decode(backbone, state, noise, decoding)):
        assert found == max(replies, key=lambda r: mean_log_probability(row, [*r, EOS][:3]))


@pytest.mark.parametrize(
    "narrow", [{"strategy": "beam", "beam_width": 1}, {"strategy": "sample", "top_k": 1}]
)
def test_the_narrowest_search_is_greedy(narrow):
    case = untrained(30)
    for ours, greedy in zip(
        decode(*case, Decoding(**narrow)), decode(*case, Decoding()), strict=True
    ):
        assert ours.ids == greedy.ids
        assert ours.log_probabilities == pytest.approx(greedy.log_probabilities, abs=1e-4)


@pytest.mark.parametrize("head", [2, 256])
@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"temperature": 1}, [0.1, 0.4, 0.2, 0.3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"temperature": 0}, [0, 1, 0, 0]),
        ({"temperature": 1, "top_k": 2}, [0, 4, 0, 3]),
        ({"temperature": 1, "top_p": 0.75}, [0, 4, 2, 3]),
        ({"temperature": 1, "top_k": 3, "top_p": 0.75}, [0, 4, 0, 3]),
    ],
)
def test_sampling_has_the_right_distribution(options, weights, head, monkeypatch):
    monkeypatch.setattr(sampling, "_HEAD", head)
    logits = torch.tensor([0.1, 0.4, 0.2, 0.3]).log().expand(1000, 4)
    chosen = sampling.choose(logits, (torch.arange(1000) + 0.5) / 1000, **options)
    expected = [weight / sum(weights) for weight in weights]
    assert (chosen.bincount(minlength=4) / 1000).tolist() == pytest.approx(expected, abs=0.002)


def test_agreement_is_mean_f1_with_clipped_counts():
    # The first two share 5, 6 and (5, 6), of 3 and 6 n-grams.
    assert agreement([[5, 6], [5, 5, 6], [7]]) == pytest.approx([1 / 3, 1 / 3, 0])


def test_noise_is_standard_normal_and_follows_its_key():
    like = torch.empty(4000, 8)
    values = Noise(mix(7, np.arange(4000))).normal("z", like)
    assert torch.allclose(values.T.cov(), torch.eye(8), atol=0.07)
    assert values.mean().abs() < 0.02
    assert torch.equal(Noise(mix(7, [31, 2])).normal("z", like), values[[31, 2]])
    assert not torch.equal(Noise(mix(7, [31, 2])).normal("other", like), values[[31, 2]])


def test_a_first_state_that_alone_carries_the_context_cannot_saturate():
    backbone = untrained_model(resolve({"preset": "tiny", "model": "pcvae-literal"}), 9).backbone
    e_c = 1000 * torch.randn(6, 32, generator=torch.Generator().manual_seed(0))
    e_c.requires_grad_()
    hidden = backbone.start(e_c, torch.zeros(6, 4)).hidden
    (gradient,) = torch.autograd.grad(hidden.sum(), e_c)
    assert gradient.norm(dim=1).min() > 0.1
