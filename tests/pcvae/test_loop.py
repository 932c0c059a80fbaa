"""The training loop in one process: what it stores, and what it survives."""

import resource
import shutil
from contextlib import contextmanager

import pytest
import torch

from data_prep.errors import StorageError
from data_prep.storage import Location
from pcvae.backbones.spec import load_spec
from pcvae.errors import RunError, TrainingError
from pcvae.runs import checkpoint
from pcvae.runs.checkpoint import Progress
from pcvae.runs.heartbeat import HEARTBEAT
from pcvae.runs.run import Run
from pcvae.settings.fields import Settings
from pcvae.training.health import collapse_warnings
from pcvae.training.loop import Trainer
from tests.toy import REPLIES, tiny_job, train_tiny, write_toy_data

# An epoch has 12 steps.
SHORT = {"max_steps": 14, "validate_every": 6, "log_every": 2, "dropout": 0.2, "candidates": 1}


@pytest.fixture(scope="module")
def unbroken(toy_data, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    train_tiny(toy_data, run, **SHORT)
    return Run(Location(run))


@pytest.fixture
def copied(unbroken, tmp_path):
    return Run(Location(shutil.copytree(str(unbroken.location), tmp_path / "copy")))


def listening(job):
    heard = []
    return Trainer(job, report=heard.append), heard


def of_kind(records, kind, key="step"):
    return [record[key] for record in records if record["kind"] == kind]


def assert_same(one, other):
    ours, theirs = one.latest(), other.latest()
    assert ours.progress == theirs.progress
    for name in (checkpoint.WEIGHTS, checkpoint.MOMENTS):
        torch.testing.assert_close(ours.tensors(name), theirs.tensors(name), rtol=0, atol=0)
    for kind, key in (("train", "step"), ("train", "loss"), ("validation", "nll_bound")):
        assert of_kind(one.records(), kind, key) == of_kind(other.records(), kind, key)


def test_a_run_logs_every_term_and_validates_at_its_end(unbroken):
    records = unbroken.records()
    assert of_kind(records, "train") == [2, 4, 6, 8, 10, 12, 14]
    assert of_kind(records, "validation") == [6, 12, 14]
    terms = {"reconstruction", "kl", "vq", "code_cost", "aca", "act"}
    assert terms | {"codewords_used", "code_perplexity"} <= records[0].keys()
    assert unbroken.best().progress.score == max(of_kind(records, "validation", "score"))
    assert (unbroken.location / "tensorboard").children()


def test_an_interrupted_run_resumes_bit_for_bit(toy_data, unbroken, tmp_path):
    trainer = Trainer(tiny_job(toy_data, tmp_path, **SHORT))
    assert trainer.train(lambda: trainer.progress.step == 8).step == 8
    resumed, heard = listening(tiny_job(None, tmp_path))  # the run remembers its data and settings
    resumed.train()
    assert of_kind(heard, "start") == [8]
    assert_same(resumed.run, unbroken)


def test_a_crash_repeats_only_the_steps_since_the_checkpoint(toy_data, unbroken, tmp_path):
    trainer = Trainer(tiny_job(toy_data, tmp_path, **SHORT))
    with pytest.raises(ZeroDivisionError):
        trainer.train(lambda: 0 / (trainer.progress.step - 11))
    assert trainer.run.progress().step == 6
    assert_same(train_tiny(toy_data, tmp_path).run, unbroken)


def test_stopping_early_and_going_on_changes_no_weight(toy_data, unbroken, tmp_path):
    train_tiny(toy_data, tmp_path, **SHORT | {"max_steps": 3})
    assert tiny_job(toy_data, tmp_path).is_finished()
    assert not tiny_job(toy_data, tmp_path, max_steps=14).is_finished()
    longer = train_tiny(toy_data, tmp_path, max_steps=14).run.latest()
    torch.testing.assert_close(longer.tensors(), unbroken.latest().tensors(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("choices", "asked_at", "steps"),
    [
        ({"checkpoint_every": 2}, None, [2, 4, 5]),
        ({"checkpoint_minutes": 1e-9}, None, [1, 2, 3, 4, 5]),
        ({"validate_every": 0, "batch_size": 64}, None, [3, 5]),
        ({}, 4, [4, 5]),
    ],
    ids=["steps", "time", "epoch", "request"],
)
def test_what_brings_a_checkpoint(toy_data, tmp_path, choices, asked_at, steps):
    trainer, heard = listening(tiny_job(toy_data, tmp_path, max_steps=5, candidates=1, **choices))
    trainer.train(should_save=lambda: trainer.progress.step == asked_at)
    assert of_kind(heard, "checkpoint") == steps


def test_a_worse_validation_loss_lowers_the_rate_until_training_stops():
    settings, progress = Settings(min_learning_rate=7e-4), Progress()
    for loss, rate, finished in [(5, 1, 0), (4, 1, 0), (6, 0.8, 0), (5, 0.8, 0), (7, 0.64, 1)]:
        progress.note_loss(loss)
        assert progress.learning_rate(settings) == pytest.approx(rate * 1e-3)
        assert progress.finished(settings) == finished


def test_a_non_finite_step_is_skipped_and_leaves_no_trace(toy_data, tmp_path):
    trainer, heard = listening(tiny_job(toy_data, tmp_path, max_steps=4, log_every=1))

    def poison(module, inputs, output):
        return output * torch.nan if trainer.progress.step == 2 else output

    trainer.engine.model.latent.to_e_y.register_forward_hook(poison)
    states = []
    progress = trainer.train(lambda: states.append(trainer.engine.state()))
    assert (progress.step, progress.updates) == (4, 3)
    assert "Step 3 was skipped" in of_kind(heard, "warning", "message")[0]
    assert of_kind(heard, "train") == [1, 2, 4]
    for state in states:
        del state.weights["latent.quantiser.idle"]  # it counts steps
    torch.testing.assert_close(states[2], states[1], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("validate_every", "symptom"),
    [(3, "step 6 because its validation"), (100, "step 15 because 10 updates in a row")],
)
def test_divergence_stops_with_a_diagnosis_and_keeps_a_sound_checkpoint(
    toy_data, tmp_path, validate_every, symptom
):
    choices = {"validate_every": validate_every, "checkpoint_every": 1}
    trainer = Trainer(tiny_job(toy_data, tmp_path, **choices))

    def ruin():
        for parameter in trainer.engine.model.parameters() if trainer.progress.step == 5 else ():
            parameter.data.mul_(1e30)

    with pytest.raises(TrainingError, match=rf"{symptom}.*not finite: .*kl.*lower learning_rate"):
        trainer.train(ruin)
    assert [found.progress.step for found in trainer.run.checkpoints()][:2] == [5, 4]


@contextmanager
def no_file_larger_than(size):
    """The kernel then fails a write part of the way through, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {file: file.read_bytes() for file in folder.local_path.rglob("*") if file.is_file()}


def test_a_full_disk_costs_no_earlier_checkpoint(toy_data, copied):
    before = contents(copied.location / "checkpoints")
    room_for_weights_alone = len(copied.latest().read(checkpoint.WEIGHTS))
    trainer = Trainer(tiny_job(toy_data, copied.location, max_steps=15))
    with (
        pytest.raises(StorageError, match=r"Cannot write .*optimizer.safetensors"),
        no_file_larger_than(room_for_weights_alone),
    ):
        trainer.train()
    assert contents(copied.location / "checkpoints") == before
    assert train_tiny(toy_data, copied.location, max_steps=15).run.progress().step == 15
    assert of_kind(copied.records(), "validation") == [6, 12, 14, 15]


def test_a_damaged_newest_checkpoint_is_trained_again(toy_data, unbroken, copied):
    file = copied.folder(14) / checkpoint.MOMENTS
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    job = tiny_job(toy_data, copied.location)
    assert not job.is_finished()
    trainer, heard = listening(job)
    trainer.train()
    assert "goes back to step-00000012" in of_kind(heard, "warning", "message")[0]
    assert_same(copied, unbroken)


def test_a_job_that_lost_its_run_saves_nothing(toy_data, copied):
    with tiny_job(toy_data, copied.location, max_steps=15).claimed() as job:
        trainer, beat = Trainer(job), copied.location / HEARTBEAT

        def take_over():
            beat.write_json(beat.read_json() | {"holder": "another"})

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("pcvae.runs.heartbeat.write_manifest", lambda *arguments: None)
            with pytest.raises(RunError, match="no longer holds"):
                trainer.train(take_over)
    assert copied.progress().step == 14


def test_a_fine_tune_matches_words_by_their_text(unbroken, tmp_path):
    context, replies = list(REPLIES.items())[-1]
    data = write_toy_data(tmp_path, {context: [*replies, "Zebras, zebras, zebras!"]})
    tuned = Trainer(tiny_job(data, tmp_path / "tuned", unbroken.location, max_steps=2))
    parent = unbroken.best()
    assert tuned.settings.dropout == SHORT["dropout"]
    assert "zebras" in tuned.vocabulary
    assert "zebras" not in load_spec(parent).vocabulary
    ours, theirs = tuned.engine.state().weights, parent.tensors()
    (new,), (old,) = (
        words.encode(["umbrella"]) for words in (tuned.vocabulary, load_spec(parent).vocabulary)
    )
    assert set(load_spec(parent).vocabulary.words) < set(tuned.vocabulary.words)
    for name in ("backbone.embedding.weight", "backbone.output.weight", "backbone.output.bias"):
        assert torch.equal(ours[name][new], theirs[name][old])
    assert torch.equal(ours["latent.quantiser.codebook"], theirs["latent.quantiser.codebook"])
    assert tuned.train().updates == 2


def test_a_fine_tune_takes_a_new_variants_and_a_new_presets_settings(toy_data, unbroken, tmp_path):
    settings = tiny_job(toy_data, tmp_path, unbroken.location, model="pcvae-vq").settings
    assert (settings.aca_weight, settings.lambda2) == (0, 0)
    assert settings.dropout == SHORT["dropout"]
    with pytest.raises(RunError, match="Keep its model and sizes"):
        tiny_job(toy_data, tmp_path, unbroken.location, preset="small")


def test_a_resume_refuses_another_parent(toy_data, toy_run, unbroken, tmp_path):
    train_tiny(toy_data, tmp_path, unbroken.location, max_steps=1)
    assert tiny_job(toy_data, tmp_path, unbroken.location, max_steps=2).init_from is not None
    with pytest.raises(RunError, match="cannot resume: it was started from"):
        tiny_job(toy_data, tmp_path, toy_run, max_steps=2)


def test_a_fine_tune_with_other_sizes_is_refused(toy_data, unbroken, tmp_path):
    with pytest.raises(RunError, match="Keep its model and sizes"):
        tiny_job(toy_data, tmp_path, unbroken.location, hidden_size=7)
    assert tiny_job(toy_data, tmp_path, unbroken.location).settings.hidden_size != 7


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({"code_perplexity": [1.2, 9.0], "kl": 3.0}, ["in 1 of 2 codebooks"]),
        ({"code_perplexity": [8.0, 9.0], "kl": 0.0}, []),
        ({"kl": 0.01}, ["its KL is 0.010 nats"]),
        ({"distinct_replies": 2}, ["only 2 different replies"]),
    ],
)
def test_collapse_is_named_in_plain_words(figures, words):
    warnings = collapse_warnings({"distinct_replies": 50, "replies": 100} | figures)
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))
