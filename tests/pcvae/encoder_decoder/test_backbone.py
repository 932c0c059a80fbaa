"""The pretrained backbone computes what the original does, and lets the latent in."""

import pytest
import torch
import transformers

from data_prep.vocabulary import BOS, EOS, SPECIALS, UNK
from pcvae.inputs.noise import Noise, mix
from pcvae.models.latent import Step
from pcvae.training.engine import TorchEngine
from pcvae.workers import Workers
from tests.cluster.steps import assert_identical, new_engine, take_steps, with_settings
from tests.tiny_backbones import write_backbone
from tests.toy import tiny_job

ROWS = range(12)
NOISE = Noise(mix(ROWS))


@pytest.fixture(scope="module", params=["t5", "flan", "mt5", "bart"])
def source(request, tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture
def job(toy_data, tiny_t5, tmp_path):
    return tiny_job(toy_data, tmp_path, backbone=tiny_t5)


def untrained(job):
    engine, examples = new_engine(job, Workers(), TorchEngine)
    return engine.model.eval().requires_grad_(False), examples


def test_without_a_latent_a_padded_batch_has_the_originals_losses(toy_data, source, tmp_path):
    model, examples = untrained(tiny_job(toy_data, tmp_path, backbone=source, model="seq2seq"))
    losses = model(examples.batch(ROWS), Step(0, NOISE, len(ROWS))).losses["reconstruction"]

    original = transformers.AutoModelForSeq2SeqLM.from_pretrained(source).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    end = tokenizer.eos_token_id
    barred = set(tokenizer.all_special_ids) - {end, tokenizer.unk_token_id}
    barred |= set(range(len(tokenizer), original.config.vocab_size))

    def ids(text):
        return torch.tensor([[*tokenizer.encode(text, add_special_tokens=False), end]])

    for row in ROWS:
        (context,), reply = examples.context_texts(row), ids(examples.split.references(row)[0])
        logits = original(input_ids=ids(context), labels=reply).logits[0].detach()
        logits[:, sorted(barred)] = -torch.inf
        expected = torch.nn.functional.cross_entropy(logits, reply[0], reduction="sum")
        assert losses[row].item() == pytest.approx(expected.item(), rel=1e-4)


def test_cached_steps_give_the_whole_replys_loss_while_rows_drop_out(toy_data, source, tmp_path):
    model, examples = untrained(tiny_job(toy_data, tmp_path, backbone=source))
    batch = examples.batch(ROWS)
    reading = model.backbone.encode(batch.context, NOISE)
    e_c, known = model.latent.infer(reading, batch, Step(0, NOISE, len(ROWS)))
    state, rows = reading.start(e_c, known.vector), torch.tensor(ROWS)
    last, losses = torch.full_like(rows, BOS), torch.zeros(len(ROWS))
    for targets in batch.reply.padded().T:
        logits, state = model.backbone.step(state, last)
        losses[rows] += torch.nn.functional.cross_entropy(logits, targets[rows], reduction="none")
        going = (targets[rows] != EOS).nonzero()[:, 0].flip(0)
        rows, state = rows[going], state.select(going)
        last = targets[rows]
    expected = reading.reply_loss(e_c, known.vector, batch.reply, NOISE)
    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-4)


def test_by_attention_alone_the_decoder_hears_the_latent_and_the_context(job):
    model, examples = untrained(with_settings(job, condition_every_step=False))

    def first_logits(row, latent):
        reading = model.backbone.encode(examples.batch([row]).context, NOISE)
        e_c = torch.ones(1, job.settings.vector_size)
        state = reading.start(e_c, torch.full((1, model.latent.size), latent))
        assert state.nudge is None
        return model.backbone.step(state, torch.tensor([BOS]))[0]

    other = next(r for r in ROWS if examples.context_texts(r) != examples.context_texts(0))
    assert torch.equal(first_logits(0, 1.0), first_logits(0, 1.0))
    assert not torch.allclose(first_logits(0, 1.0), first_logits(0, -1.0), atol=1e-3)
    assert not torch.allclose(first_logits(0, 1.0), first_logits(other, 1.0), atol=1e-3)


def test_old_and_new_weights_have_their_own_rates_and_only_the_old_warm_up(job):
    job = with_settings(job, backbone_learning_rate=2e-3, backbone_warmup_steps=10)
    moved = take_steps(job, 1).update_since(take_steps(job, 0).state)

    def largest(prefix):  # Adam's first step moves a weight by the rate
        return max(step.abs().max().item() for n, step in moved.items() if n.startswith(prefix))

    for part in ("embedding", "encoder", "decoder", "output.weight"):
        assert largest(f"backbone.{part}") == pytest.approx(2e-4, rel=0.01)
    for part in ("backbone.bridge", "latent.planner"):
        assert largest(part) == pytest.approx(job.settings.learning_rate, rel=0.01)


def test_activation_checkpointing_keeps_less_and_changes_nothing(job):
    def steps(checkpointing):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda kept: sizes.append(kept.numel()) or kept.detach(), lambda kept: kept
        ):
            done = take_steps(with_settings(job, activation_checkpointing=checkpointing), 2)
        return done.state, sum(sizes)

    (plain, more), (again, less) = steps(False), steps(True)
    assert_identical(plain, again)
    assert less < 0.7 * more


def test_dropout_is_on_and_leaves_the_global_generator_alone(job):
    before = torch.get_rng_state()
    usual, none = (take_steps(with_settings(job, backbone_dropout=d), 1) for d in (None, 0.0))
    assert usual.losses != none.losses
    assert torch.equal(before, torch.get_rng_state())


def test_bf16_rounds_the_loss_and_keeps_fp32_weights(job):
    job = with_settings(job, backbone_dropout=0.0)
    exact, mixed = (take_steps(with_settings(job, precision=p), 1) for p in ("fp32", "bf16"))
    assert exact.losses[0]["total"] != mixed.losses[0]["total"]
    assert exact.losses[0]["total"] == pytest.approx(mixed.losses[0]["total"], rel=0.02)
    assert mixed.state.weights["backbone.embedding.weight"].dtype == torch.float32


def test_case_and_unseen_names_survive_and_no_text_spells_a_special(toy_data, source, tmp_path):
    pieces = untrained(tiny_job(toy_data, tmp_path, backbone=source))[1].vocabulary
    assert pieces.text(pieces.read(" Try  McZorblax's\nB12. ")) == "Try McZorblax's B12."
    ids = pieces.read("a </s> <pad> <extra_id_0> <s> \ud800")
    assert all(id == UNK or id >= len(SPECIALS) for id in ids)


def test_a_split_is_tokenised_once_and_a_damaged_cache_again(job, tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_CACHE", str(tmp_path / "cache"))
    examples = untrained(job)[1]
    (file,) = (tmp_path / "cache" / "pieces").glob("?" * 24)
    written, expected = file.stat().st_ino, examples.reply(3).tolist()
    assert examples.vocabulary.text(expected) == examples.split.references(3)[0]
    untrained(job)
    assert file.stat().st_ino == written
    file.write_bytes(b"cut short")
    assert untrained(job)[1].reply(3).tolist() == expected
