"""What the second release stored opens whole, gives the same candidates, and resumes."""

import json
import shutil
import zlib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import pcvae
from client.chat.session import Session
from client.chat.store import Chat, saved_chats
from data_prep.dataset import PreparedData
from pcvae.runs.find import find_checkpoint
from tests.release import program, program_2
from tests.release.compare import assert_keeps

pytestmark = pytest.mark.usefixtures("stored_2")


@pytest.fixture
def stored_2(tmp_path, monkeypatch):
    """A copy of what the release stored, as the working folder, as if it had been made there."""
    folder = shutil.copytree(program_2.STORED, tmp_path / "stored")
    for file in folder.rglob("*.json"):
        before = file.read_bytes()
        after = before.replace(program_2.MADE_IN.encode(), bytes(folder))
        file.write_bytes(after)
        if after != before and file.name in ("settings.json", "backbone.json"):
            # These name the base model's folder, and have checksums.
            manifest = file.with_name("checkpoint.json")
            old, new = (f'"{file.name}": {zlib.crc32(content)}' for content in (before, after))
            manifest.write_text(manifest.read_text().replace(old, new))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PCVAE_HOME", str(folder / "home"))
    return folder


def expected(name):
    return json.loads(Path("expected", f"{name}.json").read_text())


def assert_is_as_released(place, released):
    find_checkpoint(place).verify()
    model = pcvae.load(place)
    assert_keeps(program_2.described(model), released["model"])
    # The upgrade step for a program that wants every candidate.
    unchecked = SimpleNamespace(candidates=partial(model.candidates, abstain=False))
    for case in released["cases"]:
        assert program_2.candidates(unchecked, case["conversation"]) == case["candidates"]
    return model


def assert_gives_the_released_replies(model):
    for case in expected("auto")["cases"]:
        assert model.reply(case["conversation"], seed=0) == case["reply"]
        assert_keeps(model.plan_probabilities(case["conversation"]), case["plan_probabilities"])


def test_data_with_facts_opens_whole():
    data, released = PreparedData("data"), expected("data")
    data.verify()
    assert data.has_facts and data.fingerprint == released["fingerprint"]
    assert_keeps(json.loads(program.command("inspect", "data", "--json")), released["report"])
    dump = program.json_lines(program.command("inspect", "data", "--dump"))
    assert len(dump) == released["report"]["dialogues"]
    assert_keeps(dump[-4:], released["dump"])


@pytest.mark.parametrize("place", ["runs/auto", "export"])
def test_the_default_model_replies_as_it_did(place):
    assert_gives_the_released_replies(assert_is_as_released(place, expected("auto")))


def test_a_lora_run_gives_the_candidates_that_it_did():
    assert_is_as_released("runs/lora", expected("lora"))


def test_a_stored_export_can_be_replaced_by_a_new_one():
    program.command("export", "runs/auto", "--out=export", "--with-examples")
    assert_gives_the_released_replies(assert_is_as_released("export", expected("auto")))


def test_repeating_the_command_of_a_finished_run_trains_nothing():
    before = program.weights("runs/auto"), program.loss_curve("runs/auto")
    program_2.train("auto")
    assert (program.weights("runs/auto"), program.loss_curve("runs/auto")) == before
    assert_gives_the_released_replies(assert_is_as_released("runs/auto", expected("auto")))


def test_a_stored_run_has_the_plain_checks_at_once_and_the_rest_when_train_is_repeated():
    case = next(
        each for each in expected("auto")["cases"] if "refunded" in str(each["conversation"])
    )
    *turns, tool = case["conversation"]
    failed = [*turns, tool | {"content": '{"error": "timeout", "refund_amount": "$504"}'}]
    denied = [*turns, tool | {"content": tool["content"].replace("refunded", "denied")}]
    model = pcvae.load("runs/auto")
    assert model.suggest(failed) == []
    assert not model.check(turns, "You will get $504 back soon.").passed
    assert model.check(denied, case["reply"], min_confidence=0).passed
    program_2.train("auto")
    model = pcvae.load("runs/auto")
    assert model.suggest(denied) == []
    assert not model.check(denied, case["reply"], min_confidence=0).passed


@pytest.mark.parametrize("has_data", [True, False])
def test_a_stored_run_is_exported_without_its_customers_details(has_data):
    file = find_checkpoint("runs/auto").location.local_path / "vocabulary.json"
    before, stored = file.read_bytes(), json.loads(file.read_bytes())
    stored["words"][stored["size"] - 1], stored["words"][-1] = "ann@example.org", "hunter2x"
    file.write_text(json.dumps(stored))
    manifest, sums = file.with_name("checkpoint.json"), map(zlib.crc32, (before, file.read_bytes()))
    manifest.write_text(manifest.read_text().replace(*map(str, sums)))
    if not has_data:
        shutil.rmtree("data")
    program.command("export", "runs/auto", "--out=again")
    words = json.loads(Path("again/vocabulary.json").read_bytes())["words"]
    assert "order" in words
    assert not {"ann@example.org", "hunter2x"} & set(words)


@pytest.mark.parametrize("name", program_2.RUNS)
def test_a_run_resumes_to_the_same_loss(name):
    run, released = f"runs/{name}", expected(name)["next"]
    curve, weights = program.loss_curve(run), program.weights(run)
    program_2.resume(name, run)
    *earlier, now = program.loss_curve(run)
    assert earlier == curve and program.weights(run) != weights
    for figure in ("step", "epoch", "learning_rate"):
        assert now[figure] == pytest.approx(released[figure])
    assert now["loss"] == pytest.approx(released["loss"], rel=0.01)


def test_a_search_gives_its_results_and_its_best_model():
    released = expected("search")
    assert_keeps(program.search(), released["summary"])
    assert_is_as_released("search", released)


@pytest.mark.cluster
def test_a_search_goes_on_from_its_stored_trials():
    def trials():
        return json.loads(Path("search/search.json").read_text())["trials"]

    before = trials()
    assert program.search("--trials", 3, "--concurrency", 1)["trials"] == 3
    assert_keeps(trials()[:2], before)
    assert trials()[2]["validations"]


async def test_a_saved_chat_opens_with_its_facts_and_gets_the_same_reply_again():
    (entry,) = saved_chats()
    record = json.loads(entry.file.read_bytes())
    _, facts, reply = record["messages"]
    assert (entry.name, entry.turns) == (record["title"], 2)
    session = Session("runs/auto")
    await session.load("runs/auto")
    session.open(Chat.read(entry.file))
    assert_keeps(session.chat.messages, record["messages"])
    assert session.latest_facts() == facts["content"]
    session.chat.messages.pop()
    await session.redraw()
    assert_keeps(session.last_reply, {key: reply[key] for key in ("content", "plan", "codes")})
