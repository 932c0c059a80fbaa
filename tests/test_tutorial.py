"""The commands of docs/tutorial.md, run as a reader would run them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.chat import Terminal

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.cluster
def test_the_tutorial_leads_from_a_csv_to_a_chat(tmp_path, monkeypatch):
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    *commands, chat, policy = re.findall(r"^```sh\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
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
