"""The main screens. Set UPDATE_SNAPSHOTS=1 to write them again, then read the diff.

The checkpoints are real, and their figures and replies differ between machines. So those of the
model with codewords are scripted, and those of the model with named plans are shown as labels.
"""

import os
import re
from datetime import datetime
from pathlib import Path

import pytest

import pcvae
from client.chat.codewords import percent
from data_prep.storage import Location
from pcvae.replies.candidate import Candidate
from pcvae.replies.responder import Responder
from pcvae.runs.checkpoint import Checkpoint, Progress
from pcvae.runs.find import find_checkpoint
from pcvae.text.conversation import read_context
from tests.client.chat.driver import HOTEL, TRAINS, chatting, write_chat

SNAPSHOTS = Path(__file__).parent / "snapshots"
RAIN = "Is it going to rain?"  # no reply to it has a value, which would be marked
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
    return with_fixed_progress(run, tmp_path / "trains")


def with_fixed_progress(run, folder):
    real = find_checkpoint(run)
    files = {name: real.read(name) for name in real.files}
    Checkpoint.write(Location(folder), files, Progress(1500, score=12.5), real.data, real.backbone)
    return folder


def labelled(screen, labels):
    """The screen with each of the texts replaced by its label, and the borders left in place."""
    texts = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))

    def relabel(box):
        return re.sub(texts, lambda text: labels[text[0]], box[0]).rstrip().ljust(len(box[0]))

    lines = re.sub("[^│┃\n]+", relabel, screen).split("\n")
    return "\n".join(line.rstrip() for line in lines)


async def matches(user, name, labels=None):
    def screen():
        return (labelled(user.screen(), labels) if labels else user.screen()) + "\n"

    file = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        await user.pilot.pause(1)
        file.write_text(screen(), encoding="utf-8")
    await user.until(lambda: screen() == file.read_text(encoding="utf-8"))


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


async def test_the_screen_of_a_model_with_named_plans(toy_plans_run, tmp_path):
    """Nothing is scripted: each label stands for what the same weights give in Python."""
    run = with_fixed_progress(toy_plans_run, tmp_path / "weather")
    model, decoding = pcvae.load(run), {"abstain": False, "max_reply_tokens": 4}
    (suggestions,) = model.suggestions([read_context(RAIN)], [0], 3, **decoding)
    labels = {
        f"{len(model.plans)} plans": "<number> plans",
        f"Confidence {percent(suggestions[1].confidence)}": "Confidence <confidence 2>",
    }
    for n, one in enumerate(suggestions, 1):
        figures = f"{percent(one.code_probabilities[0])} · confidence {percent(one.confidence)}"
        heading = f"<plan {n}> <chance {n}> · confidence <confidence {n}>"
        labels[f"F{4 + n} {one.plan} {figures}"] = f"F{4 + n} {heading}"
        labels[one.text] = f"<reply {n}>"
    async with chatting(run, size=(160, 16), **decoding) as user:  # so wide that nothing wraps
        await user.send(RAIN)
        await user.press("f6")
        await matches(user, "plans", labels)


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
