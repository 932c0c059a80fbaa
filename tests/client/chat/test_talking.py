"""Typing, sending and the everyday commands."""

import asyncio
import json
import threading

import pytest

from client.chat.actions import Actions
from client.chat.commands import COMMANDS
from client.chat.model import Model, Request
from pcvae.replies.responder import Responder
from tests.client.chat.driver import (
    FOOD,
    HOTEL,
    PATIENCE,
    SEED,
    TRAINS,
    chatting,
    saved_turns,
    write_chat,
)


async def test_a_conversation_is_the_models_own_and_is_saved_after_every_turn(run, model):
    async with chatting(run) as user:
        progress = model.checkpoint.progress
        await user.sees(f"toy pcvae · step 20 · validation score {progress.score:.2f}")
        turns = []
        for text in (TRAINS, HOTEL, FOOD):
            await user.send(text)
            turns += [text, model.reply([*turns, text], SEED)]
            assert saved_turns() == [turns]
            await user.sees(f"You {text} Model {turns[-1]}", "Transcript")
        await user.sees(f"can still see from here You {FOOD}", "Transcript")
        await user.press("enter")
        assert user.turns == turns


async def test_it_draws_and_takes_a_message_before_the_model_has_loaded(run, model, hold):
    release = hold("__init__")
    async with chatting(run, wait=False) as user:
        await user.sees("loading…")
        await user.send(TRAINS, "/pin A1", wait=False)
        await user.sees("waiting for the model to load")
        await user.sees("has not loaded yet", "Notice")
        release.set()
        await user.wait()
        assert user.turns == [TRAINS, model.reply(TRAINS, SEED)]
        assert "not loaded" not in user.reads()


async def test_typing_goes_on_during_a_reply_and_escape_gives_the_message_back(run, hold):
    release = hold("candidates")
    async with chatting(run) as user:
        await user.send(TRAINS, "and back", wait=False)
        await user.sees("waiting for its reply", "Notice")
        assert user.draft == "and back"
        await user.press("escape")
        release.set()
        assert user.draft == f"{TRAINS}\nand back"
        assert user.turns == saved_turns() == []
        await user.press("enter")
        assert user.turns[::2] == [f"{TRAINS}\nand back"]


async def test_a_cancelled_reply_stops_computing(run, hold, monkeypatch):
    release, began, ended, errors = hold("candidates"), threading.Event(), threading.Event(), []
    candidates = Responder.candidates

    def watched(*args, **kwargs):
        began.set()
        try:
            return candidates(*args, **kwargs)
        except InterruptedError as error:
            errors.append(error)
        finally:
            ended.set()

    monkeypatch.setattr(Responder, "candidates", watched)
    task = asyncio.create_task(Model(run).draw(Request([TRAINS], 0, {}, {})))
    assert await asyncio.to_thread(began.wait, PATIENCE)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    release.set()
    assert ended.wait(PATIENCE) and errors


async def test_new_lines_and_recall(run):
    async with chatting(run) as user:
        for text, key in (("one", "ctrl+j"), ("two", "shift+enter"), ("three", "enter")):
            await user.type(text)
            await user.press(key)
        await user.send(HOTEL)
        await user.type("half")
        drafts = []
        for key in ("up", "up", "up", "down", "down", "down"):
            await user.press(key)
            drafts.append(user.draft)
        assert drafts == [HOTEL, *["one\ntwo\nthree"] * 3, HOTEL, "half"]


async def test_what_the_model_cannot_read_is_pointed_out(run, model):
    async with chatting(run) as user:
        await user.send("Any trains to Zanzibar or Ely?")
        await user.sees("Unknown to the model: zanzibar, or Model", "Transcript")
        first_line = user.main.transcript.render_line(0)
        assert [s.text for s in first_line if s.style.underline] == ["Zanzibar", "or"]
        await user.paste("trains " * (model.settings.turn_tokens + 5))
        await user.press("enter")
        await user.sees("skips 5 of its tokens", "Transcript")


@pytest.mark.parametrize("by_key", [True, False])
async def test_regenerate_copy_export_undo_and_new(run, model, tmp_path, by_key):
    async def do(name):
        await (user.press(COMMANDS[name].key) if by_key else user.send(f"/{name}"))

    async with chatting(run) as user:
        await user.send(TRAINS, HOTEL)
        *before, first = user.turns
        await do("regenerate")
        drawn = model.candidates(before, SEED + 1)
        second = next(one.text for one in drawn if one.text != first)
        assert saved_turns() == [[*before, second]]

        await do("copy")
        assert user.app.clipboard == second
        await do("export")
        assert (tmp_path / "chat-1.md").read_text().endswith(f"**Model:** {second}\n")

        await do("undo")
        assert (user.draft, saved_turns()) == (HOTEL, [before[:2]])
        assert user.session.chosen.text == before[1]
        await user.press("ctrl+u")
        await do("new")
        await user.sees("Type a message and press Enter")
        assert (user.turns, saved_turns()) == ([], [before[:2]])

        await do("quit")
    assert user.app.return_code == 0


async def test_export_takes_a_format_or_a_name_and_overwrites_nothing(run, tmp_path):
    async with chatting(run) as user:
        await user.send(TRAINS, "/export jsonl", "/export jsonl", '/export "my trip.MD"')
        for name in ("chat-1.jsonl", "chat-2.jsonl"):
            assert json.loads((tmp_path / name).read_text())["messages"][0]["content"] == TRAINS
        exported = (tmp_path / "my trip.MD").read_text()
        await user.send(HOTEL, "/export my trip.MD")
        await user.sees("exists already", "Notice")
        assert (tmp_path / "my trip.MD").read_text() == exported


async def test_it_follows_new_output_only_from_the_bottom(run, hold):
    write_chat("long", *(f"turn {number}" for number in range(60)))
    async with chatting(run) as user:
        await user.press("ctrl+o", "enter")
        await user.sees("turn 59", "Transcript")
        release = hold("candidates")
        await user.send(TRAINS, wait=False)
        await user.press("pageup", wait=False)
        top = user.main.transcript.scroll_y
        release.set()
        await user.wait()
        await user.sees("PgDn for newer")
        assert user.main.transcript.scroll_y == top
        await user.press("pagedown", "pagedown")
        await user.send(HOTEL)
        await user.sees(f"You {HOTEL} Model {user.turns[-1]}", "Transcript")


async def test_the_mouse_selects_text_to_copy(run):
    async with chatting(run) as user:
        await user.send(TRAINS)
        await user.pilot.mouse_down("Transcript", offset=(14, 1))
        await user.pilot.hover("Transcript", offset=(19, 1))
        await user.pilot.mouse_up("Transcript", offset=(19, 1))
        await user.press("ctrl+c")
        assert user.app.clipboard == "trains"


async def test_commands_complete_and_a_double_slash_is_a_message(run):
    async with chatting(run) as user:
        await user.type("/reg")
        await user.sees("/regenerate Draw another reply", "Notice")
        await user.press("tab")
        assert user.draft == "/regenerate"
        await user.press("ctrl+u")
        await user.send("/und")
        await user.sees("nothing to undo", "Notice")
        await user.press("ctrl+u")
        await user.send("//help")
        assert user.turns[0] == "/help"
        await user.press("ctrl+t")
        assert (user.draft, saved_turns()) == ("//help", [])


async def test_help_palette_panel_and_theme(run):
    async with chatting(run, size=(120, 46)) as user:
        await user.press("f1")
        for command in COMMANDS.values():
            await user.sees(f"{command.usage} {command.meaning}")
            assert hasattr(Actions, f"do_{command.name}")
        await user.press("escape", "f3")
        assert "Alternatives" not in user.reads()

        await user.press("ctrl+p")
        await user.type("give this chat")
        await user.until(lambda: "/rename TITLE" in user.reads() and "/help" not in user.reads())
        await user.press("enter")
        await user.until(lambda: user.draft == "/rename ")
        await user.press("ctrl+u")
        await user.send("/theme light")
    async with chatting(run) as user:
        assert not user.app.current_theme.dark
