"""Each loss against a small case worked out another way, and where its gradient may go."""

import itertools
import math

import numpy as np
import pytest
import torch
from geomloss import SamplesLoss
from torch.distributions import Categorical, Normal, kl_divergence
from torch.testing import assert_close

from data_prep.vocabulary import EOS
from pcvae.inputs.examples import Batch
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.packing import pack
from pcvae.models.gaussian import BagOfWords, Gaussian, kl_weight
from pcvae.models.latent import Step
from pcvae.models.prior_context.planner import code_losses
from pcvae.models.prior_context.quantiser import GlobalBatchNorm, Quantiser
from pcvae.models.prior_context.transport import Transport, transport_cost
from pcvae.recipes.resolve import resolve
from tests.toy import untrained_model

WORDS = 20


def tiny(**choices):
    return resolve({"preset": "tiny", **choices})


def step(size, number=0):
    return Step(number, Noise(mix(np.arange(size))), size)


def forward(**choices):
    model = untrained_model(tiny(**choices), WORDS).double()
    random = np.random.default_rng(0)
    contexts = [random.integers(5, WORDS, n) for n in (3, 6, 2, 4, 5, 1)]
    replies = [np.append(random.integers(5, WORDS, n), EOS) for n in (2, 1, 4, 3, 3, 5)]
    return model, model(Batch(pack(contexts), pack(replies)), step(6))


def test_reconstruction_sums_over_a_replys_words_and_its_end():
    model = untrained_model(tiny(model="seq2seq"), 8)
    chances = torch.tensor([0.05, 0.05, 0.05, 0.25, 0.05, 0.3, 0.2, 0.05])
    model.backbone.output.weight.data.zero_()
    model.backbone.output.bias.data = chances.log()
    batch = Batch(pack([np.array([5])] * 2), pack([np.array([6, EOS]), np.array([5, 5, 6, EOS])]))
    expected = [-math.log(0.2 * 0.25), -math.log(0.3 * 0.3 * 0.2 * 0.25)]
    outcome = model(batch, step(2))
    assert outcome.losses["reconstruction"].tolist() == pytest.approx(expected)
    assert outcome.total.item() == pytest.approx(sum(expected) / 2)


def test_kl_equals_torchs():
    torch.manual_seed(0)
    q, p = (Gaussian(*torch.randn(2, 5, 3)) for _ in range(2))
    normals = [Normal(g.mean, g.log_variance.exp().sqrt()) for g in (q, p)]
    assert_close(q.kl(p), kl_divergence(*normals).sum(1))


def test_the_kl_warm_up_rises_to_lambda1():
    settings = tiny(lambda1=0.5, kl_warmup_steps=4)
    assert [kl_weight(settings, step(1, n)) for n in (0, 1, 3, 9)] == [0.125, 0.25, 0.5, 0.5]


def test_bag_of_words_counts_every_token_once():
    bag = BagOfWords(2, 2, 4)
    bag.output.weight.data.zero_()
    bag.output.bias.data = torch.tensor([0.1, 0.2, 0.3, 0.4]).log()
    losses = bag(torch.ones(2, 2), pack([np.array([3]), np.array([1, 1, 2])]))
    assert losses.tolist() == pytest.approx([-math.log(0.4), -math.log(0.2 * 0.2 * 0.3)])


@pytest.mark.parametrize(
    ("placement", "reduction", "loss", "to_e_y", "to_codeword"),
    [
        # e_y - v is (1, -2): a squared distance of 5, and a gradient of (2, -4).
        ("commitment", "sum", 6.25, [0.5, -1.0], [-2.0, 4.0]),
        ("codebook", "sum", 6.25, [2.0, -4.0], [-0.5, 1.0]),
        ("commitment", "mean", 3.125, [0.25, -0.5], [-1.0, 2.0]),
    ],
)
def test_eq_1_and_2(placement, reduction, loss, to_e_y, to_codeword):
    sizes = {"codebooks": 1, "codebook_size": 3, "codeword_size": 2}
    quantiser = Quantiser(tiny(**sizes, beta=0.25, beta_weights=placement, vq_reduction=reduction))
    quantiser.codebook.data = torch.tensor([[[9.0, 9.0], [0.0, 1.0], [-5.0, 0.0]]])
    e_y = torch.tensor([[[1.0, -1.0]]], requires_grad=True)
    result = quantiser(e_y, step(1))
    assert (result.codes.tolist(), result.y.tolist()) == ([[1]], [[[0.0, 1.0]]])
    assert (result.loss.item(), result.error.item()) == (loss, 2.5)
    assert torch.autograd.grad(result.y.sum(), e_y)[0].tolist() == [[[1.0, 1.0]]]
    result.loss.backward()
    assert e_y.grad.tolist() == [[to_e_y]]
    assert quantiser.codebook.grad.tolist() == [[[0, 0], to_codeword, [0, 0]]]
    assert quantiser.idle.tolist() == [[101, 0, 101]]


def test_eq_4_and_6_and_their_gradients():
    torch.manual_seed(0)
    planned, psi = logits = [torch.randn(2, 3, 5).double().requires_grad_() for _ in range(2)]
    codes = torch.randint(5, (3, 2))
    planner, mimic = Categorical(logits=planned), Categorical(logits=psi)
    planning = -planner.log_prob(codes.T).sum(0)
    aca = (kl_divergence(planner, mimic) - mimic.log_prob(codes.T)).sum(0)
    actual = code_losses(planned, psi, codes)
    assert_close(actual, (planning, aca))
    weights = torch.randn(2, 3).double().unbind()
    assert_close(
        *(torch.autograd.grad(pair, logits, weights) for pair in (actual, (planning, aca)))
    )


def line_transport(**choices):
    """One codebook whose codewords are 0, 1, ... 9 on a line."""
    transport = Transport(tiny(codebooks=1, codebook_size=10, codeword_size=1, **choices))
    return transport, torch.arange(10.0).view(1, 10, 1)


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"act_targets": "any"}, [[2, 1], [4, 5]]),  # 2.1 - 0.9 and 4.2 + 1.2
        ({"act_targets": "any", "act_probes": "scaled"}, [[2, 4], [4, 8]]),
        ({"act_targets": "unused"}, [[2, 0], [4, 7]]),
    ],
)
def test_eq_8_finds_its_targets(choices, expected):
    transport, codebook = line_transport(**choices)
    transport.centre.fill_(3)
    idle = torch.tensor([[100, 0, 0, 0, 0, 0, 99, 100, 100, 100]])
    e_y, codes = torch.tensor([2.1, 4.2]).view(2, 1, 1), torch.tensor([[2], [4]])
    assert transport.targets(e_y, codes, codebook, idle)[..., 0].tolist() == expected


def test_eq_7_and_the_whole_of_act():
    transport, codebook = line_transport(act_targets="any", act_blur=0.01, centre_momentum=0.75)
    transport.centre.fill_(3)
    e_y, codes = torch.tensor([2.0, 4.4]).view(2, 1, 1), torch.tensor([[2], [4]])
    loss = transport(e_y, codes, codebook, torch.zeros(1, 10), step(2))
    assert transport.centre.item() == pytest.approx(0.75 * 3 + 0.25 * 3.2)
    # 2.0 goes to 2 and 1, and 4.4 to 4 and 6.
    assert loss.item() == pytest.approx((0 + 1 + 0.4**2 + 1.6**2) / 4, rel=0.05)


def test_eq_9_is_close_to_the_best_assignment():
    torch.manual_seed(0)
    sources, targets = torch.randn(1, 3, 4), torch.randn(1, 6, 4)
    costs = torch.cdist(sources[0].repeat(2, 1), targets[0]).square()
    exact = min(costs[range(6), order].mean() for order in itertools.permutations(range(6)))
    assert transport_cost(sources, targets, 0.05).item() == pytest.approx(exact, 0.05)


def test_the_transport_equals_geomlosss_samples_loss():
    torch.manual_seed(0)
    sources, targets = (
        torch.randn(2, 8, 16).double().requires_grad_(),
        torch.randn(2, 32, 16).double(),
    )
    stock = SamplesLoss("sinkhorn", blur=0.3, diameter=8, debias=False, backend="tensorized")
    costs = transport_cost(sources, targets, 0.3), 2 * stock(sources, targets)
    assert_close(*costs)
    assert_close(*(torch.autograd.grad(cost.sum(), sources) for cost in costs))


def test_a_worker_with_no_codebook_still_joins_the_backward_pass():
    sources = torch.randn(2, 8, 4, requires_grad=True)
    transport_cost(sources[:0], torch.randn(0, 16, 4), 0.3).sum().backward()
    assert not sources.grad.any()


def test_transport_survives_coinciding_points_and_leaves_autograd_off():
    with torch.no_grad():
        cost = transport_cost(torch.ones(1, 3, 4), torch.ones(1, 6, 4), 0.3)
        assert not torch.is_grad_enabled()
    assert cost.item() == pytest.approx(0, abs=1e-5)


def test_a_non_finite_batch_leaves_the_statistics_alone():
    norm = GlobalBatchNorm(1)
    assert norm(torch.tensor([[1.0], [5.0]]), step(2))[:, 0].tolist() == pytest.approx(
        [-1, 1], 1e-4
    )
    norm(torch.tensor([[1.0], [math.nan]]), step(2))
    assert (norm.mean.item(), norm.variance.item()) == pytest.approx((0.3, 1.3))


def test_eq_10_weights_the_terms():
    _, outcome = forward(lambda1=0.3, lambda2=0.07, aca_weight=0.6, bow_weight=0.2)
    mean = {name: values.mean() for name, values in outcome.losses.items()}
    printed = mean["reconstruction"] + 0.3 * mean["kl"] + mean["vq"] + mean["code_cost"]
    added = 0.6 * mean["aca"] + 0.07 * mean["act"] + 0.2 * mean["bag_of_words"]
    assert_close(outcome.total, printed + added)


E_C = {"embedding", "context_encoder"}
E_X = {"embedding", "reply_encoder"}
E_Y = E_C | E_X | {"to_e_y"}
DECODER = {"reconstruct", "first_state", "decoder", "output"}


@pytest.mark.parametrize(
    ("model", "loss", "reached"),
    [
        ("pcvae", "reconstruction", E_Y | DECODER | {"recognition"}),
        ("pcvae-literal", "reconstruction", E_C | E_X | DECODER | {"recognition"}),
        ("pcvae", "kl", E_Y | {"recognition", "prior"}),
        ("pcvae", "vq", E_Y | {"quantiser"}),
        ("pcvae", "code_cost", E_C | {"planner"}),
        ("pcvae", "aca", E_Y | {"planner", "psi"}),
        ("pcvae", "act", E_Y),
    ],
)
def test_each_gradient_reaches_its_parameters_and_no_others(model, loss, reached):
    model, outcome = forward(model=model)
    outcome.losses[loss].sum().backward()
    for name, parameter in model.named_parameters():
        part = "psi" if ".psi." in name else name.split(".")[1]
        moved = parameter.grad is not None and bool(parameter.grad.any())
        assert moved == (part in reached), name
