"""Whenever a writer stops, what was there still opens, and repeating the command succeeds."""

import shutil
import uuid

import pytest

import pcvae
from client.chat.store import Chat, saved_chats
from data_prep.dataset import PreparedData
from data_prep.prepare import prepare
from data_prep.storage import Location
from pcvae.exports.model import export
from pcvae.runs import heartbeat
from pcvae.runs.checkpoint import WEIGHTS, Checkpoint
from pcvae.runs.find import find_checkpoint
from pcvae.runs.run import Run
from tests.faults import contents, stopped
from tests.release.program import STORED
from tests.toy import tiny_job, train_tiny

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pcvae.errors.DamageWarning")]


def fingerprint(folder):
    (data := PreparedData(folder)).verify()
    return data.fingerprint


@pytest.mark.parametrize("earlier", [False, True])
def test_prepare(tmp_path, earlier):
    source, out = STORED / "sources" / "table.csv", tmp_path / "out"
    for folder in (out, tmp_path / "wanted") if earlier else ():
        shutil.copytree(STORED / "data", folder)  # whose rule for splitting is then kept
    prepare(source, tmp_path / "wanted")
    wanted = fingerprint(tmp_path / "wanted")
    for how in stopped(lambda: prepare(source, out), out):
        if earlier:
            assert fingerprint(out) in (fingerprint(STORED / "data"), wanted), how
        prepare(source, out)
        assert fingerprint(out) == wanted, how


@pytest.mark.parametrize("earlier", [False, True])
def test_export(tmp_path, earlier):
    source, out = find_checkpoint(STORED / "runs" / "t5"), tmp_path / "out"
    export(source, Location(tmp_path / "wanted"))
    either = [find_checkpoint(place).files for place in (STORED / "export", tmp_path / "wanted")]
    if earlier:
        shutil.copytree(STORED / "export", out)
    for how in stopped(lambda: export(source, Location(out)), out):
        if earlier:
            Checkpoint(Location(out)).verify()
            assert Checkpoint(Location(out)).files in either, how
        if "disk" in how:
            assert contents(out) == (contents(STORED / "export") if earlier else {}), how
        export(source, Location(out))
        assert contents(out) == contents(tmp_path / "wanted"), how


def test_an_export_replaces_another_in_an_object_store():
    out = Location(f"mock:///{uuid.uuid4().hex}")
    for name in ("pcvae", "t5"):
        exported = export(find_checkpoint(STORED / "runs" / name), out, name == "pcvae")
        exported.verify()
        assert {child.name for child in out.children()} == {*exported.files, "checkpoint.json"}


@pytest.mark.parametrize("saved_steps", [0, 2])
def test_checkpoint(toy_data, tmp_path, monkeypatch, saved_steps):
    monkeypatch.setattr(heartbeat, "SILENCE_SECONDS", 0)
    folder, run = tmp_path / "run", Run(Location(tmp_path / "run"))
    quick = {"model": "seq2seq", "validate_every": 1, "validation_size": 2, "max_reply_tokens": 2}
    if saved_steps:
        train_tiny(toy_data, folder, max_steps=saved_steps, **quick)

    def train():
        with tiny_job(toy_data, folder, max_steps=saved_steps + 1, **quick).claimed():
            train_tiny(toy_data, folder, max_steps=saved_steps + 1, **quick)

    outcomes = set()
    for how in stopped(train, folder):
        if saved_steps:
            assert run.latest().progress.step >= saved_steps, how
            assert pcvae.load(folder).reply("Any trains to Ely?", seed=0) is not None
        train()
        assert [record["step"] for record in run.validations()][-1:] == [saved_steps + 1], how
        outcomes.add(run.latest().read(WEIGHTS))
    assert len(outcomes) == 1


def test_saved_chat(tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_HOME", str(shutil.copytree(STORED / "home", tmp_path / "home")))
    (entry,) = saved_chats()
    before = Chat.read(entry.file).messages
    after = [*before, {"role": "user", "content": "One more thing."}]

    def save():
        chat = Chat.read(entry.file)
        chat.messages = after
        chat.save()

    for how in stopped(save, tmp_path / "home"):
        assert [Chat.read(found.file).messages for found in saved_chats()] in ([before], [after]), (
            how
        )
        save()
        assert [Chat.read(found.file).messages for found in saved_chats()] == [after], how
