"""The names, arguments, flags and presets that release 0.1.0 documented."""

import pytest

import pcvae
from tests.release import surface
from tests.release.compare import expected

RELEASED = expected("surface")


def test_the_package_exports_its_names():
    errors = {"BackboneError", "ConversationError", "PcvaeError", "RunError", "SettingsError"}
    assert errors | {"Candidate", "Responder", "load"} <= set(pcvae.__all__)
    assert all(getattr(pcvae, name) for name in pcvae.__all__)


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_signature_has_gained_only_optional_arguments(name):
    now, released = surface.signature(name), RELEASED["signatures"][name]
    assert [part for part in now if part in released] == released
    added = [part for part in now if part not in released and isinstance(part, dict)]
    assert all(part["default"] != "required" or "VAR_" in part["kind"] for part in added)
    by_position = [p for p in released if isinstance(p, dict) and "POSITIONAL" in p["kind"]]
    assert now[: len(by_position)] == by_position


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags_and_requires_no_more(command):
    now, released = surface.flags()[command], RELEASED["flags"][command]
    for flag, was in released.items():
        assert now[flag]["takes"] in (was["takes"], was["takes"].replace("one", "many")), flag
    required = {flag for flag in now if now[flag]["required"]}
    assert required <= {flag for flag in released if released[flag]["required"]}


@pytest.mark.parametrize("preset", surface.PRESETS)
def test_a_preset_keeps_its_settings(preset):
    released = RELEASED["presets"][preset]
    assert {name: surface.resolved(preset)[name] for name in released} == released


@pytest.mark.parametrize("model", RELEASED["models"])
def test_a_model_keeps_its_settings(model):
    released = RELEASED["presets"]["paper"] | RELEASED["models"][model]
    assert {name: surface.resolved("paper", model)[name] for name in released} == released
