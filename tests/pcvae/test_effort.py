"""What `auto` spends, and the lengths that it allows."""

import json

import pytest

from data_prep.dataset import PreparedData
from data_prep.prepare import prepare
from pcvae.errors import SettingsError
from pcvae.recipes.resolve import resolve
from pcvae.text.tokens import split_lines
from pcvae.training.job import make_job


def test_the_sizes_follow_the_effort(helpdesk_data):
    little, usual, much = (resolve({"effort": e}, PreparedData(helpdesk_data)) for e in (0.3, 1, 4))
    for name in ("max_steps", "decay_steps", "hidden_size", "embedding_size"):
        assert getattr(little, name) < getattr(usual, name) < getattr(much, name)
    assert (usual.gru_layers, much.gru_layers) == (1, 2)
    assert much.min_learning_rate * 7.5 == pytest.approx(much.learning_rate)
    assert much.learning_rate < usual.learning_rate


@pytest.mark.parametrize(
    ("choices", "effort"),
    [({}, 4), ({"effort": 2}, 2), ({"device": "cpu"}, 1), ({"preset": "paper"}, 1)],
)
def test_a_gpu_raises_only_the_default_effort(helpdesk_data, tmp_path, choices, effort):
    job = make_job(choices, helpdesk_data, tmp_path / "run", has_gpu=lambda: True)
    assert job.settings.effort == effort
    assert make_job({}, helpdesk_data, tmp_path / "run").settings.effort == 1


def test_a_preset_of_fixed_sizes_refuses_an_effort():
    with pytest.raises(SettingsError, match="fixed sizes"):
        resolve({"preset": "paper", "effort": 2})


def test_a_rare_reply_that_recurs_is_neither_cut_nor_barred_from_repeating_itself(tmp_path):
    long = " ".join(f"then turn the big red dial to mark {'x' * n}." for n in range(1, 40))
    replies = [f"{long} Ref {n}" for n in range(4)] + ["Fine."] * 900
    lines = (json.dumps({"messages": [f"Hi {n}", each]}) for n, each in enumerate(replies))
    (tmp_path / "logs.jsonl").write_text("\n".join(lines))
    prepare(tmp_path / "logs.jsonl", tmp_path / "data")
    settings = resolve({}, PreparedData(tmp_path / "data"))
    assert min(settings.turn_tokens, settings.max_reply_tokens) > len(split_lines(replies[0]))
    assert settings.no_repeat_ngram == 10
