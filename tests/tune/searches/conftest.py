import sys

import pytest

from client.cli import main
from tune.searches.setup import set_up_search


@pytest.fixture
def planned(toy_data, tmp_path):
    def plan(entries=None, choices=None, **method):
        choices = {"preset": "tiny", "device": "cpu", **(choices or {})}
        return set_up_search(choices, toy_data, tmp_path / "search", entries, **method)

    return plan


@pytest.fixture
def command(toy_data, tmp_path, monkeypatch, capsys):
    """`pcvae tune` in this process, for commands that must not reach Ray."""

    def refuse(**options):
        pytest.fail("Ray was started")

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr("tune.searches.execute.connect", refuse)

    def run(arguments=""):
        usual = ["--data", str(toy_data), "--run", "search", "--preset", "tiny"]
        monkeypatch.setattr(sys, "argv", ["pcvae", "tune", *usual, *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
