"""Whatever stored file is damaged, a command gives its usual output or names the file, and no
sound weights are lost."""

import shutil
import sys

import pytest

from client.chat.store import Chat, saved_chats
from client.errors import ChatError
from pcvae.runs.checkpoint import WEIGHTS
from tests.faults import contents, damaged, restore
from tests.release.program import STORED

pytestmark = pytest.mark.slow

INSPECT, REPLY = "inspect {}", "reply {} --seed 0 --set max_reply_tokens=2"
EXPORT, EXPORT_LAST = "export {} --out out --with-examples", "export {} --out out --last"
RESUME = "train --run {} --data data --workers 0 --max-steps 81"
GO_BACK = RESUME.replace("81", "41")  # one step after the checkpoint before
TRAIN = "train --data {} --run new --preset tiny --workers 0 --max-steps 1 --set validation_size=2"
EVALUATE = "evaluate export --data data --limit 2 --device cpu"
# These leave what a sound run may have written, in files with no checksum, so none can be noticed.
WELL_FORMED = {
    "checkpoint.json": [f"progress > {key} null" for key in ("last_loss", "score", "best_score")],
    "metrics.jsonl": [
        "kl removed",
        "codewords_used removed",
        "codewords_used > 0 removed",
        "code_perplexity removed",
        "code_perplexity > 0 removed",
    ],
}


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

    def outcome(command):
        """The status, what was printed and exported, and the messages."""
        for made in ("out", "new"):
            shutil.rmtree(tmp_path / made, ignore_errors=True)
        with open(tmp_path / "typed.txt") as typed:
            monkeypatch.setattr(sys, "stdin", typed)
            status, printed, errors = pcvae_command(*command.format(name).split())
        return status, (printed, contents(tmp_path / "out")), errors

    whole = contents(folder)
    undamaged = {command: outcome(command)[1] for command in commands}
    restore(folder, whole)
    for file, how in damaged(folder, files, fields):
        sound = weights_in(folder / "checkpoints" / "step-00000080")  # older ones may be pruned
        for command in commands:
            status, output, errors = outcome(command)
            is_named = status in (0, 2) and file.name in errors
            is_harmless = output == undamaged[command] or how in WELL_FORMED.get(file.name, ())
            assert is_named or (status == 0 and is_harmless), (file, how, command, errors)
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
