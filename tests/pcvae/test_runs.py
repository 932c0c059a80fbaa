"""A run's folder: which checkpoints it keeps, what may resume it, and who holds it."""

import shutil
import time
import zlib
from contextlib import suppress

import pytest

from data_prep.storage import Location
from pcvae.errors import DamagedError, DamageWarning, NewerError, RunError, TrainingError
from pcvae.runs import checkpoint, heartbeat
from pcvae.runs.checkpoint import Progress, json_bytes
from pcvae.runs.find import find_checkpoint, newest_run, remember
from pcvae.runs.manifest import write_manifest
from pcvae.runs.run import METRICS, Run
from pcvae.training.job import make_job
from pcvae.training.loop import Trainer
from tests.faults import contents
from tests.toy import REPLIES, write_toy_data


@pytest.fixture
def job(toy_data, tmp_path):
    job = make_job({"preset": "tiny", "lambda1": 0.5}, toy_data, tmp_path / "run")
    job.record()
    return job


def save(job, step, best=None):
    files = {
        checkpoint.SETTINGS: json_bytes(job.settings.model_dump()),
        checkpoint.WEIGHTS: f"the weights of step {step}".encode(),
    }
    run = Run(job.run)
    run.save(files, Progress(step=step, best_step=best), job.describe_data(), "gru")
    return run


def steps(run):
    return [found.progress.step for found in run.checkpoints()]


def test_a_run_keeps_two_latest_checkpoints_and_the_best_of_each(job):
    for step, best in [(1, 1), (2, 1), (3, 1), (4, 4)]:
        run = save(job, step, best)
    assert steps(run) == [4, 3, 1]
    assert steps(save(job, 5, 4)) == [5, 4]
    assert find_checkpoint(job.run).progress.step == 4
    assert find_checkpoint(job.run, last=True).progress.step == 5


@pytest.mark.parametrize(
    ("score", "margin", "best"), [(48, 0.05, 2), (47, 0.05, 1), (48, 0, 1), (50, 0, 2)]
)
def test_a_later_score_within_the_margin_is_the_best(score, margin, best):
    progress = checkpoint.Progress(step=2, best_step=1, best_score=50.0)
    progress.note_score(score, margin)
    assert progress.best_step == best


DAMAGE = {
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-3]),
    "emptied": lambda file: file.write_bytes(b""),
    "zeroed": lambda file: file.write_bytes(bytes(len(file.read_bytes()))),
    "deleted": lambda file: file.remove(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [checkpoint.MANIFEST, checkpoint.SETTINGS, checkpoint.WEIGHTS])
def test_damage_to_the_newest_checkpoint_leaves_the_one_before(job, name, damage):
    save(job, 1)
    run = save(job, 2)
    DAMAGE[damage](run.folder(2) / name)
    assert run.resume_point(print).progress.step == 1
    assert steps(save(job, 3)) == [3, 1]


def test_a_run_with_only_damaged_checkpoints_is_left_alone(job):
    run = save(job, 1)
    DAMAGE["zeroed"](run.folder(1) / checkpoint.WEIGHTS)
    with pytest.raises(DamagedError, match="Every checkpoint"):
        run.resume_point(print)
    assert run.has_checkpoint()


def edit(file, *keys, **changes):
    part = whole = file.read_json()
    for key in keys:
        part = part[key]
    part.update(changes)
    file.write_json(whole)


def add_setting(folder, **changes):
    edit(folder / checkpoint.SETTINGS, **changes)
    crc32 = zlib.crc32((folder / checkpoint.SETTINGS).read_bytes())
    edit(folder / checkpoint.MANIFEST, "files", **{checkpoint.SETTINGS: crc32})


NEWER = {
    "checkpoint format is 99": lambda at: edit(at / checkpoint.MANIFEST, format_version=99),
    "epochs": lambda at: edit(at / checkpoint.MANIFEST, "progress", epochs=3),
    "telepathy": lambda at: add_setting(at, telepathy=True),
    "contrastive": lambda at: add_setting(at, strategy="contrastive"),
    "run format is 2": lambda at: edit(at.parent.parent / "run.json", format_version=2),
    "foresight": lambda at: edit(at.parent.parent / "run.json", "settings", foresight=1),
}


@pytest.mark.parametrize("sign", NEWER)
def test_what_a_newer_release_wrote_is_refused_by_name_and_left_alone(job, sign):
    save(job, 1)
    run = save(job, 2)
    NEWER[sign](run.folder(2))
    before = contents(job.run.local_path)
    with pytest.raises(NewerError, match=rf"json was written by a newer pcvae.*{sign}"):
        Trainer(make_job({}, None, job.run))
    assert contents(job.run.local_path) == before


@pytest.mark.parametrize("lost", [checkpoint.MANIFEST, checkpoint.SETTINGS])
@pytest.mark.parametrize("alone", [False, True])
def test_sound_weights_are_set_aside_or_left_but_never_deleted(job, lost, alone):
    run = save(job, 2) if alone else save(job, 1) and save(job, 2)
    (run.folder(2) / lost).remove()
    warnings = []
    with suppress(DamagedError):
        run.resume_point(warnings.append)
        (aside,) = (job.run / "damaged").children()
        assert str(aside) in warnings[-1]
        for step in (2, 3, 4, 5):
            save(job, step)
    kept = job.run.local_path.rglob(checkpoint.WEIGHTS)
    assert b"the weights of step 2" in [file.read_bytes() for file in kept]


def test_an_older_checkpoint_stands_in_only_with_a_warning(job):
    save(job, 1)
    (save(job, 2).folder(2) / checkpoint.MANIFEST).write_bytes(b"{")
    with pytest.warns(DamageWarning, match=r"step-00000002.*goes back to step-00000001"):
        assert find_checkpoint(job.run).progress.step == 1


@pytest.mark.parametrize("name", ["../../mine", "..", "/", "a/../../../mine", "mine\0", ""])
def test_no_stored_name_leads_outside_its_folder(job, tmp_path, name):
    run, search = save(job, 1), Location(tmp_path / "search")
    (search / "trials").mkdir()
    shutil.copytree(str(job.run), tmp_path / "mine")
    write_manifest(search / "search.json", "search", {"best_trial": name})
    edit(run.folder(1) / checkpoint.MANIFEST, "files", **{name: 0})
    for place, file in ((search, "search.json"), (job.run, checkpoint.MANIFEST)):
        with pytest.raises(DamagedError, match=f"{file} is damaged"):
            find_checkpoint(place)


def test_pruning_a_linked_checkpoint_removes_only_the_link(job, tmp_path):
    first = save(job, 1).folder(1).local_path
    first.symlink_to(elsewhere := first.rename(tmp_path / "elsewhere"))
    before = contents(elsewhere)
    save(job, 2)
    assert steps(save(job, 3)) == [3, 2]
    assert contents(elsewhere) == before


def test_a_damaged_line_of_metrics_costs_only_itself(job):
    (job.run / METRICS).write_bytes(b'{"step": 1}\n\xff{"ste\n[]\n{"step": 3}\n')
    assert Run(job.run).records() == [{"step": 1}, {"step": 3}]


def test_other_model_settings_are_refused_by_name(job):
    before = save(job, 1).description()
    with pytest.raises(RunError) as refusal:
        make_job({"lambda1": "2", "hidden_size": 7, "max_steps": 5}, job.data, job.run)
    assert "hidden_size was 32 and is now 7; lambda1 was 0.5 and is now 2.0." in str(refusal.value)
    assert Run(job.run).description() == before


def test_other_data_is_refused_and_moved_data_is_not(job, tmp_path):
    save(job, 1)
    other = write_toy_data(tmp_path / "other", dict(list(REPLIES.items())[:2]))
    with pytest.raises(RunError, match="is not the data that it was trained on"):
        make_job({}, other, job.run)
    moved = write_toy_data(tmp_path / "moved")
    assert make_job({}, moved, job.run).data == Location(moved)


def test_runtime_settings_may_change(job):
    save(job, 1)
    changes = {"zero_stage": 3, "max_steps": 9, "precision": "bf16", "checkpoint_every": 2}
    assert make_job(changes, None, job.run).settings == job.settings.model_copy(update=changes)


def test_a_run_that_saved_nothing_takes_a_corrected_command(job):
    assert make_job({}, None, job.run) == job
    assert make_job({"preset": "tiny", "lambda1": 2}, job.data, job.run).settings.lambda1 == 2
    assert make_job({"preset": "tiny"}, job.data, job.run).settings.lambda1 != job.settings.lambda1


def test_a_folder_of_other_things_is_not_made_a_run(toy_data, tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(RunError, match="not a run"):
        make_job({}, toy_data, tmp_path)


def test_each_worker_needs_an_example(job):
    job.check_workers(16)
    with pytest.raises(TrainingError, match="17 workers cannot share a batch of 16"):
        job.check_workers(17)


def test_the_newest_run_is_one_with_a_checkpoint(job, tmp_path, monkeypatch):
    monkeypatch.setenv("PCVAE_HOME", str(tmp_path / "home"))
    remember(job.run)
    with pytest.raises(RunError, match="no trained model yet"):
        newest_run()
    save(job, 1)
    remember(Location(tmp_path / "deleted"))
    assert newest_run() == job.run


def test_a_second_live_job_is_refused(job, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.02)
    with job.claimed() as first:
        with pytest.raises(RunError, match="being trained by another job"), job.claimed():
            pass
        first.check_claim()
    with job.claimed(waiting=pytest.fail):
        pass


@pytest.mark.parametrize(("age", "waits"), [(0, 1), (-3600, 1), (3600, 0)])
def test_a_dead_job_does_not_block_its_successor(job, monkeypatch, age, waits):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(heartbeat, "SILENCE_SECONDS", 0.1)
    with job.claimed() as dead:
        last = heartbeat.last_beat(job.run)
    (job.run / heartbeat.HEARTBEAT).write_json(last | {"time": time.time() - age})
    messages = []
    with job.claimed(messages.append) as successor:
        successor.check_claim()
        with pytest.raises(RunError, match="no longer holds"):
            dead.check_claim()
    assert len(messages) == waits
