"""A search that is stopped at each file operation, and one whose record is damaged."""

import json

import pytest

from tests.faults import contents, damaged, stopped
from tests.tune.searches.scripted import carry_out
from tune.searches.leaderboard import write_results
from tune.searches.state import Search

SPACE = {"lambda1": [0.25, 8], "lambda2": None, "codebook_size": None}


def score(settings, step):
    return settings.lambda1 * step


@pytest.fixture
def search_to(planned, monkeypatch):
    monkeypatch.setattr("pcvae.runs.heartbeat.SILENCE_SECONDS", 0)
    for picture in ("effects", "front"):  # slow, and written as the other results are
        monkeypatch.setattr(f"tune.searches.pictures.{picture}", lambda search: b"")

    def go_on(trials):
        choices = {"max_steps": 2, "validate_every": 2}
        search = planned(SPACE, choices, trials=trials, scheduler="none")
        carry_out(search, score)
        write_results(search)
        return search

    return go_on


def test_a_stopped_search_keeps_its_best_and_can_be_repeated(search_to):
    first = search_to(2)
    folder, ends = first.location.local_path, []
    for how in stopped(lambda: ends.append(search_to(4).trials), folder, most=12):
        found = Search.open(first.location)
        assert found.trials[:2] == first.trials, how
        assert (found.run_of(found.best()) / "checkpoints" / "weights").exists(), how
        assert {trial.status for trial in search_to(4).trials} == {"finished"}, how
        assert len(Search.open(first.location).trials) == 4, how
    assert len(ends[0]) == 4


def test_a_damaged_record_works_or_is_named_and_costs_no_weights(search_to, command):
    folder, statuses = search_to(3).location.local_path, set()
    weights = {name for name in contents(folder) if name.name == "weights"}
    for file, how in damaged(folder, "search.json", fields=50):
        status, _, errors = command("--json")
        assert status == 0 or (status == 2 and file.name in errors), how
        assert weights <= contents(folder).keys(), how
        statuses.add(status)
    assert weights and 2 in statuses


@pytest.mark.parametrize(
    "edit",
    [
        lambda search: search["method"].pop("metric"),
        lambda search: search["space"]["beta"].pop("log"),
        lambda search: search["trials"][1].pop("status"),
        lambda search: search["trials"][1]["values"].update(beta="seven"),
        lambda search: search["trials"][1]["validations"][0].pop("score"),
        lambda search: search["trials"].clear(),
    ],
)
def test_a_lost_field_does_not_take_its_default(search_to, command, edit):
    file = search_to(2).location.local_path / "search.json"
    edit(content := json.loads(file.read_text()))
    file.write_text(json.dumps(content))
    status, _, errors = command()
    assert status == 2 and "search.json is damaged" in errors
