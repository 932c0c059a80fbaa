"""Real Ray Tune, Ray Train and DeepSpeed, on one cluster that this process drives."""

import json
import re

import psutil
import pytest

import pcvae
from data_prep.storage import Location
from pcvae.recipes.resolve import read_yaml
from pcvae.runs.run import Run
from pcvae.training.job import make_job
from tests.cluster.processes import wait_until
from tests.toy import tiny_job, train_tiny
from tests.tune.study_recipe import arguments, scores, table
from tune.searches.execute import train_population
from tune.searches.setup import set_up_search
from tune.searches.state import Search, Trial
from tune.trials.resources import Resources

pytestmark = pytest.mark.cluster

SHORT = {"max_steps": 12, "validate_every": 6, "log_every": 1, "validation_size": 8}
WEIGHTS = {"lambda1": 1.0, "lambda2": 0.1, "beta": 1.0, "kl_warmup_steps": 0, "clip_norm": 0}
CHANGES = {
    "base": {},
    "lambda1": {"lambda1": 0.25},
    "lambda2": {"lambda2": 0.4},
    "diverging": {"learning_rate": 1e30},
    "beta": {"beta": 0.25},
    "stopped": {},
    "codebook_size": {"codebook_size": 64},
    "printed": {"beta_weights": "codebook"},
    "printed beta": {"beta_weights": "codebook", "beta": 0.25},
    "base again": {},
    "worker killed": {},
    "interrupted": {"max_steps": 10**6, "validate_every": 10**6},
}


def train_workers():
    found = psutil.Process().children(recursive=True)
    return {process.pid for process in found if _is_train_worker(process)}


def _is_train_worker(process):
    try:
        return "RayTrainWorker" in " ".join(process.cmdline())
    except psutil.Error:
        return False


class Script:
    """Each of `CHANGES` in turn, on two workers that fill the cluster."""

    def __init__(self, search):
        self.search, self.errors, self.workers = search, {}, {}
        self.retries, self.builds, self.interrupted = [], [], False

    def job(self, name):
        return self.search.job(Trial(name=name, values=CHANGES[name]))

    def weights(self, name):
        return Run(self.job(name).run).latest().tensors()

    def report(self, name, record):
        kind = record["kind"]
        self.builds += [name] * (kind == "workers")
        if kind == "start":
            self.workers[name] = train_workers()
        if kind == "notice" and "A worker failed" in record["message"]:
            self.retries.append(name)
        if (name, kind) == ("worker killed", "validation") and not self.retries:
            psutil.Process(min(self.workers[name])).kill()
        if kind == "end":
            self.errors[name] = record["error"]
        self.interrupted |= (name, kind) == ("interrupted", "train")


@pytest.fixture(scope="module")
def script(ray, toy_data, tmp_path_factory):
    from ray import tune
    from ray.tune.schedulers import FIFOScheduler

    from tune.trials.runner import run_trials
    from tune.trials.trainable import Work

    class StopsOne(FIFOScheduler):
        def on_trial_result(self, tune_controller, trial, result):
            stops = trial.config["trial"] == "stopped" and "step" in result
            return self.STOP if stops else self.CONTINUE

    choices = {"preset": "tiny", **SHORT, **WEIGHTS}
    script = Script(set_up_search(choices, toy_data, tmp_path_factory.mktemp("script")))
    jobs = {name: script.job(name) for name in CHANGES}
    run_trials(
        lambda config: Work(jobs[config["trial"]]),
        {"trial": tune.grid_search(list(CHANGES))},
        Resources(workers=2).layout(),
        script.report,
        lambda: script.interrupted,
        scheduler=StopsOne(),
        max_concurrent_trials=1,
    )
    return script


def distance(ours, theirs):
    """Outside the codebook, whose size may differ."""
    names = [name for name in ours if name.startswith("backbone.")]
    return max((ours[name] - theirs[name]).abs().max().item() for name in names)


@pytest.mark.parametrize("name", ["lambda1", "lambda2", "beta", "codebook_size"])
def test_each_parameter_changes_the_trained_weights(script, name):
    assert distance(script.weights("base"), script.weights(name)) > 1e-3


def test_beta_as_printed_changes_nothing(script):
    # It scales the codebook's only gradient, and Adam divides the scale out.
    ours, theirs = script.weights("printed"), script.weights("printed beta")
    assert max((ours[name] - theirs[name]).abs().max() for name in ours) < 1e-4


def test_reused_workers_train_as_one_unbroken_process_does(script, toy_data, tmp_path):
    assert len(script.workers["base"]) == 2
    assert script.workers["base again"] == script.workers["base"]
    assert distance(script.weights("base"), script.weights("base again")) == 0
    train_tiny(toy_data, tmp_path, **SHORT, **WEIGHTS)
    assert distance(script.weights("base"), Run(Location(tmp_path)).latest().tensors()) < 1e-3


def test_a_validation_does_not_build_the_model_again(script):
    assert script.builds.count("base") == 1 < len(Run(script.job("base").run).validations())


def test_a_stopped_trial_frees_its_resources(script, ray):
    assert Run(script.job("stopped").run).progress().step == 6
    assert script.errors["codebook_size"] is None  # the next needed every CPU
    wait_until(lambda: ray.available_resources().get("CPU") == 2 and not train_workers())


def test_a_failure_is_reported_and_the_rest_go_on(script):
    failures = {name: error for name, error in script.errors.items() if error}
    assert list(failures) == ["diverging"] and "lower learning_rate" in failures["diverging"]


def test_a_trial_outlives_a_killed_worker(script):
    assert script.retries == ["worker killed"]
    assert distance(script.weights("base"), script.weights("worker killed")) == 0


def test_an_interrupted_trial_saves_between_validations(script):
    assert 0 < Run(script.job("interrupted").run).progress().step < 10**6


def test_pbt_copies_and_mutates(ray, toy_data, tmp_path):
    job = tiny_job(toy_data, tmp_path, **SHORT, **WEIGHTS)
    copies = []

    def report(trial, record):
        if record["kind"] == "copy":
            runs = [Run(job.run / "trials" / name) for name in (trial.name, record["source"])]
            files = ("model.safetensors", "optimizer.safetensors")
            copies.append((record, runs, [list(map(r.latest().read, files)) for r in runs]))

    # Two of five are weak, and at most one of those is the default, which is never replaced.
    best = train_population(job, Resources().layout(), 5, report)

    record, (copy, source), (copied, original) = copies[0]
    assert record["step"] == 6 and copied == original
    assert copy.description()["settings"].items() >= record["to"].items() != record["from"].items()
    ours, theirs = (
        [found["nll_bound"] for found in run.records() if found["kind"] == "validation"]
        for run in (copy, source)
    )
    assert ours[0] == theirs[0] and ours[1] != theirs[1]  # only the mutation can part them
    assert [trial.status for trial in Search.open(job.run).trials] == ["finished"] * 5
    assert Run(best).latest().progress.step == 12


def test_if_every_trial_fails_the_command_gives_the_cause(ray, pcvae_command, toy_data):
    words = ["--preset=tiny", "--trials=2", "--concurrency=1", "--set=learning_rate=1e30"]
    status, _, errors = pcvae_command("tune", "--data", toy_data, "--run=search", *words)
    assert status == 2 and re.search("Every trial failed.*lower learning_rate", errors)
    assert "trial-001 failed" in errors and "Traceback" not in errors


def test_a_search_with_no_preset_trains_the_default_model(ray, pcvae_command, helpdesk_data):
    words = ["tune", f"--data={helpdesk_data}", "--run=search", "--trials=2", "--concurrency=1"]
    words += ["--max-steps=4", "--set=validate_every=4", "--set=validation_size=8", "--json"]
    status, output, errors = pcvae_command(*words)
    assert status == 0, errors
    assert [row["status"] for row in json.loads(output)["leaderboard"]] == ["finished"] * 2
    best = pcvae.load("search")
    assert best.settings.preset == "auto" and best.settings.copying and best.settings.fact_tokens
    assert best.plans
    assert make_job(read_yaml("search/best.yaml"), helpdesk_data).settings == best.settings


def test_a_search_tunes_the_backbones_rate(ray, pcvae_command, toy_data, tiny_t5, tmp_path):
    (tmp_path / "space.yaml").write_text("backbone_learning_rate: [0.001, 0.002]\n")
    words = ["tune", f"--data={toy_data}", "--run=search", f"--backbone={tiny_t5}"]
    words += ["--space=space.yaml", "--preset=tiny", "--max-steps=4"]
    status, _, errors = pcvae_command(*words, "--trials=2", "--concurrency=1")
    assert status == 0, errors
    best = pcvae.load(tmp_path / "search")
    assert best.settings.backbone == tiny_t5
    assert best.settings.backbone_learning_rate in (0.001, 0.002)
    assert best.reply("Any trains to Ely?")


def test_a_search_of_adapters_gives_settings_to_train_with(
    ray, pcvae_command, toy_data, tiny_llama, tmp_path
):
    words = ["tune", f"--data={toy_data}", "--run=search", f"--backbone={tiny_llama}"]
    words += ["--max-steps=2", "--set=validation_size=2", "--metric=rouge_at_3", "--trials=1"]
    status, _, errors = pcvae_command(*words)
    assert status == 0, errors
    best = pcvae.load(tmp_path / "search")
    assert best.plans and best.settings.lora_rank == 16
    (config,) = (tmp_path / "search").glob("best*.yaml")
    assert make_job(read_yaml(str(config)), toy_data).settings == best.settings


def test_a_study_gives_the_same_cells_and_runs_the_population(
    ray, pcvae_command, finished, copy, toy_data
):
    for name, found in scores(copy).items():
        if found["model"] == "pcvae":
            (copy / "out" / "cells" / name).unlink()
    words = arguments(copy, toy_data, "--seeds", "1", "--workers", "1", "--concurrency", "1")
    status, _, errors = pcvae_command(*words)
    assert status == 0, errors
    ours, alone = scores(copy), scores(finished)
    assert len(ours.keys() & alone.keys()) == 3
    for name in ours.keys() & alone.keys():
        assert ours[name]["nll_bound"] == pytest.approx(alone[name]["nll_bound"], rel=1e-3)
    assert table(copy)["PBT"]["status"] == "done"
