"""Whatever stored file is damaged, a command works or names it, and no sound weights are lost."""

import shutil
import sys

import pytest

from client.chat.errors import ChatError
from client.chat.store import Chat, saved_chats
from pcvae.runs.checkpoint import WEIGHTS
from tests.faults import damaged
from tests.release.program import STORED

INSPECT, REPLY = "inspect {}", "reply {} --set max_reply_tokens=2"
EXPORT, EXPORT_LAST = "export {} --out out --with-examples", "export {} --out out --last"
RESUME = "train --run {} --data data --workers 0 --max-steps 81"
GO_BACK = RESUME.replace("81", "41")  # one step after the checkpoint before
TRAIN = "train --data {} --preset tiny --workers 0 --max-steps 1 --set validation_size=2"
EVALUATE = "evaluate export --data data --limit 2 --device cpu"


def weights_in(folder):
    return {file.read_bytes() for file in folder.rglob(WEIGHTS)}


# Slow commands get a sample of the fields, and quick ones more of those with no checksum.
@pytest.mark.parametrize(
    ("name", "files", "fields", "commands"),
    [
        ("data", "*", 1, [INSPECT, "inspect {} --dump", TRAIN, EVALUATE]),
        ("data", "manifest.json", 40, [INSPECT]),
        ("runs/pcvae", "*", 1, [INSPECT, REPLY, EXPORT_LAST]),
        ("runs/pcvae", "step-00000080/*", 1, [GO_BACK]),
        ("runs/seq2seq", "run.json", 12, [RESUME]),
        ("runs/seq2seq", "metrics.jsonl", 2, [RESUME]),
        ("runs/pcvae", "*80/checkpoint.json", None, [INSPECT, EXPORT]),
        ("runs/pcvae", "metrics.jsonl", None, [INSPECT]),
        ("runs/t5", "checkpoints/*/*.json", 1, [REPLY]),
        ("export", "*", 3, [INSPECT, REPLY, EXPORT, EVALUATE]),
    ],
)
def test_a_command_works_or_names_the_damaged_file(
    pcvae_command, tmp_path, monkeypatch, name, files, fields, commands
):
    for part in {name, "data", "export"}:
        shutil.copytree(STORED / part, tmp_path / part)
    (tmp_path / "typed.txt").write_text("Any trains to Ely?\n")
    folder = tmp_path / name
    for file, how in damaged(folder, files, fields):
        sound = weights_in(folder / "checkpoints" / "step-00000080")  # older ones may be pruned
        for command in commands:
            with open(tmp_path / "typed.txt") as typed:
                monkeypatch.setattr(sys, "stdin", typed)
                status, _, errors = pcvae_command(*command.format(name).split())
            assert status == 0 or (status == 2 and file.name in errors), (file, how, errors)
        assert sound <= weights_in(folder), (file, how)


def test_a_saved_chat_opens_or_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_HOME", str(shutil.copytree(STORED / "home", tmp_path / "home")))
    for file, how in damaged(tmp_path / "home"):
        for entry in saved_chats():
            if entry.turns is None:
                with pytest.raises(ChatError, match=file.name):
                    Chat.read(entry.file)
            else:
                assert len(Chat.read(entry.file).messages) == entry.turns >= 3, how
