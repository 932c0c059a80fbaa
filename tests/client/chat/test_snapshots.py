"""The main screens at 80x24. Set UPDATE_SNAPSHOTS=1 to write them again, then read the diff.

The checkpoint is real. Its figures and replies are scripted, since those differ between machines.
"""

import os
from datetime import datetime
from pathlib import Path

import pytest

from data_prep.storage import Location
from pcvae.replies.candidate import Candidate
from pcvae.replies.responder import Responder
from pcvae.runs.checkpoint import Checkpoint, Progress
from pcvae.runs.find import find_checkpoint
from tests.client.chat.driver import HOTEL, TRAINS, chatting, write_chat

SNAPSHOTS = Path(__file__).parent / "snapshots"
REPLIES = [
    Candidate("Which day will you travel, and from where?", (4, 12), (0.52, 0.97), 0.6),
    Candidate("The next train leaves at noon.", (3, 12), (0.31, 0.8), 0.4),
    Candidate("Sorry, that line is closed today.", (9, 0), (0.004, 0.25), 0.1),
]


@pytest.fixture
def scripted_run(run, tmp_path, monkeypatch):
    def candidates(self, conversation, seed, pinned, **decoding):
        return [one for one in REPLIES if one.codes[0] == pinned.get(0, one.codes[0])]

    monkeypatch.setattr(Responder, "candidates", candidates)
    monkeypatch.setattr(Responder, "likely_codes", lambda *_: [one.codes[0] for one in REPLIES])
    monkeypatch.setattr(Responder, "codeword_examples", lambda *_: ["Which day?", "From where?"])
    real = find_checkpoint(run)
    files = {name: real.read(name) for name in real.files}
    Checkpoint.write(
        Location(tmp_path / "trains"), files, Progress(1500, score=12.5), real.data, "gru"
    )
    return tmp_path / "trains"


async def matches(user, name):
    file = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        await user.pilot.pause(1)
        file.write_text(user.screen() + "\n", encoding="utf-8")
    await user.until(lambda: user.screen() + "\n" == file.read_text(encoding="utf-8"))


async def test_the_main_screens(scripted_run):
    noon = datetime(2026, 3, 1, 12).timestamp()
    os.utime(write_chat("A weekend away", HOTEL, "Where?").local_path, (noon, noon))
    async with chatting(scripted_run, size=(80, 24)) as user:
        await matches(user, "welcome")
        await user.press("ctrl+o")
        await matches(user, "chats")
        await user.press("escape")
        await user.send(TRAINS, "Any trains to Zanzibar?", "/pin A")
        await matches(user, "conversation")
        await user.send("/code A")
        await matches(user, "codebook")
        await user.press("escape", "f1")
        await matches(user, "help")
        await user.press("escape", "f2")
        await matches(user, "settings")
        await user.press("escape")
        await user.pilot.resize_terminal(50, 16)
        await matches(user, "narrow")


async def test_no_alternative_is_clipped_when_the_list_needs_a_scroll_bar(run, monkeypatch):
    # Some of these fit the panel's width exactly, until the bar takes a column.
    replies = [Candidate(f"{'x' * n} " * 3, (n % 16, 0), (0.5, 0.5), 0) for n in range(29, 36)]
    draws = [replies[:1], replies]
    monkeypatch.setattr(Responder, "candidates", lambda *_, **__: draws.pop(0))
    async with chatting(run, size=(80, 24)) as user:
        await user.send(TRAINS, HOTEL)
        await user.press("tab")
        for reply in replies:
            await user.sees(f"x A{reply.codes[0]}:50% B0:50%", "Alternatives")
            await user.press("down")
