import csv
import json

import pytest

from pcvae.errors import TrainingError
from pcvae.recipes.resolve import read_yaml, resolve
from tests.tune.searches.scripted import carry_out
from tune.searches.execute import check_outcome, has_work
from tune.searches.pictures import unbeaten
from tune.searches.recorder import Recorder

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_repeating_a_finished_command_makes_the_results_without_ray(planned, command, tmp_path):
    entries = {"lambda1": [0.25, 0.5, 8], "lambda2": None, "codebook_size": None}
    search = planned(entries, {"max_steps": 40, "dropout": 0.1}, trials=6, sampler="grid")
    carry_out(search, lambda s, step: None if s.lambda1 == 8 else step / s.lambda1)

    status, out, _ = command("--json")
    result, folder = json.loads(out), tmp_path / "search"
    assert (status, result["trials"], result["best"]["lambda1"]) == (0, 6, 0.25)
    assert result["best"].keys() == {"lambda1", "lambda2", "beta", "codebook_size"}
    default = 40 / search.settings.lambda1
    assert result["against_default"] == {"step": 40, "best": 160, "default": default}

    rows = list(csv.DictReader((folder / "leaderboard.csv").read_text().splitlines()))
    assert [row["trial"] for row in rows] == [row["trial"] for row in result["leaderboard"]]
    assert (rows[0]["lambda1"], rows[0]["score"]) == ("0.25", "160.0")
    assert (rows[-1]["status"], rows[-1]["error"]) == ("failed", "'=It diverged.")
    winner = search.job(search.best()).settings
    assert resolve(read_yaml(folder / "best.yaml") | {"device": "cpu"}) == winner
    for name in ("effects.png", "front.png"):
        assert (folder / name).read_bytes().startswith(b"\x89PNG")


def test_the_front_holds_the_points_that_none_beats():
    points = [(0.2, 5), (0.9, 1), (0.5, 4), (0.5, 3), (0.4, 4), (0.1, 2)]
    assert unbeaten(points) == [(0.9, 1), (0.5, 4), (0.2, 5)]


def test_if_all_fail_the_cause_is_given_and_a_repeat_tries_again(planned):
    search = planned(trials=2)
    carry_out(search, lambda settings, step: None)
    with pytest.raises(TrainingError, match=r"Every trial failed.*It diverged"):
        check_outcome(search)
    search = planned()
    assert has_work(search)
    carry_out(search, lambda settings, step: 1.0)
    assert [trial.status for trial in search.trials] == ["finished", "finished"]


def test_time_counts_over_every_resumption(planned):
    search = planned(minutes=1)
    search.seconds = 61
    assert Recorder(search).must_stop()
    search.save()
    assert not has_work(planned()) and has_work(planned(minutes=2))
