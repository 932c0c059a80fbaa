import pytest
import torch

from pcvae.devices import is_mixed
from pcvae.settings.resolve import resolve


@pytest.mark.parametrize("has_bf16", [False, True])
def test_auto_takes_bf16_on_a_cpu_only_for_a_pretrained_model(monkeypatch, has_bf16):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": has_bf16})
    gru = resolve({"device": "cpu"})
    assert gru.precision == "auto" and not is_mixed(gru)
    assert is_mixed(gru.model_copy(update={"backbone": "some/model"})) == has_bf16
    assert is_mixed(gru.model_copy(update={"precision": "bf16"}))
