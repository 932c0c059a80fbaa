"""What release 0.1.0 stored opens, replies as it did, and resumes to the same weights."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load

from client.chat.store import Chat, saved_chats
from data_prep.dataset import PreparedData
from data_prep.storage import Location
from pcvae.backbones.spec import load_spec
from pcvae.models.baselines import dcvae
from pcvae.models.build import restored_model
from pcvae.models.likelihood import likelihood
from pcvae.runs.run import Run
from tests.release import program
from tests.release.compare import assert_keeps, expected, keys

pytestmark = pytest.mark.usefixtures("stored")

every_run = pytest.mark.parametrize("name", program.RUNS)

# What a new run takes from its data or its backbone, with no random number.
NOT_TRAINED = {"latent.acts", "latent.words.idf", "latent.words.clusters", "backbone.word_size"}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@every_run
def test_a_run_replies_as_it_did(name):
    assert_keeps(program.replies(f"runs/{name}"), expected("runs")[name]["replies"])


@every_run
def test_a_run_resumes_to_the_same_weights_and_losses(name, stored):
    run = f"runs/{name}"
    before = load(program.weights(run))
    program.resume(run)
    assert_keeps(program.loss_curve(run), expected("runs")[name]["curve"])
    now = load(program.weights(run))
    released = load((stored / "resumed" / f"{name}.safetensors").read_bytes())

    def distance(weights):
        real = [key for key in released if released[key].is_floating_point()]
        gaps = [weights[key].nan_to_num() - released[key].nan_to_num() for key in real]
        return torch.cat([gap.flatten() for gap in gaps]).norm()

    assert now.keys() == released.keys()
    assert distance(now) < 1e-3 * distance(before)


def settle_ties_as_the_release_did(monkeypatch):
    """DCVAE gives a zero vector to a word that no reply has, and a unit vector to any other. Such a
    word is equally far from all of k-means' first centres, so rounding chooses its cluster."""
    released = load(program.weights("runs/dcvae"))["latent.words.clusters"].numpy()
    k_means, rng = dcvae._k_means, np.random.default_rng(0)

    def as_released(vectors, count):
        # About every second rounding gives the release's clusters.
        errors = rng.normal(0, 1e-6, (40, *vectors.shape)).astype(vectors.dtype)
        assert any(np.array_equal(k_means(vectors * (1 + e), count), released) for e in errors)
        return released

    monkeypatch.setattr(dcvae, "_k_means", as_released)


@every_run
@pytest.mark.slow
def test_a_new_run_has_the_same_losses_with_the_released_weights(name, monkeypatch):
    """The release stored no first weights, but it validated its last ones."""
    if name == "dcvae":
        settle_ties_as_the_release_did(monkeypatch)
    program.train(name, "again", program.FIRST_STEPS)
    (first,), released_first = program.loss_curve("again"), expected("runs")[name]["curve"][0]
    assert_keeps(keys(first), keys(released_first))
    assert_keeps(first, {key: released_first[key] for key in ("step", "epoch", "learning_rate")})

    new, released = Run(Location("again")).latest(), Run(Location(f"runs/{name}"))
    weights = released.latest().tensors()
    for key in weights.keys() & NOT_TRAINED:
        torch.testing.assert_close(new.tensors()[key], weights[key])
    model = restored_model(load_spec(new), weights)
    held_out = model.backbone.examples(PreparedData("data"), "validation")
    losses = likelihood(model, held_out, range(len(held_out))).figures()
    validation = released.validations()[-1]
    assert_keeps(losses, {key: validation[key] for key in losses})


def test_an_export_replies_as_its_run_did_and_can_be_replaced():
    assert_keeps(program.replies("export"), expected("runs")["pcvae"]["replies"])
    program.command("export", "runs/t5", "--out", "export", "--with-examples")
    assert_keeps(program.replies("export"), expected("runs")["t5"]["replies"])


@pytest.mark.parametrize("source", expected("prepared"))
def test_the_same_file_is_prepared_to_the_same_fingerprint(source):
    # Dialogues with an id are now split by it, so that they keep their split when they grow.
    options = ["--split-by=text"] if source == "table.csv" else []
    now = program.prepared(f"sources/{source}", "again", *options)
    assert_keeps(now, expected("prepared")[source])


def test_a_run_resumes_on_data_that_was_prepared_again():
    program.prepared("sources/dialogues", "again")
    program.command("train", "--run=runs/seq2seq", "--data=again", "--workers=0", "--max-steps=85")
    assert_keeps(program.loss_curve("runs/seq2seq"), expected("runs")["seq2seq"]["curve"][:-1])


def test_commands_print_what_they_did_and_change_nothing(stored):
    before = contents(stored)
    assert_keeps(program.printed(), expected("printed"))
    assert contents(stored) == before


def test_scores_keep_their_keys_and_values():
    now, released = program.scores(), expected("scores")
    assert_keeps(keys(now), keys(released))
    for way, scores in released.items():
        steady = scores.keys() & {"bleu", "distinct_1", "distinct_2", "dull_rate", "nll_bound"}
        assert_keeps(now[way], {name: scores[name] for name in steady}, way)


def test_a_search_gives_its_results_and_its_best_model(stored):
    released = json.dumps(expected("search")).replace(program.MADE_IN, str(stored))
    now = {"summary": program.search(), "replies": program.replies("search")}
    assert_keeps(now, json.loads(released))


@pytest.mark.cluster
def test_a_search_goes_on_from_its_stored_trials(stored):
    def trials():
        return json.loads((stored / "search" / "search.json").read_text())["trials"]

    before = trials()
    assert program.search("--trials", 3, "--concurrency", 1)["trials"] == 3
    assert_keeps(trials()[:2], before)
    assert trials()[2]["validations"]


def test_a_study_finds_its_cells_and_trains_nothing(stored):
    before = contents(stored / "study")
    assert_keeps(program.study_cells(), expected("cells"))
    assert contents(stored / "study") == before


def test_a_saved_chat_opens_whole_and_is_training_data(stored):
    (entry,) = saved_chats()
    record = json.loads(entry.file.read_bytes())
    assert (entry.name, entry.turns) == (record["title"], 4)
    assert Chat.read(entry.file).messages == record["messages"]
    for split in ("train", "validation", "test"):
        (stored / "home" / "chats" / f"{split}.jsonl").write_bytes(entry.file.read_bytes())
    entry.file.remove()
    program.prepared("home/chats", "chats", "--learn-unreviewed")
    (dialogue,) = PreparedData("chats").split("train").dialogues()
    assert dialogue["turns"] == [message["content"] for message in record["messages"]]
