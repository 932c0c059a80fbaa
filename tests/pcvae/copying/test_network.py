"""The shared, whole-sequence path against one example and one word at a time."""

import itertools
import json

import numpy as np
import pytest
import torch

from data_prep.dataset import PreparedData
from data_prep.prepare import prepare
from data_prep.vocabulary import BOS, EOS, UNK
from pcvae.backbones.copying.vocabulary import CopyVocabulary
from pcvae.errors import SettingsError
from pcvae.inputs.noise import Noise, mix
from pcvae.inputs.order import BatchOrder
from pcvae.models.build import first_model
from pcvae.models.latent import Step
from pcvae.recipes.resolve import resolve
from pcvae.replies.propose import generate
from pcvae.text.tokens import is_word
from pcvae.training.job import make_job
from pcvae.variants import VARIANTS
from tests.cluster.steps import take_steps
from tests.toy import tiny_job

ATTENTION = {"attention": True, "copying": True, "context_turns": 9, "end_cut_replies": False}
READS_FIELDS = {"whole_values": True, "field_states": True, "asked_fields": True}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
ROWS = list(range(14))


@pytest.fixture
def untrained(helpdesk_data, tmp_path):
    def build(**choices):
        job = tiny_job(helpdesk_data, tmp_path, **{"model": "seq2seq", **ATTENTION, **choices})
        model = first_model(job.settings, job.open_data(), None, print).double().eval()
        return model, model.backbone.examples(job.open_data(), "validation")

    return build


def losses(model, examples, rows):
    batch = examples.batch(rows).to(next(model.parameters()).device)
    step = Step(0, Noise(mix(rows), 5), len(rows))
    return model(batch, step).losses["reconstruction"]


@pytest.mark.parametrize("device", DEVICES)
def test_replies_that_share_a_pass_learn_what_they_would_alone(untrained, device):
    model, examples = untrained(dropout=0.2)
    assert len(examples.batch(ROWS).context.lengths) < len(ROWS)
    alone = torch.cat([losses(model.train(), examples, [row]) for row in ROWS])
    expected = torch.autograd.grad(alone.sum(), list(model.parameters()))
    together = losses(model.to(device), examples, ROWS)
    gradients = torch.autograd.grad(together.sum(), list(model.parameters()))
    torch.testing.assert_close((together, gradients), (alone, expected), check_device=False)


@pytest.mark.parametrize(
    "choices", [{}, READS_FIELDS | {"gru_layers": 1}, {"copying": False, "max_vocabulary": 9999}]
)
def test_word_by_word_decoding_equals_teacher_forcing(untrained, choices):
    model, examples = untrained(**choices)
    model.requires_grad_(False).backbone.output.bias[UNK] = -99  # so that it has no share to give
    rows = [row for row in range(40) if model.settings.copying or UNK not in examples.reply(row)]
    batch = examples.batch(rows)
    prompts = model.backbone.prompts(list(map(examples.split.context, rows)))
    encoded = model.backbone.encode(prompts.inputs, Noise(mix(rows)))
    state = encoded.start(encoded.e_c, encoded.e_c[:, :0])
    ids = torch.where(batch.reply.tokens == UNK, batch.reply.columns, batch.reply.tokens)
    found = []
    for row in range(len(rows)):
        own, total, words = state.select(torch.tensor([row])), 0, ids[batch.reply.rows == row]
        for before, word in zip([BOS, *words], words, strict=False):
            logits, own = model.backbone.step(own, torch.tensor([before]))
            total -= logits.log_softmax(1)[0, word]
        found.append(total)
    assert len(found) > 3
    torch.testing.assert_close(torch.stack(found), losses(model, examples, rows))


def test_a_reply_ignores_its_neighbours_and_later_turns(untrained):
    model, examples = untrained(strategy="sample", candidates=3, max_reply_tokens=8)
    contexts, decoding = [examples.split.context(row) for row in ROWS], model.settings.decoding()
    alone = [generate(model, [context], decoding, 0)[0] for context in contexts]
    assert generate(model, contexts, decoding, 0) == alone


def test_a_model_that_wants_an_unknown_word_writes_a_word_and_leaves_no_hole(untrained):
    model, examples = untrained(copying=False, max_reply_tokens=3)
    bias = model.requires_grad_(False).backbone.output.bias
    bias[UNK], bias[examples.vocabulary.output_id(".")] = 12, 8
    ((reply,),) = generate(model, [examples.split.context(0)], model.settings.decoding(), 0)
    assert [is_word(token) for token in reply.text.split()] == [True] * 3
    assert "." not in reply.text


def test_values_that_are_always_copied_cannot_be_written_from_memory(untrained):
    vocabulary = untrained()[1].vocabulary
    assert UNK not in vocabulary.read("I have passed your order.")[:3]
    assert not any(c.isdigit() for word in vocabulary.words[: len(vocabulary)] for c in word)
    assert vocabulary.input_id("unpaid") != UNK


@pytest.mark.parametrize("attention", [True, False])
def test_a_cut_reply_has_no_end_token(untrained, attention):
    def ends(**choices):
        _, examples = untrained(attention=attention, copying=attention, turn_tokens=12, **choices)
        reply = examples.batch(ROWS).reply
        sizes = reply.sum_rows((reply.tokens != EOS).long()).tolist()
        return set(zip(sizes, (reply.tokens[reply.last] == EOS).tolist(), strict=True))

    assert (12, False) in ends()
    assert all(is_ended for size, is_ended in ends() if size < 12)
    assert all(is_ended for _, is_ended in ends(end_cut_replies=True))


@pytest.mark.parametrize("name", [name for name in VARIANTS if not VARIANTS[name].needs_acts])
def test_under_auto_every_variant_trains_and_attends_if_it_can(name, toy_data, tmp_path):
    job = make_job({"model": name, "device": "cpu"}, toy_data, tmp_path)
    assert job.settings.copying != VARIANTS[name].needs_gru
    assert take_steps(job, 1).updated == [True]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"copying": True}, "Copying needs attention"),
        ({"attention": True, "model": "nexus"}, "nexus cannot attend"),
        ({"named_plans": True}, "named_plans needs"),
    ],
)
def test_settings_that_contradict_are_refused(toy_data, tmp_path, choices, message):
    with pytest.raises(SettingsError, match=message):
        tiny_job(toy_data, tmp_path, **choices)


def test_batches_by_dialogue_cover_an_epoch_and_give_each_worker_whole_dialogues():
    order = BatchOrder(320, 32, 0, np.arange(0, 320, 8))
    batches = [order[step] for step in range(10)]
    assert sorted(np.concatenate(batches)) == list(range(320))
    assert not np.array_equal(order[10], batches[0])
    for size in (1, 2, 4):
        assert {len(set(batch[1 % size :: size] // 8)) for batch in batches} == {4 // size}


def test_a_backbone_without_attention_reads_the_facts_too(helpdesk_data, tmp_path, tiny_t5):
    data = PreparedData(helpdesk_data)
    for choices in ({}, {"backbone": tiny_t5}):
        model = first_model(
            tiny_job(helpdesk_data, tmp_path, **choices).settings, data, None, print
        )
        examples = model.backbone.examples(data, "test")
        row = next(row for row in ROWS if examples.split.context(row).facts)
        context = examples.split.context(row)
        given, without = (
            model.backbone.prompts([c]) for c in (context, context._replace(facts=()))
        )
        assert given.inputs.tokens.tolist() == examples.context(row).tolist()
        assert len(given.inputs.tokens) > len(without.inputs.tokens) + 5


def test_one_long_chat_keeps_its_commonest_words(tmp_path):
    (tmp_path / "chats").mkdir()
    rare = ("".join(letters) for letters in itertools.product("abcdefg", repeat=4))
    for name, turns in (("train", 900), ("validation", 4)):
        chat = [f"yes you {next(rare)}" for _ in range(turns)]
        (tmp_path / "chats" / f"{name}.jsonl").write_text(json.dumps(chat))
    prepare(tmp_path / "chats", tmp_path / "data")
    train = PreparedData(tmp_path / "data").split("train")
    assert CopyVocabulary.from_split(train, resolve({"max_vocabulary": 9})).words[5:7] == [
        "yes",
        "you",
    ]
