import csv
import json
import os
import signal
from statistics import fmean, stdev

import pytest

import pcvae
from pcvae.errors import TrainingError
from pcvae.training.loop import Trainer
from tests.faults import damaged
from tests.toy_dialogues import write_dialogues
from tests.tune.study_recipe import ODD, STUDY, arguments, cell_files, scores, table
from tune.studies import report
from tune.studies.definition import load_study


def test_an_interrupted_study_finishes_without_repeating_a_cell_or_a_step(
    pcvae_command, finished, toy_data, tmp_path, monkeypatch
):
    steps, take_step = [], Trainer.take_step

    def counted(trainer, parts):
        [(_, step)] = parts
        if "pcvae-estimate-" not in str(trainer.job.run):
            steps.append((trainer.settings.model, trainer.settings.seed, step.number))
            if steps[-1] == ("pcvae", 0, 1):
                os.kill(os.getpid(), signal.SIGINT)
        take_step(trainer, parts)

    monkeypatch.setattr(Trainer, "take_step", counted)
    status, _, errors = pcvae_command(*arguments(tmp_path, toy_data))
    before = cell_files(tmp_path)
    assert (status, len(before), len(steps)) == (130, 1, 6)
    assert "Repeat the command" in errors
    assert [table(tmp_path)[name]["status"] for name in ("Plain", f"'{ODD}")] == [
        "1 of 2",
        "not run",
    ]

    status, _, errors = pcvae_command(*arguments(tmp_path, toy_data))
    assert status == 0
    assert "1 finished, 3 to do" in errors
    assert len(steps) == len(set(steps)) == 16
    assert before.items() < cell_files(tmp_path).items()
    assert scores(tmp_path) == scores(finished)


@pytest.mark.slow
def test_separate_processes_give_the_same_cells(pcvae_command, finished, copy, toy_data):
    for name in list(cell_files(copy))[:2]:
        (copy / "out" / "cells" / name).write_text("{")  # a damaged cell is run again
    assert pcvae_command(*arguments(copy, toy_data, "--concurrency", "2"))[0] == 0
    assert scores(copy) == scores(finished)


def test_a_cell_is_small_and_tells_no_path(finished, toy_data):
    for content in cell_files(finished).values():
        cell = json.loads(content)
        assert len(content) < 16_000
        assert str(finished.parent) not in content.decode()
        assert (cell["format_version"], cell["steps"]) == (1, 4)
        model, (sample, *_) = pcvae.load(finished / "out" / "runs" / cell["run"]), cell["samples"]
        assert sample["reply"] == model.reply(sample["context"], seed=0)


def test_the_table_holds_each_rows_mean_and_spread(finished):
    rows = table(finished)
    bounds = [s["nll_bound"] for s in scores(finished).values() if s["model"] == "seq2seq"]
    assert float(rows["Plain"]["nll_bound"]) == pytest.approx(fmean(bounds))
    assert float(rows["Plain"]["nll_bound_spread"]) == pytest.approx(stdev(bounds))
    assert stdev(bounds) > 0
    assert {"Plain, top-p + consensus", "Human", "Random reply", "tf-idf retrieval"} < rows.keys()
    assert rows["Acts"]["status"] == "needs dialogue acts"
    assert rows["PBT"]["status"] == "not run: needs Ray"


def test_the_report_needs_only_the_cells_and_keeps_published_figures_apart(pcvae_command, copy):
    made = {file: file.read_bytes() for file in (copy / "out").glob("mine-*")}
    for file in made:
        file.unlink()
    assert pcvae_command("study", "mine.yaml", "--out", "out", "--report")[0] == 0
    assert {file: file.read_bytes() for file in made} == made
    assert sorted(file.suffix for file in made) == [".csv", ".md", ".png"]
    ours, theirs = (copy / "out" / "mine-data.md").read_text().split("## Published")
    assert "99.9" in theirs and "Theirs" not in ours
    for part in ("4 steps of 16", "12 replies a row", "over seeds", "## Replies", r"=A\|\*b\*"):
        assert part in ours


def test_without_matplotlib_the_tables_are_still_written(pcvae_command, copy, monkeypatch):
    monkeypatch.setattr(report, "find_spec", lambda name: None)
    assert pcvae_command("study", "mine.yaml", "--out", "out", "--report")[0] == 0
    assert "need matplotlib" in (copy / "out" / "mine-data.md").read_text()


def test_a_damaged_outline_is_named_and_a_damaged_cell_is_missing(pcvae_command, copy, monkeypatch):
    monkeypatch.setattr(report, "find_spec", lambda name: None)
    outlines, cells, whole = copy / "out" / "plans", copy / "out" / "cells", table(copy)
    for _, how in damaged(outlines, fields=12):
        status, _, errors = pcvae_command("study", "mine.yaml", "--out", "out", "--report")
        assert status == 0 or (status == 2 and str(outlines) in errors), how
    for name in (min(cell_files(copy)), "baselines-*"):
        before = {file: json.loads(file.read_bytes()) for file in cells.glob(name)}
        for file, how in damaged(cells, name, fields=15):
            assert pcvae_command("study", "mine.yaml", "--out", "out", "--report")[0] == 0, how
            same = "null" in how and json.loads(file.read_bytes()) == before[file]
            assert same or "checksum" in how or table(copy) != whole, how


def test_a_sweep_is_drawn_and_reuses_the_cell_that_it_shares(pcvae_command, copy, toy_data):
    sweep = "grid: {codebook_size: [4, default]}\npictures: {P: {x: codebook_size, y: [bleu, kl]}}"
    (copy / "sweep.yaml").write_text(STUDY.partition("seeds")[0] + sweep)
    status, _, errors = pcvae_command(
        "study", "sweep.yaml", *arguments(copy, toy_data, "--seeds", "1")[2:]
    )
    assert status == 0
    assert "2 in all, 1 finished, 1 to do" in errors
    assert (copy / "out" / "sweep-data-P.png").read_bytes().startswith(b"\x89PNG")


def test_a_failing_cell_does_not_cost_the_others(pcvae_command, toy_data, tmp_path, monkeypatch):
    train = Trainer.train

    def diverging(trainer, *rest):
        if trainer.settings.model == "seq2seq":
            raise TrainingError("It diverged.")
        return train(trainer, *rest)

    monkeypatch.setattr(Trainer, "train", diverging)
    status, _, errors = pcvae_command(*arguments(tmp_path, toy_data, "--seeds", "1"))
    assert status == 2
    assert "It diverged." in errors
    assert [found["model"] for found in scores(tmp_path).values()] == ["pcvae"]


def test_every_model_of_the_main_study_fills_its_row(pcvae_command, tmp_path):
    data = write_dialogues(tmp_path)
    scale = "--preset tiny --seeds 1 --max-steps 2 --limit 4 --set max_reply_tokens=3 --workers 0"
    assert pcvae_command("study", "main", "--data", data, *scale.split())[0] == 0
    with open(tmp_path / "studies" / "main-data.csv") as file:
        rows = {row["system"]: row for row in csv.DictReader(file)}
    for label in load_study("main").rows:
        assert float(rows[label]["nll_bound"]) >= float(rows[label]["reconstruction"]) > 0


def test_a_dry_run_of_the_built_in_studies_trains_nothing(pcvae_command, toy_data, tmp_path):
    options = ("--data", toy_data, "--preset", "tiny", "--workers", 0, "--dry-run")
    assert pcvae_command("study", "main", "remedies", "nexus-ratio", *options)[0] == 0
    assert not (tmp_path / "studies" / "cells").exists()
    assert "| PCVAE | not run |" in (tmp_path / "studies" / "main-data.md").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mian", "Did you mean 'main'"),
        ("main --preset smal", "Did you mean 'small'"),
        ("main --only cvea", "no row of main"),
        ("main --data nowhere", "no prepared data"),
        ("main --split dev", "'validation'"),
        ("main --report", "Run it first"),
    ],
)
def test_a_mistake_gets_one_message_and_stores_nothing(pcvae_command, tmp_path, words, cause):
    # With a folder that is not there, no mistake can end in a corpus being fetched.
    status, _, errors = pcvae_command("study", *words.split(), "--data", "absent", "--workers", 0)
    assert status == 2
    assert cause in errors
    assert not list(tmp_path.iterdir())


def test_the_backbones_study_runs_on_a_folder(toy_data, tiny_t5, tmp_path, pcvae_command):
    brief = ["--preset", "tiny", "--max-steps", "2", "--set", "max_reply_tokens=4", "--limit", "4"]
    where = ["--data", toy_data, "--out", tmp_path, "--backbone", tiny_t5, "--workers", "0"]
    status, _, errors = pcvae_command("study", "backbones", "--seeds", "1", *brief, *where)
    assert status == 0, errors
    with open(tmp_path / "backbones-data.csv") as file:
        rows = {row["system"]: row for row in csv.DictReader(file)}
    assert float(rows["With prior context"]["code_cost"]) > 0
    assert float(rows["Without prior context"]["reconstruction"]) > 0
