"""The quick paths give what the plain ones do, with few operations and few waits."""

import os
from dataclasses import astuple

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from data_prep.vocabulary import EOS
from pcvae import cache
from pcvae.backbones.copying import store
from pcvae.inputs.noise import Noise, mix
from pcvae.models.build import first_model
from pcvae.models.latent import Step
from pcvae.replies import decode
from pcvae.replies.propose import generate
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer

SMALL = {"hidden_size": 16, "embedding_size": 16, "context_tokens": 24, "max_steps": 1}


@pytest.fixture
def job(helpdesk_data, tmp_path):
    return make_job(SMALL, helpdesk_data, tmp_path / "run")


@pytest.fixture
def model(job):
    return first_model(job.settings, job.open_data(), None, print).double().eval()


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.names.append(function.__name__.partition(".")[0])
        return function(*arguments, **options or {})


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_stored_features_give_the_losses_of_those_read_from_text(
    job, model, monkeypatch, tmp_path, processes
):
    monkeypatch.setenv("PCVAE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "_CHUNK", 40)
    monkeypatch.setattr(torch, "get_num_threads", lambda: processes)
    plain, stored = (model.backbone.examples(job.open_data(), "train") for _ in range(2))
    stored.prepare(len(stored))
    rows = [*np.random.default_rng(0).permutation(len(plain))[:60], 0, 0, 1, len(plain) - 1]
    alone = [model(plain.batch([n]), Step(0, Noise(mix([n])), 1)).losses for n in rows]
    monkeypatch.delattr("pcvae.backbones.copying.batch.read_examples")
    together = model(stored.batch(rows), Step(0, Noise(mix(rows)), len(rows))).losses
    torch.testing.assert_close(together, {k: torch.cat([e[k] for e in alone]) for k in together})


def test_a_second_training_repeats_no_work_and_starts_alike(helpdesk_data, tmp_path, monkeypatch):
    def trainer(name):
        return Trainer(make_job(SMALL | {"max_steps": 999}, helpdesk_data, tmp_path / name))

    monkeypatch.setenv("PCVAE_CACHE", str(tmp_path / "cache"))
    first = trainer("first")
    monkeypatch.delattr("data_prep.dataset.Split.window")
    second = trainer("second")
    assert second.descriptions.files == first.descriptions.files
    torch.testing.assert_close(second.model.state_dict(), first.model.state_dict(), rtol=0, atol=0)
    assert len(second.examples.batch(second.order[0]).reply) == second.order.batch_size


def test_the_cache_mends_damage_drops_old_entries_and_may_be_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_CACHE", str(tmp_path))
    assert [cache.cached_json("a", 1, lambda n=n: n) for n in (5, 6)] == [5, 5]
    (file,) = (tmp_path / "a").glob("?" * 24)
    file.write_bytes(b"7" + file.read_bytes()[1:])
    assert cache.cached_json("a", 1, lambda: 8) == 8
    os.utime(file, (0, 0))
    assert cache.cached_json("a", 2, lambda: 9) == 9 and not file.exists()
    (tmp_path / "file").touch()
    monkeypatch.setenv("PCVAE_CACHE", str(tmp_path / "file"))
    assert cache.cached_json("a", 1, lambda: 3) == 3


def test_a_word_takes_few_operations_and_a_card_is_seldom_waited_for(job, model, monkeypatch):
    def count(words):
        decoding = job.settings.decoding().model_copy(update={"max_reply_tokens": words})
        looks.clear()
        with Operations() as seen:
            generate(model, [job.open_data().split("train").context(0)], decoding, 0)
        waits = sum(map(seen.names.count, ("item", "_local_scalar_dense", "nonzero", "is_nonzero")))
        return np.array([len(seen.names), waits + len(looks)])

    looks, to_host = [], torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda self: looks.append(1) or to_host(self))
    monkeypatch.setitem(decode._WORDS_A_LOOK, "cpu", decode._WORDS_A_LOOK["cuda"])
    model.requires_grad_(False).backbone.output.bias[EOS] = -torch.inf
    operations, waits = count(24) - count(8)
    assert operations <= 16 * 90 and waits == 2


@pytest.mark.parametrize("strategy", ["greedy", "sample"])
def test_when_ended_replies_are_dropped_changes_none(job, model, monkeypatch, strategy):
    def replies(words_a_look, spare_rows):
        monkeypatch.setitem(decode._WORDS_A_LOOK, "cpu", words_a_look)
        model.backbone.spare_rows = spare_rows
        return [list(map(astuple, own)) for own in generate(model, contexts, decoding, 0)]

    contexts = list(map(job.open_data().split("train").context, range(12)))
    decoding = job.settings.decoding().model_copy(update={"strategy": strategy})
    model.requires_grad_(False).backbone.output.bias[EOS] += 0.7
    never = replies(1, 999)
    assert len({len(each[0]) for own in never for each in own}) > 2
    assert replies(1, 0) == replies(8, 0) == never
