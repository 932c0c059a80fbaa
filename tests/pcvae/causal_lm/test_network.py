"""Prefix trees, accumulation and checkpointing, each against the plain way."""

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional as F

from data_prep.context import Context
from pcvae.backbones.causal_lm import network, tree
from pcvae.backbones.causal_lm.memory import ActivationBudget
from pcvae.backbones.pieces import OFFSET
from pcvae.errors import SettingsError, TrainingError
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.order import BatchOrder
from pcvae.models.build import first_model, ready_to_reply, restored_model
from pcvae.models.latent import Step
from pcvae.models.likelihood import likelihood
from pcvae.recipes.resolve import changed
from pcvae.replies import decode
from pcvae.replies.propose import batch_size, generate
from pcvae.training.loop import Trainer
from tests.cluster.steps import assert_identical, relative_error, take_steps, with_settings
from tests.tiny_backbones import write_decoder
from tests.toy import tiny_job

EXAMPLES = range(7)  # tickets of one reply and of two
WINDOW = {"sliding_window": 9, "use_sliding_window": True, "max_window_layers": 1}
SMALL = {"turn_tokens": 30, "max_reply_tokens": 6, "fact_tokens": 20, "precision": "fp32"}
OTHERS = {"bloom": {}, "gemma2": WINDOW, "lfm2": {"layer_types": ["conv", "full_attention"]}}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(tree, "_CPU_BLOCK", 24)  # these short prompts then fill several


def job_on(source, data, tmp_path, **choices):
    choices = {"preset": "auto", "named_plans": False, **SMALL, **choices}
    plain = {"codebooks": 1, "codebook_size": 4, "normalise_codes": False, "lambda2": 0}
    return tiny_job(data, tmp_path / "run", backbone=source, **plain | choices)


def new(job):
    model = first_model(job.settings, job.open_data(), None, print).eval()
    return model, model.backbone.examples(job.open_data(), "train")


def losses(model, examples):
    step = Step(0, Noise(mix(EXAMPLES)), len(EXAMPLES))
    return model(examples.batch(EXAMPLES), step).losses["reconstruction"]


@pytest.mark.parametrize("family", [*sorted(tree.FAMILIES), *OTHERS])
@torch.no_grad()
@pytest.mark.slow
def test_losses_and_replies_are_those_of_transformers_alone(family, helpdesk_data, tmp_path):
    sizes = OTHERS.get(
        family, WINDOW if family in ("mistral", "gemma3_text", "qwen3", "qwen2", "phi3") else {}
    )
    source = write_decoder(tmp_path / family, family, **sizes)
    model, examples = new(job_on(source, helpdesk_data, tmp_path))
    stock, backbone = transformers.AutoModelForCausalLM.from_pretrained(source), model.backbone
    prompts = [torch.tensor(examples.context(n) - OFFSET) for n in EXAMPLES]
    expected = []
    for number, prompt in zip(EXAMPLES, prompts, strict=True):
        reply = backbone.their_ids(torch.tensor(examples.reply(number)))
        logits = stock(torch.cat([prompt, reply[:-1]])[None]).logits[0, -len(reply) :]
        expected.append(F.cross_entropy(logits, reply, reduction="sum"))
    torch.testing.assert_close(losses(model, examples), torch.stack(expected), rtol=1e-4, atol=0)

    contexts, end = [examples.split.context(n) for n in range(3)], backbone.tokenizer.end_id
    ours = generate(model, contexts, changed(model.settings.decoding(), {"candidates": 2}), 0)
    barred = [0, 1, *range(len(backbone.tokenizer) - OFFSET, stock.config.vocab_size)]
    how = {"eos_token_id": end, "suppress_tokens": barred, "min_new_tokens": 1, "max_new_tokens": 6}
    for prompt, (best, _) in zip(prompts, ours, strict=False):
        ids = stock.generate(prompt[None], **how)[0, len(prompt) :] + OFFSET
        assert best.text == backbone.tokenizer.text(ids.tolist())


@pytest.mark.parametrize("variant", ["seq2seq", "pcvae"])
def test_trees_give_the_gradients_and_the_beams_of_single_rows(
    variant, tiny_llama, helpdesk_data, tmp_path, monkeypatch
):
    job = job_on(tiny_llama, helpdesk_data, tmp_path, model=variant, learning_rate=0.005)
    start = take_steps(job, 3).state._replace(moments={}, updates=0)

    def results():
        model, examples = new(job)
        model.load_saved(start.weights)
        decoding = changed(job.settings.decoding(), {"strategy": "beam", "candidates": 3})
        found = generate(model, [*map(examples.split.context, EXAMPLES)], decoding, 0)
        texts = [sorted(each.text for each in candidates) for candidates in found]
        return take_steps(job, 1, start=start).gradients(), texts

    shared, shared_texts = results()
    monkeypatch.setattr(tree, "FAMILIES", ())
    alone, alone_texts = results()
    assert relative_error(shared, alone) < 1e-4
    assert shared_texts == alone_texts


def test_repeating_grouped_heads_changes_no_loss(tiny_llama, helpdesk_data, tmp_path, monkeypatch):
    model, examples = new(job_on(tiny_llama, helpdesk_data, tmp_path))
    grouped = losses(model, examples)
    monkeypatch.setattr(tree, "_UNGROUPED", ("cpu",))
    torch.testing.assert_close(losses(model, examples), grouped)


def test_a_dialogue_is_read_once(tiny_llama, helpdesk_data, tmp_path):
    writer = new(job_on(tiny_llama, helpdesk_data, tmp_path))[0].backbone.writer
    turns = ("Any trains to Ely?", "Which day?", "Monday", "At noon.", "Thanks")
    prompts = [writer.ids(Context(turns[:count])) for count in (3, 1, 5)]
    assert tree.lay_out(prompts, torch.device("cpu")).tokens.tolist() == prompts[2].tolist()


def test_one_candidate_does_not_hold_more_prompts_at_once_than_eight_do(
    tiny_llama, helpdesk_data, tmp_path
):
    model, _ = new(job_on(tiny_llama, helpdesk_data, tmp_path))
    decodings = (changed(model.settings.decoding(), {"candidates": n}) for n in (1, 8, 16))
    assert [batch_size(model, each) for each in decodings] == [8, 8, 4]


def test_snug_batches_hold_each_example_once_and_divide_fewer_dialogues():
    starts = np.cumsum([0, *np.random.default_rng(0).integers(2, 12, 300)])
    dialogue = np.repeat(np.arange(300), np.diff(starts))

    def divided(snug):
        order = BatchOrder(len(dialogue), 16, 0, starts[:-1], snug)
        batches = [order[step] for step in range(order.steps_per_epoch)]
        assert len(set(np.concatenate(batches))) == 16 * len(batches)
        return sum(len(set(dialogue[batch])) for batch in batches) - 300

    assert divided(True) < 0.6 * divided(False)


@pytest.mark.parametrize("variant", ["seq2seq", "pcvae"])
def test_checkpointing_and_accumulation_change_nothing(
    variant, tiny_llama, helpdesk_data, tmp_path
):
    job = job_on(tiny_llama, helpdesk_data, tmp_path, model=variant, batch_size=7)
    plain = take_steps(job, 2)
    assert_identical(
        take_steps(with_settings(job, activation_checkpointing=True), 2).state, plain.state
    )
    for parts in (3, 100):
        found = take_steps(with_settings(job, accumulation_steps=parts), 2)
        assert found.losses[1] == pytest.approx(plain.losses[1], rel=1e-4)
        assert relative_error(found.state.moments, plain.state.moments) < 1e-3


def test_checkpointing_keeps_fewer_activations(tiny_llama, helpdesk_data, tmp_path):
    def kept(checkpointing):
        job = job_on(tiny_llama, helpdesk_data, tmp_path, activation_checkpointing=checkpointing)
        (model, examples), sizes = new(job), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), print):
            losses(model.train(), examples)
        return sum(sizes)

    assert kept(True) < 0.5 * kept(False)


def test_a_longer_step_keeps_fewer_layers_and_those_the_last(tiny_llama, helpdesk_data, tmp_path):
    backbone = new(job_on(tiny_llama, helpdesk_data, tmp_path))[0].train().backbone

    def checkpointed(tokens):
        ActivationBudget(backbone.model, backbone.settings, torch.device("cpu")).spend(tokens)
        return tuple(layer.gradient_checkpointing for layer in backbone.model.model.layers)

    found = dict.fromkeys(checkpointed(int(1.1**power)) for power in range(200))
    assert list(found) == [(False, False), (True, False), (True, True)]


@pytest.mark.parametrize(
    ("choices", "reason"),
    [
        ({}, "batch normalisation"),
        ({"normalise_codes": False}, "ACT"),
        ({"model": "sepacvae"}, "compare examples"),
    ],
)
def test_accumulation_is_refused_where_it_would_differ(choices, reason, toy_data, tmp_path):
    with pytest.raises(SettingsError, match=reason):
        tiny_job(toy_data, tmp_path / "run", accumulation_steps=2, **choices)


def test_a_resume_refuses_it_too(toy_data, toy_run):
    with pytest.raises(SettingsError, match="batch normalisation"):
        tiny_job(toy_data, toy_run, accumulation_steps=2)


def test_a_part_that_is_not_finite_skips_the_whole_step(toy_data, tmp_path):
    trainer = Trainer(
        tiny_job(toy_data, tmp_path, model="seq2seq", accumulation_steps=2, max_steps=1)
    )
    accumulate = trainer.engine.accumulate
    trainer.engine.accumulate = lambda loss: accumulate(loss + torch.inf)
    assert trainer.train().updates == 0


def test_bf16_holds_the_base_in_half_the_memory(tiny_llama, helpdesk_data, tmp_path):
    exact = job_on(tiny_llama, helpdesk_data, tmp_path)
    mixed = with_settings(exact, precision="bf16")
    kinds = {(p.requires_grad, p.dtype) for p in new(mixed)[0].parameters()}
    assert kinds == {(True, torch.float32), (False, torch.bfloat16)}
    ours, theirs = take_steps(mixed, 1).losses[0], take_steps(exact, 1).losses[0]
    assert ours != theirs
    assert ours["reconstruction"] == pytest.approx(theirs["reconstruction"], rel=0.02)


def test_a_model_too_large_names_the_setting_to_change(tiny_llama, toy_data, tmp_path, monkeypatch):
    job = job_on(tiny_llama, toy_data, tmp_path, lora_rank=0)
    trainer = Trainer(job)

    def exhausted(*_):
        raise torch.OutOfMemoryError

    trainer.engine.forward = exhausted
    with pytest.raises(TrainingError, match="accumulation_steps"):
        trainer.train()
    monkeypatch.setattr("os.sysconf", lambda name: 100)
    with pytest.raises(TrainingError, match="lora_rank"):
        Trainer(job)


@pytest.mark.parametrize(("named", "guidance"), [(False, 1), (True, 2)])
@torch.no_grad()
def test_a_latent_biases_the_words_and_a_plan_twice_as_much_in_decoding(
    named, guidance, helpdesk_data, tmp_path
):
    source = write_decoder(tmp_path / "phi", "phi")  # its output layer has a bias of its own
    model, examples = new(job_on(source, helpdesk_data, tmp_path, model="pcvae", named_plans=named))
    backbone, batch, noise = model.backbone, examples.batch([0]), Noise(mix([0]))
    backbone.model.get_output_embeddings().bias.normal_()
    backbone.bridge["bias"].weight.normal_(std=0.05)
    encoded = backbone.encode(batch.context, noise)
    e_c, latent = encoded.encode_context(batch.context), torch.ones(1, model.latent.size)
    plain, biased = (encoded.start(e_c, each).bias for each in (0 * latent, latent))
    assert not plain.any() and biased.any()

    theirs = encoded.reply_loss(e_c, latent, batch.reply, noise)
    state, words = encoded.start(e_c, latent), batch.reply.shifted().tokens
    vectors = backbone.embed(torch.cat([state.firsts, words[1:]]))
    logits = state.prefixes.logits(vectors, [len(words)]) + biased
    expected = F.cross_entropy(logits, backbone.their_ids(batch.reply.tokens), reduction="sum")
    torch.testing.assert_close(theirs[0], expected)
    first, word = backbone.step(state, words[:1])[0], batch.reply.tokens[0]
    guided = logits + (guidance - 1) * biased
    torch.testing.assert_close(first[0, word], guided[0, word - OFFSET])


def test_in_bf16_it_replies_much_the_same_and_draws_in_fp32(helpdesk_data, tmp_path, monkeypatch):
    job = job_on(
        str(write_decoder(tmp_path / "base", "llama")), helpdesk_data, tmp_path, precision="auto"
    )
    trained, examples = new(job)
    model = restored_model(trained.backbone.spec, trained.saved_state())
    before = likelihood(model, examples, EXAMPLES).losses["reconstruction"]
    monkeypatch.setattr(network, "has_bf16", bool)
    monkeypatch.setattr(network, "_LARGE", 0)
    ready_to_reply(model, torch.device("cpu"))
    assert model.backbone.model.dtype == torch.bfloat16
    assert {each.dtype for each in model.backbone.model.buffers()} == {torch.float32}
    after = likelihood(model, examples, EXAMPLES).losses["reconstruction"]
    torch.testing.assert_close(after, before, rtol=0.02, atol=0)
    drawn, choose = [], decode.choose
    monkeypatch.setattr(decode, "choose", lambda *given: drawn.append(given[1]) or choose(*given))
    generate(model, [examples.split.context(0)], job.settings.decoding(), 0)
    assert {each.dtype for each in drawn} == {torch.float32}
