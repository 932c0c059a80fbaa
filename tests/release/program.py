"""A program written against release 0.1.0, which uses only documented names.

make.py ran it on the release and stored what it saw. The tests run it on today's code, so it
must never be edited to follow a change.
"""

import io
import json
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pcvae
from client.cli import main
from data_prep.dataset import PreparedData
from pcvae.evaluation import evaluate
from tune.studies.definition import load_study
from tune.studies.plans import Scale, make_plan
from tune.studies.work import run_cell

HERE = Path(__file__).parent
STORED = HERE / "stored"
MADE_IN = "/tmp/pcvae-release"  # runs store the absolute path of their data
PLUGINS = [HERE / "plugins" / "styles.py", HERE / "plugins" / "hooks.py"]

FIRST_STEPS, STORED_STEPS, RESUMED_STEPS = 5, 80, 90

SMALL = {
    "embedding_size": 8,
    "hidden_size": 8,
    "gru_layers": 1,
    "vector_size": 8,
    "planner_size": 8,
    "learning_rate": 0.03,
    "max_reply_tokens": 10,
    "validate_every": STORED_STEPS,
    "log_every": FIRST_STEPS,
    "device": "cpu",
}
RUNS = {
    "pcvae": {"gru_layers": 2, "hidden_size": 12, "dropout": 0.1, "validate_every": 40},
    "t5": {"backbone": "backbone", "backbone_learning_rate": 0.02, "latent_slots": 2},
    "styles": {"model": "styles", "styles": 4},
    "hooks": {"model": "hooks"},
    "seq2seq": {"model": "seq2seq"},
    "pcvae-literal": {"model": "pcvae-literal"},
    "pcvae-restart": {"model": "pcvae-restart", "restart_every": 3},
    "cvae": {"model": "cvae"},
    "kgcvae": {"model": "kgcvae"},
    "sepacvae": {"model": "sepacvae", "groups": 3},
    "dcvae": {"model": "dcvae", "word_clusters": 3, "keyword_steps": 3},
    "nexus": {"model": "nexus"},
}

CONVERSATIONS = [
    "Any trains to Ely?",
    ["Hello, Zorblax!", "I need a cheap hotel.", "Every room in town is booked."],
    [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Where can we"},
        {"role": "user", "content": "eat tonight?"},
    ],
    {"messages": [{"role": "user", "content": "Is it going to rain?"}]},
]
DECODINGS = [
    {},
    {"strategy": "beam", "beam_width": 2, "selection": "similarity"},
    {"strategy": "sample", "candidates": 1, "top_k": 8, "temperature": 0.8},
]


def command(*words, typed=""):
    """What `pcvae` prints, called in this process from the working folder."""
    output, errors, status = io.StringIO(), io.StringIO(), 0
    with tempfile.TemporaryFile("w+") as lines:
        lines.write(typed)
        lines.seek(0)
        streams = patch.multiple(sys, argv=["pcvae", *map(str, words)], stdin=lines)
        with streams, redirect_stdout(output), redirect_stderr(errors):
            try:
                main()
            except SystemExit as stop:
                status = stop.code
    assert status == 0, errors.getvalue()
    return output.getvalue()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assignments(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


def train(name, run, steps):
    where = ["--data", "data", "--run", run, "--workers", 0, "--max-steps", steps]
    command("train", "--preset", "tiny", *where, *assignments(SMALL | RUNS[name]))


def resume(run):
    command("train", "--run", run, "--workers", 0, "--max-steps", RESUMED_STEPS)


def loss_curve(run):
    records = json_lines((Path(run) / "metrics.jsonl").read_text())
    timeless = [{k: v for k, v in r.items() if k != "examples_per_second"} for r in records]
    return [record for record in timeless if record["kind"] == "train"]


def weights(run):
    """The latest checkpoint's, as a safetensors file."""
    with tempfile.TemporaryDirectory() as folder:
        command("export", run, "--out", folder, "--last")
        return (Path(folder) / "model.safetensors").read_bytes()


def replies(run):
    model = pcvae.load(run, device="cpu")
    drawn = model.candidates(CONVERSATIONS[0], seed=1, pinned={0: 1} if model.code_sizes else None)
    return {
        "step": model.step,
        "code_sizes": list(model.code_sizes),
        "reply": model.reply(CONVERSATIONS[1], seed=7),
        "reply_batch": [model.reply_batch(CONVERSATIONS, seed=0, **how) for how in DECODINGS],
        "candidates": [
            {"text": c.text, "codes": list(c.codes), "probabilities": list(c.code_probabilities)}
            for c in sorted(drawn, key=lambda c: (c.text, c.codes, c.code_probabilities))
        ],
        "agreement": drawn[0].agreement,
        "unknown_words": model.unknown_words("Any zeppelins to 中午?"),
        "examples": [model.codeword_examples(0, code) for code in range(4) if model.code_sizes],
    }


def prepared(source, out, *options):
    report = json.loads(command("prepare", source, "--out", out, "--json", *options))
    return {"fingerprint": PreparedData(out).fingerprint, "report": report}


def printed():
    """What the commands give as JSON."""
    typed = 'Any trains to Ely?\n\n["hi", "I need a cheap hotel."]\n'
    return {
        "data": json.loads(command("inspect", "data", "--json")),
        "dump": json_lines(command("inspect", "data", "--dump"))[-12:],
        "run": json.loads(command("inspect", "runs/pcvae", "--json")),
        "export": json.loads(command("inspect", "export", "--json")),
        "reply": json_lines(command("reply", "runs/pcvae", "--seed", 0, "--json", typed=typed)),
    }


def scores():
    """`evaluate` and `score`, as commands and in Python."""
    Path("replies.txt").write_text("It leaves at nine.\nThank you.\n")
    Path("references.txt").write_text("The train leaves at nine.\nThank you, goodbye.\n")
    files = ["--hypotheses", "replies.txt", "--references", "references.txt"]
    where = ["--data", "data", "--device", "cpu"]
    options = {"limit": 8, "full": True, "samples": 2, "probe_limit": 2, "self_chat_turns": 2}
    return {
        "score": json.loads(command("score", *files, "--json")),
        "evaluate": json.loads(command("evaluate", "runs/pcvae", *where, "--json")),
        "python": evaluate(pcvae.load("export"), PreparedData("data"), **options),
    }


def search(*options):
    return json.loads(command("tune", "--run", "search", "--json", *options))


def study_cells():
    evaluation = {"limit": 8, "probe_limit": 2, "samples": 2, "self_chat_turns": 2}
    settings = SMALL | {"preset": "tiny", "max_steps": FIRST_STEPS}
    scale = Scale(settings=settings, evaluation=evaluation, seeds=1, only=["pcvae"])
    plan = make_plan(load_study("main"), PreparedData("data"), "toy", scale)
    return [run_cell(cell, "study") for cell in plan.cells()]
