"""`tune/search.py` as a real process. Most tests share one search, which is killed and resumed."""

import json
import re
import sys
from types import SimpleNamespace

import psutil
import pytest

import pcvae
from data_prep.storage import Location
from pcvae.runs.heartbeat import last_beat
from pcvae.runs.run import Run
from tests.client.chat.driver import SEED, chatting
from tests.cluster.processes import Command, ray_head, run
from tune.searches.state import Search

pytestmark = pytest.mark.cluster

TRIALS = 8


def written(search, trials):
    files = [search.run_of(trial).local_path / "metrics.jsonl" for trial in trials]
    return [(file.stat().st_mtime_ns, file.read_bytes()) for file in files]


@pytest.fixture(scope="module")
def resumed(toy_data, tmp_path_factory):
    folder = Location(tmp_path_factory.mktemp("searches") / "toy")
    words = ["tune/search.py", "--data", toy_data, "--run", folder, "--preset", "tiny"]
    words += ["--trials", TRIALS, "--max-steps", 40, "--metric", "nll_bound", "--json"]

    def ended():
        search = Search.open(folder)
        return [trial for trial in search.trials if trial.status != "unfinished"] if search else []

    # The cluster holds one trial, so the second command runs only if the first left nothing held.
    with ray_head("--num-cpus=1", "--num-gpus=0") as head:
        variables = {"PCVAE_HOME": str(folder.parent / "home")}
        submit = ["ray", "job", "submit", "--runtime-env-json", json.dumps({"env_vars": variables})]
        with Command([*submit, "--", "python", *words], head.jobs_environment) as job:
            job.wait_for(lambda: len(ended()) >= 2)
            psutil.Process(last_beat(folder)["pid"]).kill()
            job.finish(status=1)
        early = ended()
        before = written(Search.open(folder), early)
        output = run([sys.executable, *words], head.environment)
    result = json.loads(re.search(r"^\{.*\}$", output, re.M)[0])
    search = Search.open(folder)
    return SimpleNamespace(search=search, early=early, before=before, output=output, result=result)


def test_a_killed_search_resumes_without_repeating_finished_trials(resumed):
    search, early = resumed.search, resumed.early
    assert 2 <= len(early) < TRIALS == len(search.trials) == resumed.result["trials"]
    assert search.trials[: len(early)] == early and written(search, early) == resumed.before
    assert not any(f"{trial.name} begins" in resumed.output for trial in early)
    assert {trial.status for trial in search.trials} <= {"finished", "stopped"}


def test_weak_trials_stop_training_and_losers_are_pruned(resumed):
    search = resumed.search
    assert (search.trials[0].status, search.trials[0].step) == ("finished", 40)
    stopped = [trial for trial in search.trials if trial.status == "stopped"]
    assert stopped
    for trial in stopped:
        assert Run(search.run_of(trial)).records()[-1]["step"] == trial.step < 40
    kept = {trial.name for trial in search.trials if Run(search.run_of(trial)).has_checkpoint()}
    assert kept == {"trial-000", resumed.result["best_trial"]}


async def test_the_chat_opens_the_best_checkpoint(resumed):
    search = resumed.search
    best = Run(search.run_of(search.best())).best()
    assert all(getattr(best.settings, k) == v for k, v in resumed.result["best"].items())
    async with chatting(search.location) as user:
        await user.send("Any trains to Ely?")
        assert user.turns[1] == pcvae.load(best.location).reply(user.turns[:1], seed=SEED)
