"""A new backbone needs nothing outside its own module."""

import pytest
import torch

import pcvae
import tests.toy_backbone  # noqa: F401
from pcvae.models import build
from pcvae.runs.checkpoint import MOMENTS
from tests.toy import REPLIES, train_tiny

CHOICES = {"backbone": "bag", "learning_rate": 0.02, "validate_every": 60}


@pytest.fixture(scope="module")
def trained(toy_data, tmp_path_factory):
    return train_tiny(toy_data, tmp_path_factory.mktemp("bag"), max_steps=120, **CHOICES)


def test_it_learns_exports_and_replies(trained, pcvae_command, tmp_path):
    assert pcvae_command("export", trained.job.run, "--out", "model")[0] == 0
    model = pcvae.load(tmp_path / "model")
    assert sum(model.reply(asked, seed=0) in valid for asked, valid in REPLIES.items()) >= 3


def test_its_frozen_layer_is_neither_trained_nor_saved(trained):
    latest, first = trained.run.latest(), build.new_model(trained.model.backbone.spec)
    assert torch.equal(trained.model.backbone.frozen.weight, first.backbone.frozen.weight)
    names = [*latest.tensors(), *latest.tensors(MOMENTS)]
    assert "backbone.join.weight" in names
    assert not [name for name in names if "frozen" in name]


def test_it_resumes_exactly_and_validates_with_no_second_model(
    trained, toy_data, tmp_path, monkeypatch
):
    train_tiny(toy_data, tmp_path, max_steps=70, **CHOICES)
    built, model_class = [], build.DialogueModel

    def counted(spec):
        built.append(torch.get_default_device().type)  # on `meta`, a model has no weights
        return model_class(spec)

    monkeypatch.setattr(build, "DialogueModel", counted)
    resumed = train_tiny(toy_data, tmp_path, max_steps=120, **CHOICES)
    assert built.count("cpu") == 1
    torch.testing.assert_close(resumed.engine.state(), trained.engine.state(), rtol=0, atol=0)
