"""What makes each baseline and ablation the model that it is named for."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F
from torch.testing import assert_close

from pcvae.errors import SettingsError, TrainingError
from pcvae.inputs.examples import NO_ACT
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.packing import pack
from pcvae.models.baselines.sepacvae import copies
from pcvae.models.latent import Step
from pcvae.models.prior_context.quantiser import restart_unused
from pcvae.recipes.resolve import changed, resolve
from pcvae.training import loop
from pcvae.training.engine import TorchEngine
from pcvae.workers import Workers
from tests.cluster.steps import new_engine, take_steps
from tests.toy import tiny_job
from tests.toy_dialogues import quick_job, write_dialogues

ROWS = 6  # the first question's three replies, each followed by its answer


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_dialogues(tmp_path_factory.mktemp("dialogues"))


@pytest.fixture
def build(data, tmp_path):
    def build(name, **choices):
        """A new model in float64, its examples, and a batch of the first."""
        job = quick_job(name, data, tmp_path, **choices)
        engine, examples = new_engine(job, Workers(), TorchEngine, torch.float64)
        return engine.model, examples, examples.batch(range(ROWS))

    return build


def noise(rows=ROWS, seed=0):
    return Noise(mix(seed, np.arange(rows)))


def step(number=0, seed=0):
    return Step(number, noise(seed=seed), ROWS)


def propose(model, contexts, seed=0, **decoding):
    decoding = changed(model.settings.decoding(), decoding)
    drawn = noise(len(contexts) * decoding.candidates, seed)
    return model.latent.propose(model.backbone, contexts, drawn, decoding, None)


def reached(model, loss):
    """The parts that a loss trains."""
    names, parameters = zip(*model.named_parameters(), strict=True)
    slopes = torch.autograd.grad(loss.sum(), parameters, retain_graph=True, materialize_grads=True)
    return {name.split(".")[1] for name, slope in zip(names, slopes, strict=True) if slope.any()}


def assert_total(outcome, **weights):
    terms = [weight * outcome.losses[name].mean() for name, weight in weights.items()]
    assert_close(outcome.total, outcome.losses["reconstruction"].mean() + sum(terms))


def test_seq2seq_has_no_latent(build):
    model, _, batch = build("seq2seq")
    assert not list(model.latent.parameters()) and not hasattr(model.backbone, "reply_encoder")
    one, other = (model(batch, step(seed=seed)) for seed in (0, 1))
    assert list(one.losses) == ["reconstruction"] and one.total == other.total
    assert propose(model, batch.context)[1].vector.shape == (ROWS, 0)


def test_cvae_anneals_its_kl_and_keeps_z_in_use_with_a_bag_of_words(build):
    model, _, batch = build("cvae")
    for number, annealed in [(0, 0.25), (3, 1), (99, 1)]:
        assert_total(outcome := model(batch, step(number)), kl=annealed, bag_of_words=1)
    e_c, e_x = (
        model.backbone.encode_context(batch.context),
        model.backbone.encode_reply(batch.reply),
    )
    pair = model.latent.recognition(e_x, e_c), model.latent.prior(e_c)
    normals = [Normal(mean, (log_variance / 2).exp()) for mean, log_variance in pair]
    assert_close(outcome.losses["kl"], kl_divergence(*normals).sum(1))
    parts = reached(model, outcome.losses["bag_of_words"])
    assert "recognition" in parts and not parts & {"decoder", "prior"}


def test_cvae_draws_from_the_prior_of_its_context(build):
    model, examples, _ = build("cvae")
    e_c, draw = propose(model, pack([examples.context(0)]), candidates=256)
    mean, log_variance = model.latent.prior(e_c)
    deviates = (draw.vector - mean) / (log_variance / 2).exp()
    assert (deviates.mean().item(), deviates.std().item()) == pytest.approx((0, 1), abs=0.1)


def test_kgcvae_says_that_it_needs_acts(toy_data, tmp_path):
    with pytest.raises(TrainingError, match=r"kgcvae needs dialogue acts.*dailydialog"):
        tiny_job(toy_data, tmp_path, model="kgcvae")


def test_kgcvae_trains_on_the_true_act_and_generates_from_the_predicted_mix(build):
    model, examples, batch = build("kgcvae")
    latent, size = model.latent, model.settings.latent_size
    table = latent.act_embedding.weight.T
    classes = torch.tensor([latent.acts.tolist().index(examples.act(n)) for n in range(ROWS)])
    assert len(set(classes[::2].tolist()) - {0}) == 3

    e_c, inference = latent.infer(model.backbone, batch, step())
    assert_close(inference.vector[:, size:], table[classes])
    chances = latent.act_predictor(torch.cat([e_c, inference.vector[:, :size]], 1)).softmax(1)
    assert_close(inference.losses["code_cost"].values, -chances[range(ROWS), classes].log())
    assert "act_evidence" in reached(model, inference.losses["kl"].values)
    assert_total(model(batch, step(9)), kl=1, bag_of_words=1, code_cost=1)

    e_c, draw = propose(model, batch.context)
    chances = latent.act_predictor(torch.cat([e_c, draw.vector[:, :size]], 1)).softmax(1)
    assert_close(draw.vector[:, size:], chances @ table)


def test_kgcvae_gives_rare_unknown_and_missing_acts_one_class(build):
    model, examples, batch = build("kgcvae", act_classes=2)
    inform, question = examples.act(0), examples.act(2)
    batch = replace(batch, acts=torch.tensor([inform, question, 7, NO_ACT, inform, 0]))
    e_a = model.latent.infer(model.backbone, batch, step())[1].vector[:, -30:]
    assert_close(e_a, model.latent.act_embedding.weight.T[[1, 0, 0, 0, 1, 0]])


def test_sepacvaes_group_vectors_are_disjoint_blocks_of_ones(build):
    latent = build("sepacvae", embedding_size=7)[0].latent
    expected = [[1, 1, 0, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0, 0], [0, 0, 0, 0, 1, 1, 0]]
    assert latent.group_vectors(torch.arange(3)).int().tolist() == expected
    with pytest.raises(SettingsError, match="Use fewer groups"):
        build("sepacvae", embedding_size=2)


def test_copies_are_what_packing_them_would_give():
    sequences = [np.arange(start, start + size) for start, size in [(1, 2), (5, 4), (3, 2), (9, 1)]]
    expected = pack([sequence for sequence in sequences for _ in range(3)])
    assert_close(vars(copies(pack(sequences), 3)), vars(expected))


@pytest.mark.parametrize("at_once", [1, 3], ids=["as on a CPU", "as on a GPU"])
def test_sepacvae_trains_only_the_copy_that_explains_its_reply_best(build, at_once):
    model, _, batch = build("sepacvae", dropout=0.2)
    latent, backbone = model.latent, model.backbone
    latent.copies_at_once = lambda like: at_once
    e_x = backbone.encode_reply(batch.reply)
    deviates = noise().normal("groups", e_x[:, : 3 * latent.size]).chunk(3, 1)
    costs = []
    for group in range(3):
        marker = latent.group_vectors(torch.tensor([group]))
        marked = backbone.embedding(batch.context.tokens) + marker
        e_c = backbone.context_encoder(marked, None, batch.context)
        posterior = latent.recognition(e_x, e_c)
        loss = backbone.reply_loss(e_c, posterior.at(deviates[group]), batch.reply, noise())
        costs.append(loss + posterior.kl(latent.prior(e_c)))
    least, winners = torch.stack(costs, 1).min(1)

    outcome = model(batch, step())
    assert outcome.codes[:, 0].tolist() == winners.tolist() and len(winners.unique()) > 1
    trained, weights = (
        outcome.losses["reconstruction"] + outcome.losses["kl"],
        backbone.embedding.weight,
    )
    assert_close(*(torch.autograd.grad(loss.sum(), weights) for loss in (trained, least)))
    assert_total(outcome, kl=0.25, relationship=0.25, group=1)
    assert outcome.losses["code_cost"].tolist() == [math.log(3)] * ROWS


def test_sepacvaes_relationship_loss_equals_the_one_over_all_copies(build):
    model, _, batch = build("sepacvae")
    r = torch.randn(ROWS, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    groups = torch.tensor([0, 2, 2, 1, 0, 2])
    rows = (F.one_hot(groups)[..., None] * r[:, None]).flatten(0, 1)  # losing copies are zeros
    products = rows @ rows.T
    scaled = 5 * (products - products.min()) / (products.max() - products.min())
    totals = scaled.view(ROWS, 3, ROWS, 3).sum(2)[range(ROWS), groups] / 3
    positive = totals[range(ROWS), groups]
    negative = (totals.sum(1) - positive) / 2
    assert_close(model.latent.relationship(r, groups, step()), (negative - positive).exp().log1p())
    assert model.latent.relationship(0 * r, groups, step()).isfinite().all()

    losses = model(batch, step()).losses
    assert reached(model, losses["relationship"]) == {"embedding", "context_encoder"}
    assert reached(model, losses["group"]) == {"embedding", "context_encoder", "classifier"}


def test_sepacvae_tries_every_group_for_each_context(build):
    model, _, batch = build("sepacvae")
    e_c, draw = propose(model, batch.context, candidates=3)
    groups = draw.codes.view(ROWS, 3)
    assert groups.sort(1).values.tolist() == [[0, 1, 2]] * ROWS
    assert_close(
        e_c[1::3], model.latent.encode_in_groups(model.backbone, batch.context, groups[:, 1])
    )


def test_dcvae_starts_from_each_replys_keyword(build):
    model, examples, _ = build("dcvae")
    latent, vocabulary = model.latent, examples.vocabulary
    texts = ["the noon noon train", "the , the umbrella .", "well well pity", "it is the ."]
    replies = pack([np.array(vocabulary.encode(text.split())) for text in texts])
    keywords, found = latent.words.keywords(replies)
    assert [vocabulary.words[word] for word in keywords[:3]] == ["noon", "umbrella", "pity"]
    assert found.tolist() == [True, True, True, False]

    batch = examples.batch(range(ROWS))
    first = model(batch, step(2))
    assert first.codes[:, 1].tolist() == latent.words.keywords(batch.reply)[0].tolist()
    assert_total(first, keyword=1, bag_of_words=1)
    assert reached(model, first.losses["keyword"]) >= {"prior", "recognition"}
    assert "recognition" not in reached(model, first.losses["reconstruction"])

    later = model(batch, step(3))
    assert_total(later, kl=0.25, bag_of_words=1)
    assert "recognition" in reached(model, later.losses["reconstruction"])


def test_dcvaes_latent_is_one_word_and_its_kl_has_two_stages(build):
    model, _, batch = build("dcvae")
    latent, clusters = model.latent, model.latent.words.clusters
    e_c, inference = latent.infer(model.backbone, batch, step(9))
    cluster, word = inference.codes.T
    assert cluster.tolist() == clusters[word].tolist() and len(clusters.unique()) == 3
    assert_close(inference.vector, latent.words(word) + latent.cluster_embedding(cluster))

    q = latent.recognition(torch.cat([model.backbone.encode_reply(batch.reply), e_c], 1), clusters)
    p = latent.prior(e_c, clusters)
    kl = (q.cluster.exp() * (q.cluster - p.cluster)).sum(1)
    for k in range(3):
        log_q, log_p = q.word[:, clusters == k], p.word[:, clusters == k]
        assert_close(log_q.exp().sum(1), torch.ones_like(kl))
        kl = kl + q.cluster[:, k].exp() * (log_q.exp() * (log_q - log_p)).sum(1)
    assert_close(inference.losses["kl"].values, kl)


def test_dcvae_draws_words_as_often_as_its_prior_says_and_none_of_an_empty_cluster(build):
    latent = build("dcvae")[0].latent
    clusters = latent.words.clusters.copy_(torch.arange(len(latent.words.clusters)) % 2)
    e_c = torch.linspace(-9, 9, 32, dtype=torch.float64).expand(4000, -1)
    codes = latent.draw(e_c, noise(4000), latent.settings.decoding(), None).codes
    shares = codes[:, 1].bincount(minlength=len(clusters)).double() / 4000
    expected = latent.prior(e_c[:1], clusters).joint(clusters)[0].exp()
    assert expected.sum().item() == pytest.approx(1)
    assert ((shares - expected).abs() < 4 * (expected / 4000).sqrt()).all()


def test_nexus_weighs_history_and_future_and_spares_their_encoders(build):
    model, _, batch = build("nexus", history_weight=0.3, future_weight=0.7)
    assert_total(outcome := model(batch, step()), kl=1, history=0.3, future=0.7)
    parts = {name: reached(model, values) for name, values in outcome.losses.items()}
    posterior = {"embedding", "reply_encoder", "recognition"}
    assert parts["history"] == posterior | {"history"}
    assert parts["future"] == posterior | {"future"}
    assert parts["kl"] == posterior | {"prior"}
    assert parts["reconstruction"] >= {"context_encoder", "future_encoder", "recognition"}


def test_nexuss_posterior_reads_the_future_where_there_is_one(build):
    model, examples, batch = build("nexus")
    swapped = replace(batch, future=pack([examples.future(n) for n in (2, 1, 4, 3, 0, 5)]))
    one, other = (model(each, step()).losses for each in (batch, swapped))
    assert (one["kl"] != other["kl"]).tolist() == [True, False] * 3
    assert (one["future"] != 0).tolist() == [True, False] * 3


def test_nexuss_recovery_is_a_gaussian_with_a_floor_under_its_variance(build):
    head = build("nexus")[0].latent.history
    c, target = torch.ones(1, 4).double(), torch.linspace(-1, 1, 32).double()[None]
    head.moments.weight.data.zero_()
    head.moments.bias.data = torch.tensor([0.5, -1000.0]).double().repeat_interleave(32)
    assert_close(
        head(c, target), -Normal(0.5, math.exp(-2)).log_prob(target).sum(1), rtol=1e-5, atol=0
    )


QUANTISED = {"vq", "code_cost", "quantisation_error"}


@pytest.mark.parametrize(
    ("name", "losses", "changes"),
    [
        ("pcvae-none", set(), set()),
        ("pcvae-vq", QUANTISED, {"aca_weight", "lambda2"}),
        ("pcvae-act", QUANTISED | {"act"}, {"aca_weight"}),
        ("pcvae-aca", QUANTISED | {"aca"}, {"lambda2"}),
        ("pcvae-restart", QUANTISED | {"aca"}, {"lambda2", "restart_every"}),
    ],
)
def test_an_ablation_removes_its_part_and_changes_nothing_else(build, name, losses, changes):
    model, _, batch = build(name, bow_weight=0)
    assert set(model(batch, step()).losses) == losses | {"reconstruction", "kl"}
    assert hasattr(model.latent, "quantiser") == bool(losses)
    whole, ablated = (
        resolve({"model": each, "preset": "paper"}).model_dump() for each in ("pcvae", name)
    )
    assert {key for key in whole if whole[key] != ablated[key]} == changes | {"model"}


def test_a_random_restart_moves_unused_codewords_onto_recent_outputs(data, tmp_path):
    job = quick_job("pcvae-restart", data, tmp_path, codebook_size=64)
    before, after = (take_steps(job, 3).state for _ in range(2))
    restart_unused(after.weights, after.moments, window=2, seed=0, step=3)
    codebook, idle = "latent.quantiser.codebook", before.weights["latent.quantiser.idle"]
    unused = idle >= 2
    assert {1, 2} <= set(idle.flatten().tolist())  # both sides of the window's edge
    assert torch.equal((before.weights[codebook] != after.weights[codebook]).any(2), unused)

    outputs = before.weights["latent.quantiser.recent"][: 3 * job.settings.batch_size]
    for book, words in enumerate(after.weights[codebook]):
        moved = words[unused[book]]
        assert torch.cdist(moved, outputs[:, book]).min(1).values.max() < 0.3
        assert len(moved.unique(dim=0)) == len(moved)
    for name, values in before.moments.items():
        assert_close(
            after.moments[name], values * ~unused[..., None] if codebook in name else values
        )


def test_restarts_come_between_steps_and_never_after_the_last(data, tmp_path, monkeypatch):
    steps, name = [], "pcvae.models.prior_context.latent.restart_unused"
    monkeypatch.setattr(name, lambda *a: steps.append(a[-1]) or restart_unused(*a))
    loop.Trainer(quick_job("pcvae-restart", data, tmp_path, max_steps=6, candidates=1)).train()
    assert steps == [2, 4]
