"""Text stays text, and a failure keeps the draft."""

import html
import re
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from textual.events import Key

from client.chat.export import markdown
from client.chat.paste import WholePasteParser
from client.chat.store import Chat
from client.chat.widgets.composer import MAX_DRAFT_CHARACTERS
from pcvae.replies.responder import Responder
from pcvae.runs.find import find_checkpoint
from pcvae.terminal import printable
from tests.client.chat.driver import TRAINS, chatting, saved_turns, write_chat

AWKWARD = "[/bold] [b]x <unk> :cat: 🙂 שלום \x1b[2J\x9b\u202e"
SHOWN = r"[/bold] [b]x <unk> :cat: 🙂 שלום \x1b[2J\x9b\u202e"


async def sees_it_as_text(user, where=None, before=""):
    await user.sees(before + SHOWN, where)
    assert not set(user.screen()) & set("\x1b\x9b\u202e")


async def test_the_users_text_stays_text(own_run):
    renamed = own_run.rename(own_run.with_name("[red]\x1b"))
    async with chatting(renamed, size=(160, 48)) as user:
        await user.sees(r"[red]\x1b pcvae")
        await user.paste(AWKWARD)
        await sees_it_as_text(user, "Composer")
        await user.press("enter")
        await sees_it_as_text(user, "Transcript", "You ")
        for command in ("/seed", "/theme", "/load", "/set"):
            await user.paste(f"{command} {AWKWARD}")
            await user.press("enter", "ctrl+u")
            assert user.reads("Notice") and "\x1b" not in user.screen()
        await user.press("f2")
        await user.paste("\x1b[2J")
        await user.sees(r"seed \x1b[2J")


async def test_a_saved_chats_text_stays_text(run):
    write_chat("awkward", AWKWARD, AWKWARD, title=AWKWARD)
    async with chatting(run, size=(160, 48)) as user:
        await user.press("ctrl+o")
        await sees_it_as_text(user)
        for key, sign in (("r", "Enter renames"), ("d", "y deletes")):
            await user.type(key)
            await user.sees(sign)
            await sees_it_as_text(user, ".frame > *")
            await user.press("escape")
        await user.press("enter", "up")
        await sees_it_as_text(user, "Transcript", "Model ")
        await sees_it_as_text(user, "Composer")


async def test_the_models_and_the_corpus_text_stays_text(run, monkeypatch):
    candidates = Responder.candidates

    def awkward(*args, **kwargs):
        return [replace(one, text=AWKWARD) for one in candidates(*args, **kwargs)]

    monkeypatch.setattr(Responder, "candidates", awkward)
    monkeypatch.setattr(Responder, "codeword_examples", lambda *_: [AWKWARD])
    async with chatting(run, size=(160, 48)) as user:
        await user.send(TRAINS, "/copy")
        await sees_it_as_text(user, "Transcript", "Model ")
        await sees_it_as_text(user, "Alternatives")
        assert user.app.clipboard == SHOWN
        await user.send("/code")
        await sees_it_as_text(user, "OptionList")
        await sees_it_as_text(user, "#examples")


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"\\`*_[]<>&~|#-+=!.():\n a1", "amp;", AWKWARD])).map("".join))
def test_exported_markdown_renders_as_the_text_itself(text):
    chat = Chat([{"role": "user", "content": f"x{text}"}], title="Title")
    page = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown(chat).decode())
    )
    body = re.fullmatch(r"<h1>Title</h1>\n<p><strong>You:</strong>(.*)</p>\n", page, re.DOTALL)[1]
    body = body.replace("<br />", "")
    assert "<" not in body
    assert html.unescape(body).split() == printable(f"x{text}").split()


@pytest.mark.parametrize(
    "text", ["", "\x1b", "\x1b[200~\x1b[201", f"{AWKWARD}\t\r\x11"], ids=range(4)
)
def test_a_paste_presses_no_keys_however_the_terminal_divides_it(text):
    sent = f"a\x1b[200~{text}\x1b[201~\x1b[A" * 2
    for size in range(1, len(sent) + 1):
        parser = WholePasteParser()
        reads = (sent[start : start + size] for start in range(0, len(sent), size))
        events = [event for data in reads for event in parser.feed(data)]
        assert [e.key if isinstance(e, Key) else e.text for e in events] == ["a", text, "up"] * 2


async def test_a_huge_paste_is_refused_and_keeps_the_draft(run):
    async with chatting(run) as user:
        await user.paste("one\r\ntwo\rthree")
        await user.paste("word " * 1_000_000)
        await user.sees(f"a message holds {MAX_DRAFT_CHARACTERS:,}", "Notice")
        assert user.draft == "one\ntwo\nthree"
        await user.paste("x" * (MAX_DRAFT_CHARACTERS - len(user.draft)))
        await user.press("enter")
        assert len(user.turns[0]) == MAX_DRAFT_CHARACTERS


async def test_a_failed_generation_keeps_the_draft_and_the_chat(run, monkeypatch):
    def fail(*args, **kwargs):
        raise MemoryError("out of [/memory]")

    async with chatting(run) as user:
        await user.send(TRAINS)
        before = user.turns
        with monkeypatch.context() as patch:
            patch.setattr(Responder, "candidates", fail)
            await user.press("ctrl+r")
            await user.send("And back?")
            await user.sees("The model failed (MemoryError: out of [/memory])", "Notice")
            assert (user.draft, saved_turns()) == ("And back?", [before])
        await user.press("enter")
        assert user.turns[2] == "And back?"


@pytest.mark.parametrize("damage", ["is missing", "has changed"])
async def test_a_damaged_checkpoint_keeps_the_draft_until_it_is_restored(own_run, damage):
    weights = (find_checkpoint(own_run).location / "model.safetensors").local_path
    whole = weights.read_bytes()
    weights.unlink() if damage == "is missing" else weights.write_bytes(whole[:100])
    async with chatting(own_run) as user:
        await user.send(TRAINS)
        await user.sees(f"model.safetensors {damage}", "Notice")
        await user.sees("not loaded")
        assert user.draft == TRAINS
        weights.write_bytes(whole)
        await user.press("ctrl+l", "enter")
        assert len(user.turns) == 2


async def test_the_model_in_use_outlives_its_run(own_run):
    async with chatting(own_run) as user:
        shutil.rmtree(own_run)
        assert await user.session.better_checkpoint() is None
        await user.press("ctrl+l")
        await user.sees("There is nothing at", "Notice")
        await user.send(TRAINS)
        assert len(user.turns) == 2


async def test_a_mistaken_command_names_its_cure_and_stays_in_the_draft(run):
    mistakes = {
        "/regenrate": "Did you mean '/regenerate'?",
        "/undo": "nothing to undo",
        "/copy": "no reply to copy",
        "/export": "nothing to export",
        "/code A": "Send a message first",
        "/pin": "Write it as /pin A|A17",
        "/pin Z1": "Name a codebook, A to B",
        "/pin A16": "runs from A0 to A15",
        "/pick 0": "Give an alternative's number",
        "/seed 1.5": "whole number",
        "/set candidats=2": "Did you mean 'candidates'?",
        "/set candidates": "as in /set candidates=8",
        "/set top_k=3 candidates=0": "candidates is '0'",
    }
    async with chatting(run) as user:
        for line, cure in mistakes.items():
            await user.paste(line)
            await user.press("enter")
            await user.sees(cure, "Notice")
            assert user.draft == line
            await user.press("ctrl+u")
        assert user.session.changes == {} and user.turns == []
