import pytest
import torch

import pcvae
from pcvae.devices import is_mixed
from pcvae.recipes.resolve import resolve


@pytest.mark.parametrize("has_bf16", [False, True])
def test_auto_takes_bf16_on_a_cpu_only_for_a_pretrained_model(monkeypatch, has_bf16):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": has_bf16})
    gru = resolve({"device": "cpu"})
    assert gru.precision == "auto" and not is_mixed(gru)
    assert is_mixed(gru.model_copy(update={"backbone": "some/model"})) == has_bf16
    assert is_mixed(gru.model_copy(update={"precision": "bf16"}))


def test_a_few_rows_are_decoded_on_one_thread_to_the_same_replies(toy_plans_run):
    model, usual, seen = pcvae.load(toy_plans_run), torch.get_num_threads(), set()
    model.model.backbone.output.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    torch.set_num_threads(2)
    try:
        alone = model.reply("Any trains to Ely?")
        assert (seen, torch.get_num_threads()) == ({1}, 2)
        assert model.reply_batch(["Any trains to Ely?"] * 20) == [alone] * 20
        assert seen == {1, 2}
    finally:
        torch.set_num_threads(usual)
