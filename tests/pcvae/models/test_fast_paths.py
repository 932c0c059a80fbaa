"""Each tuned path against stock torch."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_sequence
from torch.testing import assert_close

from data_prep.context import Context
from data_prep.vocabulary import BOS, EOS
from pcvae.bench.plain import PlainSeq2Seq, padded
from pcvae.inputs.examples import Batch
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.packing import pack
from pcvae.layers import products, words
from pcvae.layers.gru import PackedGRU
from pcvae.models.build import store_by_columns
from pcvae.models.latent import Step
from pcvae.models.prior_context import quantiser
from pcvae.recipes.resolve import resolve
from pcvae.replies.propose import generate
from tests.toy import untrained_model

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
LENGTHS = st.lists(st.integers(1, 7), min_size=1, max_size=6)


def sequences(lengths, vocabulary=9, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(5, vocabulary, length) for length in lengths]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(LENGTHS)
def test_packing_loses_nothing(lengths):
    originals = sequences(lengths, 1000)
    packed = pack(originals)
    for row, original in enumerate(originals):
        assert packed.tokens[packed.rows == row].tolist() == original.tolist()
        assert packed.shifted().tokens[packed.rows == row].tolist() == [BOS, *original[:-1]]
        assert packed.last[row] == (packed.rows == row).nonzero().max()
    assert packed.sum_rows(torch.ones(sum(lengths))).tolist() == lengths


@pytest.mark.parametrize("device", DEVICES)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(lengths=LENGTHS, layers=st.integers(1, 3), conditioned=st.booleans(), lookup=st.booleans())
def test_the_gru_equals_stock_in_outputs_and_gradients(
    device, lengths, layers, conditioned, lookup
):
    torch.manual_seed(0)
    tokens, extra = sequences(lengths), 2 * conditioned
    stock = nn.GRU(3 + extra, 5, layers).double()
    tuned = PackedGRU(3 + extra, 5, layers).double().to(device)
    tuned.load_state_dict(stock.state_dict())
    shapes = [(9, 3), (layers, len(lengths), 5), (len(lengths), 2)]
    table, initial, condition = leaves = [torch.randn(s).double().requires_grad_() for s in shapes]

    inputs = [
        torch.cat([table[ids], condition[row, :extra].expand(len(ids), -1)], 1)
        for row, ids in enumerate(tokens)
    ]
    outputs, final = stock(pack_sequence(inputs, enforce_sorted=False), initial)
    by_row = nn.utils.rnn.unpack_sequence(outputs)
    expected = torch.cat([*by_row, *final])

    packed, vectors = pack(tokens).to(torch.device(device)), table.to(device)
    states = tuned(
        *((vectors, packed.tokens) if lookup else (vectors[packed.tokens], None)),
        packed,
        initial.to(device),
        condition.to(device) if conditioned else None,
    )
    by_row = [states.outputs[packed.rows == row] for row in range(len(lengths))]
    actual = torch.cat([*by_row, *states.final]).cpu()
    assert_close(actual, expected)

    weights = torch.randn_like(expected)
    gradients = [
        torch.autograd.grad(result, [*leaves, *gru.parameters()], weights, materialize_grads=True)
        for result, gru in ((actual, tuned), (expected, stock))
    ]
    assert_close(*gradients, check_device=False)


def test_the_fused_output_equals_cross_entropy(monkeypatch):
    monkeypatch.setattr(words, "_CHUNK_ROWS", 3)
    torch.manual_seed(0)
    output = words.WordOutput(4, 11).double()
    states = (5 * torch.randn(10, 4)).double().requires_grad_()
    targets, weights = torch.randint(11, (10,)), torch.randn(10).double()
    results = output(states, targets), F.cross_entropy(output(states), targets, reduction="none")
    assert_close(*results)
    assert_close(
        *(torch.autograd.grad(r, [states, *output.parameters()], weights) for r in results)
    )


@pytest.mark.parametrize("device", DEVICES)
def test_the_chunked_search_finds_the_nearest_codeword(device, monkeypatch):
    monkeypatch.setattr(quantiser, "_CHUNK_SCORES", 100)
    torch.manual_seed(0)
    points, codebook = torch.randn(13, 3, 4).double(), torch.randn(3, 20, 4).double()
    allowed = torch.rand(3, 20) < 0.5
    distances = (points[:, :, None] - codebook).square().sum(3)
    points, codebook = points.to(device), codebook.to(device)
    assert torch.equal(quantiser.nearest(points, codebook).cpu(), distances.argmin(2))
    restricted = quantiser.nearest(points, codebook, allowed.to(device)).cpu()
    assert torch.equal(restricted, distances.masked_fill(~allowed, torch.inf).argmin(2))


def seq2seq_case(device, **choices):
    model = untrained_model(resolve({"preset": "tiny", "model": "seq2seq", **choices}), 30)
    contexts = sequences([3, 9, 1, 9, 5], 30)
    replies = [np.append(ids, EOS) for ids in sequences([4, 1, 6, 2, 2], 30, seed=1)]
    batch = Batch(pack(contexts), pack(replies)).to(torch.device(device))
    return model, contexts, replies, (batch, Step(0, Noise(mix(np.arange(5))), 5))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("every_step", [True, False])
def test_seq2seq_equals_the_plain_path_on_padding(device, every_step):
    model, contexts, replies, inputs = seq2seq_case(device, condition_every_step=every_step)
    plain = PlainSeq2Seq(model.double().backbone)
    losses = model.to(device)(*inputs).total, plain(padded(contexts), padded(replies))
    assert_close(*losses, check_device=False)
    gradients = [
        torch.autograd.grad(loss, list(module.parameters()))
        for loss, module in zip(losses, (model, plain), strict=True)
    ]
    assert_close(*gradients, check_device=False)


def test_word_by_word_decoding_equals_teacher_forcing():
    model, _, replies, (batch, step) = seq2seq_case("cpu")
    backbone = model.double().backbone
    e_c = backbone.encode_context(batch.context)
    for row, expected in enumerate(model(batch, step).losses["reconstruction"]):
        state, total = backbone.start(e_c[row : row + 1], e_c[:1, :0]), 0
        for before, word in zip([BOS, *replies[row]], replies[row], strict=False):
            logits, state = backbone.step(state, torch.tensor([before]))
            total -= logits.log_softmax(1)[0, word]
        assert_close(total, expected)


@pytest.mark.parametrize("device", DEVICES)
def test_bf16_stays_close_to_fp32(device):
    results = []
    for precision in ("fp32", "bf16"):
        model, _, _, inputs = seq2seq_case(device, precision=precision)
        loss = model.to(device)(*inputs).total
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        results.append((loss, torch.cat([gradient.flatten() for gradient in gradients])))
    (loss, gradient), (rough_loss, rough_gradient) = results
    assert not torch.equal(gradient, rough_gradient)
    assert_close(rough_loss, loss, rtol=0.01, atol=0)
    assert F.cosine_similarity(gradient, rough_gradient, dim=0) > 0.999


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("rows", [1, 64, 70, 600])
def test_onednn_products_equal_torchs(monkeypatch, rows):
    monkeypatch.setattr(products, "USE_ONEDNN", True)
    monkeypatch.setattr(products, "_LEAST_WORK", 1)
    torch.manual_seed(0)
    # Slices and transposes, as the GRU passes them.
    left, right, out = torch.randn(rows, 9)[:, 2:], torch.randn(rows, 5), torch.randn(rows, 8)
    for weight in (torch.randn(7, 5), torch.randn(5, 7).T, torch.randn(7, 9)[:, 4:]):
        expected = out[:, 3:] + left @ weight
        assert_close(products.product(left, weight), left @ weight)
        assert_close(products.add_by_rows(out.clone()[:, 3:], left, weight), expected)
    assert_close(products.sum_over_rows(left, right), left.T @ right, rtol=1e-4, atol=1e-4)


def test_bf16_products_are_summed_in_fp32_on_any_processor(monkeypatch):
    monkeypatch.setattr(products, "USE_ONEDNN", False)
    rows, weight = torch.full((64, 2), 1.001), torch.ones(2, 3)  # 1.001 is 1 in bf16
    with torch.autocast("cpu", torch.bfloat16):
        out = products.add_by_rows(torch.full((64, 3), 0.001), rows, weight)
        gradient = products.sum_over_rows(rows, rows)
    assert_close(out, torch.full((64, 3), 2.001))
    assert_close(gradient, torch.full((2, 2), 64.0))


@pytest.mark.parametrize("onednn", sorted({False, torch.backends.mkldnn.is_available()}))
def test_weights_stored_by_columns_give_the_same_replies(monkeypatch, onednn):
    monkeypatch.setattr(products, "USE_ONEDNN", onednn)
    monkeypatch.setattr(products, "_LEAST_WORK", 1)
    model = untrained_model(resolve({"preset": "tiny"}), 9).eval().requires_grad_(False)
    texts = map(model.backbone.spec.vocabulary.text, sequences([3, 7, 1]))
    contexts = [Context((text,)) for text in texts]

    def replies():
        found = generate(model, contexts, model.settings.decoding(), seed=0)
        return [(candidate.text, candidate.codes) for each in found for candidate in each]

    by_rows = replies()
    store_by_columns(model)
    assert model.backbone.output.weight.T.is_contiguous()
    assert replies() == by_rows
