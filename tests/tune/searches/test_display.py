import io

from rich.console import Console

from tests.tune.searches.scripted import validation
from tune.searches.display import Display
from tune.searches.recorder import Recorder


def test_a_terminal_gets_a_live_table(planned, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    terminal = Console(file=screen, force_terminal=True, width=100, height=24, color_system=None)
    monkeypatch.setattr("tune.searches.display.log", terminal)
    search = planned(trials=2, sampler="random")
    with Display(search) as display:
        record = Recorder(search, display)
        for weight in (1, 2):
            values = {"lambda1": weight, "lambda2": 0.05, "beta": 1, "codebook_size": 16}
            record(search.add(values).name, {"kind": "begin"})
        record("trial-001", validation(50, 7.25))
        record("trial-001", {"kind": "train", "step": 60})
        display._drawn_at = float("-inf")
        display.refreshing(lambda: False)
        _, leader, default, footer = (line.split() for line in screen.getvalue().splitlines())
    assert leader[:3] == ["trial-001", "training", "60"] and "7.25" in leader
    assert default[:3] == ["default", "starting", "0"] and footer[:3] == ["0", "of", "2"]
