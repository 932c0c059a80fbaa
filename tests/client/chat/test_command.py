"""`pcvae chat` as a process."""

import os
import subprocess
import sys

from benchmarks.chat import Terminal
from data_prep.storage import Location
from pcvae.runs.find import remember
from tests.client.chat.driver import SEED, TRAINS, saved_turns

CHAT = [sys.executable, "-c", "from client.cli import main; main()", "chat"]


def refusal(*arguments):
    done = subprocess.run([*CHAT, *arguments], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
    return done.stderr


def test_mistakes_end_in_one_message(run):
    assert "pcvae train" in refusal()
    assert "There is nothing at" in refusal("nowhere")
    assert "pcvae reply" in refusal(run)


def test_in_a_terminal_it_opens_the_newest_run_without_ray_or_deepspeed(run, model, tmp_path):
    remember(Location(run))
    modules = tmp_path / "modules"
    watched = (
        f"import atexit, pathlib, sys; atexit.register(lambda: pathlib.Path({str(modules)!r})"
        f".write_text(' '.join(sys.modules))); {CHAT[2]}"
    )
    with Terminal([sys.executable, "-c", watched, "chat", "--seed", str(SEED)], os.environ) as tty:
        tty.read_until("Type a message")
        tty.write(f"\x1b[200~\x1b[31m{TRAINS}\x1b[0m\rred\x1b[201~\r")  # a paste, then Enter
        tty.read_until("Alternatives (")
        assert tty.quit() == 0
    message = f"\\x1b[31m{TRAINS}\\x1b[0m\nred"
    assert saved_turns() == [[message, model.reply(message, SEED)]]
    assert {"torch", "ray", "deepspeed"} & set(modules.read_text().split()) == {"torch"}
