"""The commands of docs/tutorial.md and docs/monthly.md, run as a reader would run them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.chat import Terminal
from tests.cluster.processes import Command

DOCS = Path(__file__).parents[1] / "docs"


def blocks(name):
    page = (DOCS / name).read_text(encoding="utf-8")
    return re.findall(r"^```\w+\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)


@pytest.mark.cluster
def test_the_tutorial_leads_from_a_csv_to_a_chat_and_an_update(tmp_path, monkeypatch):
    *commands, chat, policy = blocks("tutorial.md")
    (tmp_path / "docs").symlink_to(DOCS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    done = subprocess.run(["sh", "-ec", "".join(commands)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "The preset auto chose" in done.stderr
    three = json.loads(done.stdout.splitlines()[-1])["suggestions"]
    assert len({each["plan"] for each in three}) == 3
    assert all("Z90210" in each["reply"] and "Friday" in each["reply"] for each in three)
    assert any("Noor O'Brien" in each["reply"] for each in three)
    assert [each["unsupported"] for each in three] == [[], [], []]

    with Terminal(["sh", "-ec", f"exec {chat}"], os.environ) as tty:
        tty.read_until("Haddad")
        tty.write("Where is my order Z90210?\r")
        tty.read_until("Suggestions (")
        assert tty.quit() == 0

    changed = subprocess.run(["sh", "-ec", policy], capture_output=True, text=True).stdout
    assert "The $19.99 will reach you within ten days." in changed and "week" not in changed

    serve, post, learn, compare, threshold = blocks("monthly.md")
    with Command(["sh", "-ec", f"exec {serve.strip()} --port 0"], os.environ, tmp_path) as server:
        exec(post.replace("8000", server.wait_for(r"127.0.0.1:(\d+)/v1")[1]), {})
    assert "Sorry for the wait!" in (tmp_path / "feedback.jsonl").read_text()
    done = subprocess.run(["sh", "-ec", learn + compare], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "It now says" in done.stdout and "0 of 2 cases fail" in done.stdout
    done = subprocess.run(["sh", "-ec", threshold], capture_output=True, text=True)
    assert done.returncode == 1 and "No threshold" in done.stdout
