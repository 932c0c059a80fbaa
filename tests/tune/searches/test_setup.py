import pytest

from pcvae.errors import DamagedError, RunError
from pcvae.training.job import make_job
from tests.tune.searches.scripted import carry_out
from tune.searches.setup import set_up_search
from tune.searches.space import Range
from tune.searches.state import Search


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("lamda1: [0.1, 1]", "Did you mean 'lambda1'?"),
        ("lamda1: null", "Did you mean 'lambda1'?"),
        ("beta: {min: 2, max: 1}", "2 to 1 is empty"),
        ("beta: {min: 1, max: 1}", "1 to 1 is empty"),
        ("beta: []", "0 values"),
        ("beta: {min: 0, max: 1, log: true}", "cannot reach 0"),
        ("beta: {min: -1, max: 1}", "greater than or equal to 0"),
        ("beta: {min: 1, max: .inf}", "finite"),
        ("beta: {min: 1, maxx: 2}", "Did you mean 'max'?"),
        ("beta: {min: 1}", "no min or no max"),
        ("beta: {min: 1, max: 2, points: 1}", "1 points"),
        ("beta: 0.5", "use --set"),
        ("codebook_size: [8, 8.5]", "valid integer"),
        ("act_targets: {min: any, max: unused}", "not a number"),
        ("max_steps: [10, 20]", "every trial must have the same"),
        ("- beta", "key: value"),
    ],
)
def test_a_wrong_space_fails_before_anything_starts(command, tmp_path, space, message):
    (tmp_path / "space.yaml").write_text(space)
    status, out, err = command("--space space.yaml")
    assert (status, out) == (2, "") and message in err
    assert not (tmp_path / "search").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set bta=1", "Did you mean 'beta'?"),
        ("--metric blue", "Did you mean 'bleu'?"),
        ("--metric loss", "falls when the loss weights do"),
        ("--sampler bayes", "'optuna', 'random' or 'grid'"),
        ("--trials 0", "trials is 0"),
        ("--minutes 0", "minutes is 0"),
        ("--model seq2seq", "nothing to search"),
        ("--scheduler pbt --trials 1", "at least 2 members"),
        ("--workers 0", "at least 1"),
        ("--workers 100000 --set device=cpu", "can never hold a trial of 100000 workers"),
        ("--cpus 100000", "it has room for 0"),
        ("--cpus 1.5", "whole number"),
        ("--cpus nan", "whole number"),
        ("--workers 20 --cpus 0.01 --gpus 0", "cannot share a batch of 16"),
        ("--workers 100 --cpus 0.01 --gpus 1", "can never hold"),
        ("--gpus 2", "more --workers"),
        ("--gpus 0.5 --workers 2", "share a card"),
        ("--gpus 0.5 --set device=cpu", "contradicts"),
    ],
)
def test_a_wrong_option_fails_before_anything_starts(command, tmp_path, arguments, message):
    status, out, err = command(arguments)
    assert (status, out) == (2, "") and message in err
    assert not (tmp_path / "search").exists()


def test_without_the_extra_it_says_what_to_install(command, monkeypatch):
    monkeypatch.setattr("cluster.connection.find_spec", lambda name: None)
    status, _, err = command()
    assert status == 2 and "pip install 'pcvae[cluster]'" in err


def test_a_folder_of_other_things_is_left_alone(command, tmp_path):
    (tmp_path / "search" / "trials").mkdir(parents=True)
    status, _, err = command()
    assert status == 2 and "not a search" in err and (tmp_path / "search" / "trials").exists()


def test_the_default_space_follows_the_model_and_what_is_fixed(planned):
    assert list(planned().space) == ["lambda1", "lambda2", "beta", "codebook_size"]
    assert planned().space["codebook_size"] == Range(min=8, max=8192, log=True)
    assert "beta" not in planned(choices={"beta": 2}).space
    assert "lambda2" not in planned(choices={"model": "pcvae-aca"}).space
    assert list(planned(choices={"model": "cvae"}).space) == ["lambda1"]
    assert list(planned(scheduler="pbt").space) == ["lambda2", "beta"]


def test_under_auto_the_first_trial_is_plain_training_and_the_space_is_wider(
    helpdesk_data, tmp_path
):
    search = set_up_search({}, helpdesk_data, tmp_path / "search")
    four = {"lambda1", "lambda2", "beta", "codebook_size"}
    assert search.space.keys() == four | {"refine_plans", "learning_rate", "dropout"}
    assert search.space["learning_rate"] == Range(min=0.001, max=0.009, log=True)
    plain = make_job({"validate_every": search.settings.validate_every}, helpdesk_data)
    assert search.settings == plain.settings
    still = set_up_search({"refine_plans": False}, helpdesk_data, tmp_path / "search")
    assert still.space.keys() == {"lambda1", "codebook_size", "learning_rate", "dropout"}


def test_a_space_file_adds_changes_and_removes(planned):
    # YAML reads 1e-3 as text, and 1 as a whole number.
    entries = {"learning_rate": {"min": "1e-3", "max": 1}, "beta": None, "lambda1": [1, "1", 2]}
    space = planned(entries).space
    assert space["learning_rate"] == Range(min=0.001, max=1.0) and not space["learning_rate"].whole
    assert space["lambda1"] == [1.0, 2.0] and "beta" not in space and "lambda2" in space


def test_a_population_cannot_vary_a_size(command, tmp_path):
    (tmp_path / "space.yaml").write_text("codebook_size: {min: 8, max: 64}")
    status, _, err = command("--scheduler pbt --space space.yaml")
    assert status == 2 and "PBT cannot vary codebook_size" in err


def test_short_trials_are_validated_often_enough_to_be_stopped(planned):
    search = planned(choices={"max_steps": 30}, interval=10)
    assert (search.settings.validate_every, search.method.interval) == (8, 16)
    assert planned(choices={"max_steps": 30, "validate_every": 30}).settings.validate_every == 30


def test_only_the_budgets_may_change_once_something_is_saved(planned, toy_data):
    from tests.toy import train_tiny

    search = planned()
    trial = search.add({name: getattr(search.settings, name) for name in search.space})
    search.save()
    assert planned(metric="bleu").method.metric == "bleu"  # nothing would be lost yet

    train_tiny(toy_data, search.run_of(trial), max_steps=1)
    again = planned(trials=40, minutes=5)
    assert (again.trials, again.method.trials, again.space) == ([trial], 40, search.space)
    for change, message in [
        ({"metric": "bleu"}, "metric was 'score' and is now 'bleu'"),
        ({"choices": {"max_steps": 7}}, "max_steps was .* and is now 7"),
        ({"entries": {"beta": [1, 2]}}, "beta was searched over .* and is now over"),
    ]:
        with pytest.raises(RunError, match=message):
            planned(**change)
    with pytest.raises(RunError, match="not a run"):
        make_job({}, toy_data, search.location)


def test_a_damaged_record_is_named(planned):
    search = planned()
    search.save()
    file = search.location / "search.json"
    file.write_json(file.read_json() | {"trials": [{"name": "trial-000"}]})
    with pytest.raises(DamagedError, match=r"trials\.0\.values"):
        Search.open(search.location)


@pytest.mark.parametrize("way", ["../../mine", "absolute", "link"])
def test_a_stored_trial_cannot_lead_outside_its_search(planned, command, tmp_path, way):
    search, mine = planned(trials=3), tmp_path / "mine"
    carry_out(search, lambda settings, step: 1.0, trials=2)
    (mine / "checkpoints").mkdir(parents=True)
    if way == "link":
        search.run_of(search.trials[1]).remove()
        search.run_of(search.trials[1]).local_path.symlink_to(mine)
    else:
        search.trials[1].name = str(mine) if way == "absolute" else way
        search.save()
    status, _, err = command()
    assert status == 2 and ("trial-001 is a link" if way == "link" else "search.json") in err
    assert (mine / "checkpoints").exists()
