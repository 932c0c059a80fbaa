"""Only what the user installed or named is imported, whatever a run says."""

import json
import os
import shutil
import sys
import zlib

import pytest

import pcvae
from pcvae import variants
from pcvae.errors import SettingsError
from pcvae.plugins import VARIABLE, PluginError, named_plugins
from pcvae.recipes.resolve import changed, resolve
from tests.toy import tiny_job, train_tiny

PLUGIN = """
from pathlib import Path
from pcvae.settings.fields import Group, setting
from pcvae.variants import register

with Path({log!r}).open("a") as log:
    log.write("imported ")

class Own(Group):
    moods: int = setting(3, "Moods.", ge=2)

register("mine", "pcvae.models.latent:Latent", plugin_settings=Own, candidates=2)
"""


def forget_plugins():
    """As in a new process."""
    variants.VARIANTS.pop("mine", None)
    for name in [name for name in sys.modules if name.startswith(("pcvae_plugin_", "my_model"))]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def _clean(tmp_path, monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.chdir(tmp_path)
    yield
    forget_plugins()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "imports.txt"


@pytest.fixture
def file(tmp_path, log):
    (path := tmp_path / "my_model.py").write_text(PLUGIN.format(log=str(log)))
    return path


@pytest.mark.parametrize("name", ["my_model.py", " ./my_model.py ", "~/my_model.py", "my_model"])
def test_a_named_plugin_is_imported_once(file, log, monkeypatch, name):
    monkeypatch.syspath_prepend(file.parent)
    monkeypatch.setenv("HOME", str(file.parent))
    monkeypatch.setenv(VARIABLE, os.pathsep.join([name, "", name]))
    assert resolve({"model": "mine"}).candidates == 2
    with pytest.raises(SettingsError, match="Did you mean 'mine'"):
        resolve({"model": "mind"})
    assert log.read_text() == "imported "


def test_workers_are_given_absolute_paths(file, monkeypatch):
    monkeypatch.setenv(VARIABLE, os.pathsep.join(["my_model.py", "some.module"]))
    assert named_plugins() == [str(file.resolve()), "some.module"]


def test_an_installed_package_needs_no_naming(file, monkeypatch):
    (package := file.parent / "my_model-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: my-model\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[pcvae.models]\nmine = my_model\n")
    monkeypatch.syspath_prepend(file.parent)
    assert resolve({"model": "mine"}).plugin_settings == {"moods": 3}


def test_a_plugins_settings_are_checked_like_any_other(file, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(file))
    assert resolve({"model": "mine", "moods": "5"}).plugin_settings == {"moods": 5}
    for choices, message in [
        ({"model": "mine", "moods": 1}, "moods is 1"),
        ({"model": "mine", "modos": 4}, "Did you mean 'moods'"),
        ({"model": "cvae", "moods": 4}, "no setting 'moods'"),
    ]:
        with pytest.raises(SettingsError, match=message):
            resolve(choices)


TAKEN_SETTING = """
from pcvae.settings.fields import Group
from pcvae.variants import register
class Own(Group):
    seed: int = 1
register("mine", "", plugin_settings=Own)
"""


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (None, "FileNotFoundError"),
        ("def broken(", "SyntaxError"),
        ("from pcvae.variants import register; register('cvae', '')", "already a model 'cvae'"),
        (TAKEN_SETTING, "already a setting 'seed'"),
        ("from pcvae.variants import register; register('mine', ''); 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_is_named_every_time_and_spares_the_other_models(
    tmp_path, monkeypatch, code, cause
):
    if code is not None:
        (tmp_path / "broken.py").write_text(code)
    monkeypatch.setenv(VARIABLE, "broken.py")
    for _ in range(2):
        with pytest.raises(PluginError, match=rf"broken\.py cannot be imported.*{cause}"):
            resolve({"model": "mine"})
    assert resolve({"model": "cvae"}).bow_weight == 1


def test_a_plugin_keeps_a_settings_name_that_a_later_release_took(tmp_path, monkeypatch):
    (tmp_path / "older.py").write_text(TAKEN_SETTING.replace("seed", "fact_tokens"))
    monkeypatch.setenv(VARIABLE, str(tmp_path / "older.py"))
    settings = resolve({"model": "mine", "fact_tokens": 3})
    assert (settings.plugin_settings, settings.fact_tokens) == ({"fact_tokens": 3}, 0)
    assert changed(settings, {"fact_tokens": 3}) == settings


def test_a_plugins_run_loads_only_while_the_plugin_is_named(file, log, toy_data, monkeypatch):
    run = file.parent / "run"
    monkeypatch.setenv(VARIABLE, str(file))
    train_tiny(toy_data, run, model="mine", moods=4, max_steps=1, max_reply_tokens=3)
    assert not any(b"my_model" in path.read_bytes() for path in run.rglob("*") if path.is_file())

    forget_plugins()
    log.unlink()
    monkeypatch.delenv(VARIABLE)
    for folder in (run, *run.glob("checkpoints/*")):
        shutil.copy(file, folder / "mine.py")
    for use in (
        lambda: pcvae.load(run),
        lambda: train_tiny(toy_data, run, max_steps=2),
        lambda: tiny_job(toy_data, file.parent / "child", init_from=run),
    ):
        with pytest.raises(SettingsError, match=f"no model 'mine'.*{VARIABLE}"):
            use()
    assert not log.exists()

    monkeypatch.setenv(VARIABLE, str(file))
    assert pcvae.load(run).settings.plugin_settings == {"moods": 4}


@pytest.fixture(scope="module")
def saved(toy_data, tmp_path_factory):
    run = tmp_path_factory.mktemp("plain")
    train_tiny(toy_data, run, model="seq2seq", max_steps=1, max_reply_tokens=3)
    return next(run.glob("checkpoints/*"))


@pytest.mark.parametrize("key", ["model", "plugins", VARIABLE])
@pytest.mark.parametrize("value", ["my_model", "my_model:Own", "my_model.py", "{file}"])
def test_a_checkpoint_cannot_name_code(saved, file, log, monkeypatch, key, value):
    folder = shutil.copytree(saved, file.parent / "edited")
    monkeypatch.syspath_prepend(file.parent)
    settings, manifest = folder / "settings.json", folder / "checkpoint.json"
    settings.write_text(
        json.dumps(json.loads(settings.read_text()) | {key: value.format(file=file)})
    )
    listing = json.loads(manifest.read_text())
    listing["files"]["settings.json"] = zlib.crc32(settings.read_bytes())
    manifest.write_text(json.dumps(listing))
    with pytest.raises(pcvae.PcvaeError, match=r"There is no (model|setting)"):
        pcvae.load(folder)
    assert not log.exists()
