import io

from rich.console import Console

from tests.tune.searches.scripted import validation
from tune.searches.display import Display
from tune.searches.schedule import Halving


def test_a_terminal_gets_a_live_table(planned, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    terminal = Console(file=screen, force_terminal=True, width=100, height=24, color_system=None)
    monkeypatch.setattr("tune.searches.display.log", terminal)
    search = planned(trials=2, sampler="random")
    with Display(search) as display:
        schedule = Halving(search, display)
        _, second = (schedule.next_segment().job for _ in range(2))
        schedule.on_record(second, validation(50, 7.25))
        schedule.on_record(second, {"kind": "train", "step": 60})
        display._drawn_at = float("-inf")
        display.refresh()
        _, leader, default, footer = (line.split() for line in screen.getvalue().splitlines())
    assert leader[:3] == ["trial-001", "training", "60"] and "7.25" in leader
    assert default[:3] == ["default", "starting", "0"] and footer[:3] == ["0", "of", "2"]
