import json
import shutil
from contextlib import asynccontextmanager

import pytest

import pcvae
from client.rank.app import RankApp
from client.rank.store import Item, Ratings, Sheet
from data_prep.storage import Location
from tests.toy import REPLIES

SYSTEMS = ["Human", "alpha-run", "beta-run"]
ODD = "[bold]Noon\x1b[2J"
ITEMS = [
    Item(context=["Hi.", "Any [red]trains?"], replies=["At ten.", ODD, "No idea."]),
    Item(context=["Thanks."], replies=["Goodbye.", "Welcome.", "Welcome."]),
]
SHEET = Sheet(systems=SYSTEMS, items=ITEMS, decoding="greedy words", request={})


@pytest.fixture
def folder(tmp_path):
    SHEET.save(Location(tmp_path / "ranking"))
    return Location(tmp_path / "ranking")


@asynccontextmanager
async def ranking(folder, rater="Ann"):
    app = RankApp(Ratings.of(Sheet.load(folder), folder, rater))
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.pause()
        yield pilot


def screen(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


async def type_marks(pilot, marks):
    """`marks` maps the start of a reply, as the screen shows it, to its three marks."""
    shown = sorted(marks, key=screen(pilot).index)
    await pilot.press(*(marks[reply][column] for column in range(3) for reply in shown))


def mean_ranks(pcvae_command):
    summary = json.loads(pcvae_command("rank", "--json")[1])
    return {name: [f["mean"] for f in ranks.values()] for name, ranks in summary["ranks"].items()}


def rate(folder, rater, *marks):
    ratings = Ratings.of(SHEET, folder, rater)
    for item, given in enumerate(marks):
        for criterion in ("fluency", "diversity", "relevance"):
            for reply, mark in zip(ITEMS[item].replies, given, strict=True):
                ratings.give(item, criterion, reply, mark)
    return ratings


async def test_keystrokes_become_each_systems_ranks(folder, pcvae_command):
    async with ranking(folder) as pilot:
        assert "Any [red]trains?" in screen(pilot) and r"[bold]Noon\x1b[2J" in screen(pilot)
        assert not any(system in screen(pilot) for system in SYSTEMS)
        await type_marks(pilot, {"At ten": "131", "[bold]": "122", "No idea": "213"})
        await pilot.press("enter")
        assert screen(pilot).count("Welcome.") == 1
        await type_marks(pilot, {"Goodbye": "212", "Welcome": "121"})
        assert "Every context is ranked" in screen(pilot)
        await pilot.press("enter")
        assert pilot.app.return_code == 0
    assert mean_ranks(pcvae_command) == {
        "Human": [2, 2, 2],
        "alpha-run": [1, 2, 1.5],
        "beta-run": [2, 1.5, 2],
    }


async def test_it_resumes_at_the_very_cell(folder):
    async with ranking(folder) as pilot:
        await pilot.press(*"123123123", "enter", *"121")
        left = screen(pilot)
        await pilot.press("q")
    async with ranking(folder, " ann ") as pilot:
        assert screen(pilot) == left
        assert "Context 2 of 2 · 1 finished" in left and "Diversity:" in left
    async with ranking(folder, "Bob") as pilot:
        assert "Context 1 of 2 · 0 finished" in screen(pilot)


async def test_slips_can_be_put_right(folder):
    async with ranking(folder) as pilot:
        ratings, replies = pilot.app.ratings, pilot.app.replies
        await pilot.press("7")
        assert "from 1 to 3" in screen(pilot)
        await pilot.press("1", "2", "backspace", "enter")
        assert "still needs a rank" in screen(pilot)
        await pilot.press("down", "3", "left", "2", "s")
        assert "Context 2" in screen(pilot)
        await pilot.press("p")
        assert [ratings.mark(0, "fluency", reply) for reply in replies] == [2, 0, 3]
        assert ratings.finished() == []


async def test_a_mark_that_cannot_be_saved_is_not_shown_as_given(folder):
    async with ranking(folder) as pilot:
        (folder / "ratings").write_bytes(b"a file in the folder's way")
        await pilot.press("1")
        assert "Not saved" in screen(pilot) and "[·]" in screen(pilot)
        assert pilot.app.ratings.marks == {}


async def test_long_texts_leave_the_last_turn_and_the_cursor_in_view(tmp_path):
    item = Item(
        context=["word " * 400, "The last turn."], replies=[f"{n} long " * 40 for n in range(9)]
    )
    folder = Location(tmp_path)
    Sheet(systems=list("abcdefghi"), items=[item], decoding="", request={}).save(folder)
    async with ranking(folder) as pilot:
        await pilot.press(*"12345678")
        await pilot.pause()
        assert "The last turn." in screen(pilot) and "[·]" in screen(pilot)


def test_every_system_is_shown_first_about_as_often():
    firsts = [SHEET.shown(0, f"rater {number}")[0] for number in range(300)]
    assert all(75 < firsts.count(reply) < 125 for reply in ITEMS[0].replies)


def test_raters_count_equally_and_half_done_contexts_not_at_all(folder, pcvae_command):
    rate(folder, "Ann", [1, 2, 3], [1, 2, 2])
    rate(folder, "../Bob", [3, 2, 1]).give(1, "fluency", "Goodbye.", 2)
    assert [ranks[0] for ranks in mean_ranks(pcvae_command).values()] == [2, 2, 1.75]
    assert "Human 2.00 ± 1.41" in " ".join(pcvae_command("rank", "--table")[1].split())
    assert b"| beta-run | 1.75 " in (folder / "table.md").read_bytes()
    assert b"\nalpha-run,2.0,0.0," in (folder / "table.csv").read_bytes()


def test_two_windows_of_one_rater_keep_each_others_marks(folder):
    first, second = (Ratings.of(SHEET, folder, "Ann") for _ in range(2))
    first.give(0, "fluency", "At ten.", 1)
    second.give(1, "fluency", "Goodbye.", 2)
    assert sorted(Ratings.of(SHEET, folder, "Ann").marks) == [0, 1]


def test_the_sheet_holds_the_models_replies_and_is_never_replaced(
    pcvae_command, toy_run, toy_seq2seq, tmp_path
):
    status, _, errors = pcvae_command("rank", toy_run, toy_seq2seq, "--limit", 5)
    assert status == 0 and "In a terminal, run: pcvae rank" in errors
    sheet = Sheet.load(Location(tmp_path / "ranking"))
    assert (sheet.systems, len(sheet.items)) == (["Human", "toy", "plain"], 5)
    for item in sheet.items:
        assert item.replies[0] in REPLIES[item.context[0]]
        assert item.replies[1] == pcvae.load(toy_run).reply(item.context, seed=0)
    assert pcvae_command("rank", toy_run, toy_seq2seq, "--limit", 5)[0] == 0
    status, _, errors = pcvae_command("rank", toy_run)
    assert status == 2 and "new --out" in errors
    assert Sheet.load(Location(tmp_path / "ranking")) == sheet


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--out", "nowhere"], "no ranking in"),
        ([], "needs a terminal"),
        (["--table"], "Nobody has finished"),
        (["--rater", " "], "name is empty"),
    ],
)
def test_a_mistake_gets_one_message(folder, pcvae_command, words, cause):
    status, _, errors = pcvae_command("rank", *words)
    assert status == 2 and cause in errors


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"sheet": "0"}, "another sheet"), ({"marks": {"0": {}}}, "damaged"), (None, "one rater")],
)
def test_files_that_would_falsify_the_table_are_refused(folder, pcvae_command, change, cause):
    file = rate(folder, "Ann", [1, 2, 3]).file
    if change is None:
        shutil.copy(file.local_path, file.local_path.with_name("copy.json"))
    else:
        file.write_json(file.read_json() | change)
    status, _, errors = pcvae_command("rank", "--table")
    assert status == 2 and cause in errors
