"""Make stored/ with the code of release 0.1.0 (commit f5c8cdc). It was run once.

cd CHECKOUT_OF_THE_RELEASE && PYTHONPATH=. python path/to/tests/release/make.py
"""

import asyncio
import json
import os
import shutil
from pathlib import Path

import program
import surface

from client.chat.session import Session
from pcvae.variants import VARIANTS
from tests import tiny_backbones
from tests.toy import write_toy_data
from tests.toy_dialogues import write_dialogues

TABLE = """conversation,time,speaker,text
1,2024-03-01 09:00,customer,"Hello, my card was refused."
1,2024-03-01 09:02,agent,Which card? I’m sorry about that.
1,2024-03-01 09:01,customer,Write to ann@example.com
1,2024-03-01 09:03,customer,The café's one: £12.50!
1,2024-03-01 09:04,agent,It works again now.
"""


def write_sources():
    for name, write in {"dialogues": write_dialogues, "messages": write_toy_data}.items():
        write(Path("scratch", name))
        shutil.copytree(Path("scratch", name, "source"), Path("sources", name))
    header, *rows = TABLE.splitlines(keepends=True)
    table = [f"{n}{row[1:]}".replace("card", f"card {n}") for n in range(12) for row in rows]
    Path("sources/table.csv").write_text(header + "".join(table))
    tiny_backbones._T5.update(d_model=12, d_kv=4, d_ff=16, num_heads=2)
    tiny_backbones.write_backbone("backbone")


def train_runs():
    Path("resumed").mkdir()
    for name in program.RUNS:
        program.train(name, f"runs/{name}", program.STORED_STEPS)
        resumed = shutil.copytree(f"runs/{name}", f"scratch/{name}")
        program.resume(resumed)
        Path(f"resumed/{name}.safetensors").write_bytes(program.weights(resumed))
        yield (
            name,
            {"replies": program.replies(f"runs/{name}"), "curve": program.loss_curve(resumed)},
        )


async def save_chat():
    session = Session("runs/pcvae", seed=3, changes={"code_temperature": 1.0})
    await session.load("runs/pcvae")
    for text in ("Any trains to Ely?", "Merci, ça va. Is it going to rain?"):
        await session.send(text)
    session.chat.save()
    shutil.copytree("scratch/home/chats", "home/chats")


def describe_surface():
    paper = surface.resolved("paper").items()
    models = [name for name in VARIANTS if name not in ("styles", "hooks")]
    return {
        "signatures": surface.signatures(),
        "flags": surface.flags(),
        "presets": {preset: surface.resolved(preset) for preset in surface.PRESETS},
        "models": {
            model: dict(i for i in surface.resolved("paper", model).items() if i not in paper)
            for model in models
        },
    }


def make():
    write_sources()
    expected = {"surface": describe_surface()}
    expected["prepared"] = {
        "dialogues": program.prepared("sources/dialogues", "data"),
        "messages": program.prepared("sources/messages", "scratch/data"),
        "table.csv": program.prepared("sources/table.csv", "scratch/table"),
    }
    expected["runs"] = dict(train_runs())
    program.command("export", "runs/pcvae", "--out", "export", "--with-examples")
    expected["printed"], expected["scores"] = program.printed(), program.scores()
    expected["cells"] = program.study_cells()
    asyncio.run(save_chat())
    budget = ["--trials", 2, "--max-steps", 4, "--concurrency", 1, "--metric", "nll_bound"]
    settings = program.assignments(program.SMALL | {"validate_every": 4})
    summary = program.search("--data", "data", "--preset", "tiny", *budget, *settings)
    expected["search"] = {"summary": summary, "replies": program.replies("search")}
    Path("expected").mkdir()
    for name, content in expected.items():
        Path(f"expected/{name}.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    os.mkdir(program.MADE_IN)
    os.chdir(program.MADE_IN)
    os.environ["PCVAE_PLUGINS"] = os.pathsep.join(map(str, program.PLUGINS))
    os.environ["PCVAE_HOME"] = os.path.abspath("scratch/home")
    os.environ["PCVAE_CACHE"] = os.path.abspath("scratch/cache")
    make()
    # TensorBoard's files are named after the machine.
    unwanted = shutil.ignore_patterns("scratch", "tensorboard", "*.png", "re*s.txt")
    shutil.copytree(program.MADE_IN, program.STORED, ignore=unwanted)
    shutil.rmtree(program.MADE_IN)
