"""The code blocks of docs/extending.md, run as a reader would run them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.chat import Terminal
from tests.toy import REPLIES

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.cluster
def test_the_page_adds_a_model_trains_it_on_two_workers_and_chats(toy_data, tmp_path, monkeypatch):
    (model,), (train, reply, chat) = blocks("python"), blocks("sh")
    (tmp_path / "styles.py").write_text(model)
    (tmp_path / "data").symlink_to(toy_data)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PCVAE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # a machine may have only one card
    monkeypatch.delenv("RAY_ADDRESS", raising=False)

    done = subprocess.run(["sh", "-ec", train + reply], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert "2 workers on CPU" in done.stderr
    answer = json.loads(done.stdout.splitlines()[-1])
    assert answer["reply"] and answer["codes"][0] in range(4)

    exports = train.splitlines()[0]
    with Terminal(["sh", "-ec", f"{exports}\nexec {chat}"], os.environ) as tty:
        tty.read_until("Type a message")
        tty.write("Any trains to Ely?\r")
        tty.read_until("Alternatives (")
        assert tty.quit() == 0
    (saved,) = (tmp_path / "home").rglob("*.jsonl")
    question, answer = (turn["content"] for turn in json.loads(saved.read_text())["messages"])
    assert question in REPLIES and answer
